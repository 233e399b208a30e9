package workspace

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A file is stored under its own path only if ordinary tools can reach it there, and can read it at little cost.
const (
	maxPlainPath  = 2048 // half of Linux's limit: the rest is for the run folder's own path
	maxPlainDepth = 64
	maxPlainHoles = 256 << 20 // of all the files of a change set
)

// store writes c and its files from t to out. After a failure it has left no change set there.
func (c *Changes) store(t *tree, out string) (err error) {
	if c.files, err = filepath.Abs(filepath.Join(out, FilesName)); err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(c.files, 0o755); err != nil { // refuses to mix with an earlier change set
		return err
	}
	err = c.storeFiles(t)
	if err == nil {
		err = c.check()
	}
	if err == nil {
		err = c.storeIndex(filepath.Join(out, IndexName))
	}
	if err != nil {
		return errors.Join(err, files.RemoveAll(c.files))
	}
	return nil
}

func (c *Changes) storeFiles(t *tree) error {
	dst, err := openCursor(t.ctx, c.files)
	if err != nil {
		return err
	}
	defer dst.close()
	s := storer{from: t, to: dst, aside: ".numbered", folders: pathSet{".": true}}
	for slices.ContainsFunc(c.Entries, func(e Change) bool { return e.Path == s.aside }) {
		s.aside = Text("." + rand.Text())
	}
	for i := range c.Entries {
		if !c.Entries[i].hasBytes() {
			continue
		}
		if err := s.store(&c.Entries[i], i); err != nil {
			return err
		}
	}
	return nil
}

// A storer copies an agent's files into a change set.
type storer struct {
	from    *tree
	to      *cursor
	aside   Text    // the folder for the files that are not stored under their own paths
	folders pathSet // those that have been made
	holes   int64   // in the files that are stored as they are
}

// store fills in how the entry with this number is stored, and its digest.
func (s *storer) store(e *Change, number int) error {
	f, err := s.from.open(e.Path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() != e.Size {
		return errChanged(e.Path)
	}
	var content io.Reader = f
	if holes := e.Size - dataBytes(info); holes <= maxPlainHoles-s.holes {
		s.holes += holes
	} else {
		e.Sparse = true
		if e.Extents, err = extentsOf(f, e.Size); err != nil {
			return err
		}
		content = readExtents(f, e.Extents)
	}
	if e.Sparse || len(e.Path) > maxPlainPath || strings.Count(string(e.Path), "/") >= maxPlainDepth {
		e.Stored = Text(fmt.Sprint(s.aside, "/", number))
	}
	stored := e.asStored()
	if err := s.makeFolder(parent(stored.Path)); err != nil {
		return err
	}
	return s.to.do(stored.Path, func(folder *os.Root, base string) error {
		return writeFile(folder, base, func(w io.Writer) error { return s.copyMasked(w, content, e) })
	})
}

func (s *storer) makeFolder(dir Text) error {
	if s.folders[dir] {
		return nil
	}
	if err := s.makeFolder(parent(dir)); err != nil {
		return err
	}
	s.folders[dir] = true
	err := s.to.do(dir, func(folder *os.Root, base string) error { return folder.Mkdir(base, 0o755) })
	if errors.Is(err, fs.ErrExist) { // the file system takes two names for the same
		return nil
	}
	return err
}

// copyMasked copies e's content without the secrets, at the same size, and records its digest.
func (s *storer) copyMasked(w io.Writer, content io.Reader, e *Change) error {
	h := sha256.New()
	masked := s.from.secrets.FileWriter(io.MultiWriter(h, w))
	found, err := copyExactly(masked, s.from.reader(content), e.asStored())
	if err != nil {
		return err
	}
	if err := masked.Close(); err != nil {
		return err
	}
	e.SHA256 = hex.EncodeToString(h.Sum(nil))
	e.Masked = e.SHA256 != found
	return nil
}
