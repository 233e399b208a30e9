package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

const (
	maxPath  = 3072 // the rest of Linux's 4096 bytes is for the cache's own path
	maxDepth = 128
)

// A tree is a folder that is being filled, and its copy in memory. Links are resolved in the copy, so the disk is only
// given paths that have none, and os.Root would stop one that did.
type tree struct {
	root    *os.Root
	top     *node
	layer   int
	bytes   int64
	entries int
	buffer  []byte

	// A tar's neighbours mostly share a folder, which is kept open.
	lastNode *node
	lastRoot *os.Root
}

type node struct {
	path     string
	children map[string]*node // nil unless it is a folder
	link     string
	size     int64
	mode     fs.FileMode
	time     time.Time
	layer    int // the last that wrote to it or below it
	cleared  int // the last that hid what lower ones put in it
}

func newTree(dir string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	return &tree{root: root, top: &node{path: ".", children: map[string]*node{}, mode: 0o755}, buffer: make([]byte, 256<<10)}, err
}

func (t *tree) close() {
	if t.lastRoot != nil {
		_ = t.lastRoot.Close()
	}
	_ = t.root.Close()
}

func (t *tree) open(dir *node) (*os.Root, error) {
	if dir == t.lastNode {
		return t.lastRoot, nil
	}
	root, err := t.root.OpenRoot(dir.path)
	if err != nil {
		return nil, err
	}
	if t.lastRoot != nil {
		_ = t.lastRoot.Close()
	}
	t.lastNode, t.lastRoot = dir, root
	return root, nil
}

// folder finds a folder. With create, it makes what is missing of it.
func (t *tree) folder(name string, create bool) (*node, error) {
	return resolve(t.top, name, func(dir *node, name string) (child *node, link string, err error) {
		child = dir.children[name]
		switch {
		case child == nil && create:
			child, err = t.mkdir(dir, name)
			return child, "", err
		case child == nil:
			return nil, "", fs.ErrNotExist
		case child.link != "":
			return nil, child.link, nil
		case child.children == nil:
			return nil, "", fmt.Errorf("%q is not a folder", child.path)
		case create:
			child.layer = t.layer
		}
		return child, "", nil
	})
}

// add replaces a folder's child in memory and removes the old one from the disk. The caller makes the new one in root.
func (t *tree) add(dir *node, name string) (n *node, root *os.Root, err error) {
	n = &node{path: path.Join(dir.path, name), layer: t.layer}
	if len(n.path) > maxPath || strings.Count(n.path, "/") >= maxDepth {
		return nil, nil, fmt.Errorf("its path is longer than %d bytes or %d folders", maxPath, maxDepth)
	}
	if t.entries++; t.entries > limits.entries {
		return nil, nil, errTooLarge
	}
	if err := t.remove(dir, name); err != nil {
		return nil, nil, err
	}
	dir.children[strings.Clone(name)] = n
	root, err = t.open(dir)
	return n, root, err
}

func (t *tree) mkdir(dir *node, name string) (*node, error) {
	n, root, err := t.add(dir, name)
	if err != nil {
		return nil, err
	}
	n.children, n.mode = map[string]*node{}, 0o755
	return n, root.Mkdir(name, 0o700)
}

func (t *tree) remove(dir *node, name string) error {
	old := dir.children[name]
	if old == nil {
		return nil
	}
	delete(dir.children, name)
	return t.root.RemoveAll(old.path)
}

// finish gives the folders their modes and times, which would have been in the way, and returns the files' size.
func (t *tree) finish(n *node) (bytes int64, err error) {
	if n.children == nil {
		return n.size, nil
	}
	for _, child := range n.children {
		size, err := t.finish(child)
		if err != nil {
			return 0, err
		}
		bytes += size
	}
	return bytes, errors.Join(t.root.Chmod(n.path, n.mode), t.root.Chtimes(n.path, n.time, n.time))
}

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// apply adds a layer. Owners, set-id bits and extended attributes are never written.
func (t *tree) apply(ctx context.Context, r io.Reader) error {
	t.layer++
	archive, left := tar.NewReader(r), limits.bytes
	content := limitedReader{archive, ctx, &left} // a sparse file's holes read nothing from r
	for {
		h, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := t.applyEntry(h, content); err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
	}
}

