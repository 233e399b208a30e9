package workspace

import (
	"context"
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
	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

// Options are those of a capture.
type Options struct {
	FinalText string
	// Secrets are masked in the files that are stored, and a new name or link that holds one is left out. See Unknown.
	Secrets secret.Set
	// DiskBytes is the limit on disk of the fence that made the tree. One that fits it is never too large for its size.
	DiskBytes int64
}

// Capture stores how dir differs from a Copy of base, as out/changes.json and
// out/changes/. It makes out if need be, and after a failure has left no change set there.
//
// Nothing that an agent leaves makes it fail, other than with ErrTooLarge. A process that still writes to dir can
// make it fail, but not make it leave dir.
func Capture(ctx context.Context, dir string, base Manifest, o Options, out string) (Changes, error) {
	return capture(ctx, dir, o, out, false, func(t *tree, top *node) (Changes, error) { return t.diff(top, base) })
}

func capture(ctx context.Context, dir string, o Options, out string, layer bool, choose func(*tree, *node) (Changes, error)) (Changes, error) {
	final := o.Secrets.Text(o.FinalText)
	if len(final) > maxFinal {
		return Changes{}, errFinalTooLong
	}
	t, top, err := openAgentsTree(ctx, dir)
	if err != nil {
		return Changes{}, err
	}
	defer func() {
		t.close()
		if top.Mode&0o500 != 0o500 {
			_ = os.Chmod(dir, top.fileMode)
		}
	}()
	t.secrets, t.layer, t.tally.limit = o.Secrets, layer, captureLimit(o.DiskBytes)
	if err := t.list("."); err != nil {
		return Changes{}, err
	}
	c, err := choose(t, top)
	if err != nil {
		return Changes{}, err
	}
	c.Final = final
	if err := c.store(t, out); err != nil {
		return Changes{}, err
	}
	return c, nil
}

func openAgentsTree(ctx context.Context, dir string) (*tree, *node, error) {
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() {
		return nil, nil, fmt.Errorf("the workspace %s is not a folder", dir)
	}
	top := &node{Change{Entry: Entry{Path: ".", Kind: Dir, Mode: modeOf(info)}, ModTime: nanos(info.ModTime())}, info.Mode()}
	if top.Mode&0o500 != 0o500 {
		if err := os.Chmod(dir, info.Mode()|0o500); err != nil {
			return nil, nil, err
		}
	}
	at, err := openCursor(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	return &tree{cursor: at, fromAgent: true, inodes: map[Inode]Text{}}, top, nil
}

// diff compares the listed tree with a copy of base. Every file that has its old size is read: an
// agent can set any time, so an unchanged one proves nothing.
func (t *tree) diff(top *node, base Manifest) (Changes, error) {
	before := make(map[Text]Change, len(base))
	for _, e := range base {
		before[e.Path] = e.asCopied()
	}
	c := Changes{Entries: []Change{top.Change}, Skipped: t.skipped}
	now, wanted := pathKinds{".": Dir}, pathSet{}
	for _, n := range t.nodes {
		old := before[n.Path]
		if n.Kind == File && old.Kind == File && n.Size == old.Size {
			if err := t.read(n, io.Discard); err != nil {
				return Changes{}, err
			}
			n.Kept = n.SHA256 == old.SHA256
		}
		now[n.Path] = n.Kind
		if n.Entry != old.Entry || n.ModTime != old.ModTime {
			wanted.add(n.Path)
		}
		if n.Kind == HardLink {
			wanted.add(n.Target)
		}
	}
	for _, e := range base {
		if now[e.Path] == "" && now[parent(e.Path)] == Dir {
			c.Deleted = append(c.Deleted, e.Path)
			wanted.add(parent(e.Path))
		}
	}
	for _, n := range t.nodes {
		if wanted[n.Path] {
			c.Entries = append(c.Entries, n.Change)
		}
	}
	return c, nil
}

// A pathSet holds paths and all the folders that lead to them.
type pathSet map[Text]bool

func (s pathSet) add(name Text) {
	for ; !s[name]; name = parent(name) { // ends at ".", its own parent
		s[name] = true
	}
}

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
	s := storer{from: t, to: dst, numbered: ".numbered", folders: pathSet{".": true}}
	for slices.ContainsFunc(c.Entries, func(e Change) bool { return e.Path == s.numbered }) {
		s.numbered = Text("." + rand.Text())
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
	from     *tree
	to       *cursor
	numbered Text    // the folder for the files that are not stored under their own paths
	folders  pathSet // those that have been made
	holes    int64   // in the files that are stored as they are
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
