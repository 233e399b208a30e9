package cluster

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// Files travel between machines as a tar archive of folders and regular files, compressed in blocks of blockBytes. Links and modes
// travel as data, in a manifest or a change set's index. The first file, aboutFile, is the JSON of a job, an outcome or a manifest.
const (
	aboutFile  = "about.json"
	blockBytes = 64 << 10
)

// archiveLimits restrict what an archive may unpack to. If allows is nil, an entry may have any local name.
type archiveLimits struct {
	bytes   int64
	entries int
	allows  func(name string) bool
}

// trustedLimits are the generous limits for archives from a coordinator, which has already checked the files against the run's limits.
var trustedLimits = archiveLimits{bytes: 1 << 40, entries: 1 << 24}

// compress writes to w the compressed form of what fill writes.
func compress(w io.Writer, fill func(io.Writer) error) error {
	compressor := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(blockBytes))
	return errors.Join(fill(compressor), compressor.Close())
}

func decompress(r io.Reader) io.Reader { return s2.NewReader(r, s2.ReaderMaxBlockSize(blockBytes)) }

// A part is a file or a folder in dir, which goes into an archive under its name.
type part struct{ dir, name string }

// pack writes a tar archive to w: about as the JSON in about.json, followed by the parts.
func pack(w io.Writer, about any, parts ...part) error {
	text, err := json.Marshal(about)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	if err := addFile(archive, aboutFile, int64(len(text)), bytes.NewReader(text)); err != nil {
		return err
	}
	for _, p := range parts {
		if err := addTree(archive, filepath.Clean(p.dir), p.name); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addTree(archive *tar.Writer, dir, top string) error {
	return filepath.WalkDir(filepath.Join(dir, top), func(file string, d fs.DirEntry, err error) error {
		if err != nil || file == dir {
			return err
		}
		name := filepath.ToSlash(file[len(dir)+1:])
		if d.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Format: tar.FormatGNU})
		}
		if !d.Type().IsRegular() {
			return nil
		}
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		return addFile(archive, name, info.Size(), f)
	})
}

func addFile(archive *tar.Writer, name string, size int64, r io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Format: tar.FormatGNU}); err != nil { // GNU names may be any bytes
		return err
	}
	_, err := io.Copy(archive, r)
	return err
}

// packFile is [pack] into a compressed file in tempDir. The caller closes the file.
func packFile(tempDir string, about any, parts ...part) (*os.File, error) {
	file, err := os.Create(filepath.Join(tempDir, "archive"))
	if err != nil {
		return nil, err
	}
	if err := compress(file, func(w io.Writer) error { return pack(w, about, parts...) }); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// readChunk returns up to chunkBytes of a file, starting at offset, and the file's size.
func readChunk(file *os.File, offset int64) (chunk []byte, size int64, err error) {
	if size, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, err
	}
	if offset < 0 || offset > size {
		return nil, 0, violationf("it asked for a job's bytes from %d on, of %d", offset, size)
	}
	chunk = make([]byte, min(size-offset, chunkBytes))
	_, err = file.ReadAt(chunk, offset)
	return chunk, size, err
}

// unpack extracts an archive into the empty dir. A failed write is a [violation] too, so rule out a full disk before blaming a worker.
func unpack(r io.Reader, dir string, left archiveLimits) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewReader(r)
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		left.entries--
		switch {
		case err != nil:
			return violationf("its archive is damaged: %w", err)
		case left.entries < 0 || h.Size > left.bytes:
			return violationf("its archive is too large")
		case len(h.Name) > 3072 || path.Clean(h.Name) != h.Name || !filepath.IsLocal(h.Name) || left.allows != nil && !left.allows(h.Name):
			return violationf("its archive holds %.200q", h.Name)
		case h.Typeflag == tar.TypeDir:
			err = root.Mkdir(h.Name, 0o755)
		case h.Typeflag == tar.TypeReg:
			left.bytes -= h.Size
			err = workspace.WriteFile(root, h.Name, archive)
		default:
			return violationf("%.200q in its archive is neither a file nor a folder", h.Name)
		}
		if err != nil {
			return violationf("its archive cannot be unpacked: %.400v", err)
		}
	}
}

// takeAbout decodes the about.json of an archive that has been unpacked in dir, and removes that file.
func takeAbout(dir string, maxBytes int64, about any) error {
	file, err := os.Open(filepath.Join(dir, aboutFile))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, maxBytes)).Decode(about); err != nil {
		return err
	}
	return os.Remove(file.Name())
}

// unpackTrusted unpacks a coordinator's archive into dir, and decodes its about.json into about.
func unpackTrusted(r io.Reader, dir string, about any) error {
	if err := unpack(r, dir, trustedLimits); err != nil {
		return errors.New(err.Error()) // not a violation, since no worker is to blame
	}
	return takeAbout(dir, trustedLimits.bytes, about)
}

// moveAll moves all that one folder holds into another. What cannot be renamed, as from one disk to another, is copied.
func moveAll(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, e := range entries {
		target := filepath.Join(to, e.Name())
		if os.Rename(filepath.Join(from, e.Name()), target) == nil {
			continue
		}
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		write := func(w io.Writer) error { return pack(w, nil, part{from, e.Name()}) } // os.CopyFS would refuse names that are not UTF-8
		if err := pipe(write, func(r io.Reader) error { return unpackTrusted(r, to, new(any)) }); err != nil {
			return err
		}
	}
	return nil
}

// pipe runs write and read concurrently, joined by an [io.Pipe], and waits for both. It fails if either does, even if read ends first.
func pipe(write func(io.Writer) error, read func(io.Reader) error) error {
	r, w := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() { w.CloseWithError(write(w)) })
	defer writing.Wait()
	defer r.Close()
	if err := read(r); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, r)
	return err
}

// removeTemp removes a folder within a [files.Scratch]. It ignores errors, since closing the Scratch removes whatever is left.
func removeTemp(dir string) { _ = files.RemoveAll(dir) }
