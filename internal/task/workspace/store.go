package workspace

import (
	"bytes"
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

// A changed file is stored whole, under its own path, only within these limits, so that ordinary tools can reach it and read it
// cheaply. Beyond them it is stored under a number, and a sparse file is stored without its holes.
const (
	maxPlainPath  = 2048 // half of Linux's limit: the rest is for the run folder's own path
	maxPlainDepth = 64
	maxPlainHoles = 256 << 20 // the most bytes of sparse files' holes in one change set
)

// store writes the change set to the folder out, copying its files from t. If it fails, it leaves no change set there.
func (c *Changes) store(t *tree, out string) (err error) {
	if c.files, err = filepath.Abs(filepath.Join(out, FilesName)); err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(c.files, 0o755); err != nil { // this fails if out already holds a change set
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, files.RemoveAll(c.files))
		}
	}()
	if err := c.storeFiles(t); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	return c.storeIndex(filepath.Join(out, IndexName))
}

func (c *Changes) storeFiles(t *tree) error {
	dst, err := openCursor(t.ctx, c.files)
	if err != nil {
		return err
	}
	defer dst.close()
	s := storer{from: t, to: dst, numbered: ".numbered", folders: pathSet{".": true}}
	for slices.ContainsFunc(c.Entries, func(e Change) bool { return e.Path == s.numbered }) {
		s.numbered = Text("." + rand.Text())
	}
	if err := s.storeSmallFiles(c.Entries); err != nil {
		return err
	}
	for i := range c.Entries {
		if !c.Entries[i].hasBytes() || s.done[&c.Entries[i]] {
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
	from     *tree
	to       *cursor
	numbered Text             // the folder for files that are stored under a number; no entry has this path
	folders  pathSet          // the folders that have been created
	holes    int64            // the bytes of holes in the sparse files that were stored whole so far
	done     map[*Change]bool // the entries that storeSmallFiles has stored
}

// maxSmallFile is the size of the largest file that is read in one piece.
const maxSmallFile = 256 << 10

// storeSmallFiles stores, in parallel, the files that are small, have no holes, and are stored under their own paths.
func (s *storer) storeSmallFiles(entries []Change) error {
	var small []*Change
	s.done = map[*Change]bool{}
	for i := range entries {
		e := &entries[i]
		if !e.hasBytes() || e.Size > maxSmallFile || s.from.withHoles[e.Path] || !hasPlainPath(e.Path) {
			continue
		}
		if err := s.makeFolder(parent(e.Path)); err != nil {
			return err
		}
		small, s.done[e] = append(small, e), true
	}
	return inParallel(small, s.from.cursor, s.to, s.storeSmall)
}

func (s *storer) storeSmall(e *Change, src, dst *cursor) error {
	f, err := src.open(e.Path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	content := bytes.NewBuffer(make([]byte, 0, e.Size))
	if err := s.copyMasked(content, f, e); err != nil {
		return err
	}
	if s.from.consume && !e.Masked && move(f, src, dst, e.Entry) {
		return nil
	}
	return dst.do(e.Path, func(folder *os.Root, base string) error { return WriteFile(folder, base, content) })
}

// move moves e's open file f to the same path in another tree, and reports whether it could.
func move(f *os.File, src, dst *cursor, e Entry) bool {
	from, base, fromErr := src.folderOf(e.Path)
	to, _, toErr := dst.folderOf(e.Path)
	return fromErr == nil && toErr == nil && moveAsPlain(f, from, to, base, e.Mode)
}

func hasPlainPath(name Text) bool {
	return len(name) <= maxPlainPath && strings.Count(string(name), "/") < maxPlainDepth
}

// store copies e's file into the change set, and records in e its digest and how it is stored. number is e's index in Entries.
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
		if e.Extents, err = ExtentsOf(f, e.Size); err != nil {
			return err
		}
		content = ReadExtents(f, e.Extents)
	}
	if e.Sparse || !hasPlainPath(e.Path) {
		e.Stored = Text(fmt.Sprint(s.numbered, "/", number))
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
	if errors.Is(err, fs.ErrExist) { // a file system that ignores case can treat two names as the same folder
		return nil
	}
	return err
}

// copyMasked copies e's content with the secrets masked, which keeps its size, and records the digest of the result.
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
	e.Masked = e.Masked || e.SHA256 != found
	return nil
}
