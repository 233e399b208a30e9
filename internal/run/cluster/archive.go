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

	"github.com/klauspost/compress/s2"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// An archive is a compressed tar of folders and regular files, and nothing else: links and modes are data, in a
// manifest or a change set's index. Its first file, aboutFile, says what the rest is.
const (
	aboutFile  = "about.json"
	blockBytes = 64 << 10
)

// bounds are those of what an archive unpacks to. A nil name allows any.
type bounds struct {
	bytes   int64
	entries int
	name    func(string) bool
}

// trusted is for a coordinator's archives, which it has made from files within limits.
var trusted = bounds{bytes: 1 << 40, entries: 1 << 24}

func compress(w io.Writer, fill func(io.Writer) error) error {
	packed := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(blockBytes))
	return errors.Join(fill(packed), packed.Close())
}

func expand(r io.Reader) io.Reader { return s2.NewReader(r, s2.ReaderMaxBlockSize(blockBytes)) }

// pack writes about, and then each of these parts of dir, under its own name.
func pack(w io.Writer, about any, dir string, parts ...string) error {
	text, err := json.Marshal(about)
	if err != nil {
		return err
	}
	return compress(w, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		if err := addFile(archive, aboutFile, int64(len(text)), bytes.NewReader(text)); err != nil {
			return err
		}
		for _, part := range parts {
			if err := addTree(archive, dir, part); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

func addTree(archive *tar.Writer, dir, part string) error {
	dir = filepath.Clean(dir)
	return filepath.WalkDir(filepath.Join(dir, part), func(file string, d fs.DirEntry, err error) error {
		if err != nil || file == dir {
			return err
		}
		name := filepath.ToSlash(file[len(dir)+1:])
		if d.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Format: tar.FormatGNU})
		} else if !d.Type().IsRegular() {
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
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Format: tar.FormatGNU}); err != nil { // it takes any bytes as a name
		return err
	}
	_, err := io.Copy(archive, r)
	return err
}

// unpack fills dir, an empty folder. It returns a [breach] for whatever it cannot write, so look at the disk first.
func unpack(r io.Reader, dir string, left bounds) error { return unpackTar(expand(r), dir, left) }

func unpackTar(r io.Reader, dir string, left bounds) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return breached("its archive is damaged: %w", err)
		}
		switch left.entries--; {
		case left.entries < 0 || h.Size > left.bytes:
			return breached("its archive is too large")
		case len(h.Name) > 3072 || path.Clean(h.Name) != h.Name || !filepath.IsLocal(h.Name) || left.name != nil && !left.name(h.Name):
			return breached("its archive holds %.200q", h.Name)
		case h.Typeflag == tar.TypeDir:
			err = root.Mkdir(h.Name, 0o755)
		case h.Typeflag == tar.TypeReg:
			left.bytes, err = left.bytes-h.Size, workspace.WriteFile(root, h.Name, archive)
		default:
			return breached("%.200q in its archive is neither a file nor a folder", h.Name)
		}
		if err != nil {
			return breached("its archive cannot be unpacked: %.400v", err)
		}
	}
}

// readAbout reads and removes the first file of an archive that has been unpacked.
func readAbout(dir string, most int64, about any) error {
	file, err := os.Open(filepath.Join(dir, aboutFile))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, most)).Decode(about); err != nil {
		return err
	}
	return os.Remove(file.Name())
}

// copyPart copies a file or a folder from one folder to another, in place of any of its name.
func copyPart(from, to, name string) error {
	if err := os.RemoveAll(filepath.Join(to, name)); err != nil {
		return err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() { _ = w.CloseWithError(pack(w, nil, from, name)) }()
	if err := unpack(r, to, trusted); err != nil {
		return errors.New(err.Error()) // no breach, since the files have been checked
	}
	return os.Remove(filepath.Join(to, aboutFile))
}