// splitTarPath returns the folder and the name of a path in a tar. The root's name is ".".
func splitTarPath(name string) (dir, base string, err error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", "", errors.New("it leads out of the image")
	}
	dir, base = path.Split(name)
	return dir, base, nil
}

func (t *tree) applyEntry(h *tar.Header, content io.Reader) error {
	parent, name, err := splitTarPath(h.Name)
	if err != nil || name == "." || h.Typeflag == tar.TypeXGlobalHeader || strings.Contains("/"+parent, "/"+whiteout) {
		return err
	}
	if hidden, ok := strings.CutPrefix(name, whiteout); ok && name != opaque {
		if dir, err := t.folder(parent, false); err == nil {
			return t.hide(dir, hidden)
		}
		return nil
	}
	dir, err := t.folder(parent, true)
	if err != nil {
		return err
	} else if name == opaque {
		return t.clear(dir)
	}
	switch h.Typeflag {
	case tar.TypeDir:
		n := dir.children[name]
		if n == nil || n.children == nil {
			if n, err = t.mkdir(dir, name); err != nil {
				return err
			}
		}
		n.mode, n.time, n.layer = keptMode(h.FileInfo().Mode()), h.ModTime, t.layer
		return nil
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return t.writeFile(dir, name, h, content)
	case tar.TypeSymlink:
		return t.symlink(dir, name, h.Linkname)
	case tar.TypeLink:
		return t.hardLink(dir, name, h.Linkname)
	}
	return t.remove(dir, name) // a device or a pipe is left out, but still replaces what was there
}

// keptMode lets the owner read everything, as an ordinary user must to look into the image.
func keptMode(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return mode&(fs.ModePerm|fs.ModeSticky) | 0o500
	}
	return mode.Perm() | 0o400
}

func (t *tree) writeFile(dir *node, name string, h *tar.Header, content io.Reader) error {
	if h.Size > limits.bytes-t.bytes {
		return errTooLarge
	}
	n, root, err := t.add(dir, name)
	if err != nil {
		return err
	}
	n.size, t.bytes = h.Size, t.bytes+h.Size
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, t.buffer) // a File would bring a buffer of its own
	if err == nil {
		err = f.Chmod(keptMode(h.FileInfo().Mode().Perm()))
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return root.Chtimes(name, h.ModTime, h.ModTime)
}

func (t *tree) symlink(dir *node, name, target string) error {
	n, root, err := t.add(dir, name)
	if err != nil {
		return err
	}
	n.link = target
	return root.Symlink(target, name)
}

func (t *tree) hardLink(dir *node, name, target string) error {
	parent, base, err := splitTarPath(target)
	if err != nil {
		return err
	}
	var old *node
	if from, err := t.folder(parent, false); err == nil {
		old = from.children[base]
	}
	switch {
	case old == nil || old.children != nil:
		return fmt.Errorf("it is a hard link to %.200q, which is no file of the image", target)
	case old == dir.children[name]:
		return nil
	case old.link != "":
		return t.symlink(dir, name, old.link)
	}
	n, _, err := t.add(dir, name)
	if err != nil {
		return err
	}
	return t.root.Link(old.path, n.path)
}

// hide removes what lower layers put at a name. What this layer put there stays, wherever the whiteout is in the tar.
func (t *tree) hide(dir *node, name string) error {
	if n := dir.children[name]; n != nil && n.layer == t.layer {
		return t.clear(n)
	}
	return t.remove(dir, name)
}

func (t *tree) clear(dir *node) error {
	if dir.cleared == t.layer {
		return nil
	}
	dir.cleared = t.layer
	for name := range dir.children {
		if err := t.hide(dir, name); err != nil {
			return err
		}
	}
	return nil
}
