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

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const (
	maxPath  = 3072 // the longest path in an image; the rest of Linux's 4096 bytes is for the cache's own path
	maxDepth = 128
)

// A tree is a folder that layers are being unpacked into, together with a model of it in memory. Links are resolved in the
// model, so the disk is only ever given paths without links. As a second defence, os.Root refuses any that leads outside.
type tree struct {
	root    *os.Root
	top     *node
	layer   int // the number of the layer being applied, from 1
	bytes   int64
	entries int
	buffer  []byte

	// lastNode and lastRoot keep the last folder open, because consecutive entries of a tar are usually in the same folder.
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
	layer    int // the last layer that wrote to this path or below it
	cleared  int // the last layer that removed the lower layers' content from this folder
}

// unpackLayers unpacks layers into dir, and returns the size of the files that remain. eachLayer must call read with the tar
// of each layer, the lowest first.
func unpackLayers(ctx context.Context, dir string, eachLayer func(read func(io.Reader) error) error) (size int64, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	t := &tree{root: root, top: &node{path: ".", children: map[string]*node{}, mode: 0o755}, buffer: make([]byte, 256<<10)}
	defer t.closeLast()
	if err := eachLayer(func(r io.Reader) error { return t.apply(ctx, r) }); err != nil {
		return 0, err
	}
	return t.finish(t.top)
}

func (t *tree) closeLast() {
	if t.lastRoot != nil {
		_ = t.lastRoot.Close()
	}
}

func (t *tree) open(dir *node) (*os.Root, error) {
	if dir == t.lastNode {
		return t.lastRoot, nil
	}
	root, err := t.root.OpenRoot(dir.path)
	if err != nil {
		return nil, err
	}
	t.closeLast()
	t.lastNode, t.lastRoot = dir, root
	return root, nil
}

// folder resolves the path of a folder. If create is true, it creates the missing parts of the path.
func (t *tree) folder(name string, create bool) (*node, error) {
	found, _, err := workspace.Resolve(t.top, name, func(dir *node, name string) (child *node, link string, err error) {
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
	return found, err
}

// add makes a new node for name in dir, and removes whatever was there. The caller must then create the entry in root.
func (t *tree) add(dir *node, name string) (n *node, root *os.Root, err error) {
	n = &node{path: path.Join(dir.path, name), layer: t.layer}
	if len(n.path) > maxPath || strings.Count(n.path, "/") >= maxDepth {
		return nil, nil, fmt.Errorf("its path is longer than %d bytes or %d folders", maxPath, maxDepth)
	}
	t.entries++
	if t.entries > limits.entries {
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

// finish sets the folders' modes and times, which had to wait until nothing more is written, and returns the size of the files.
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

// In a layer's tar, a file named .wh.NAME deletes NAME from the lower layers, and .wh..wh..opq deletes all their content in its folder.
const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// apply unpacks one layer. It never writes owners, set-ID bits or extended attributes.
func (t *tree) apply(ctx context.Context, r io.Reader) error {
	t.layer++
	archive, left := tar.NewReader(r), limits.bytes
	content := limitedReader{archive, ctx, &left} // limit the content too, since a sparse file's holes take no bytes in the tar
	for {
		h, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means a broken connection, not the end of the tar
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := t.applyEntry(h, content); err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
	}
}

// splitTarPath splits a path from a tar into its folder and its last element, which is "." for the root.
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
	}
	if name == opaque {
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

// keptMode returns the mode to store: no set-ID bits, and readable by the owner, so that an ordinary user can read the cached image.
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
	n.size = h.Size
	t.bytes += h.Size
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, t.buffer) // hiding the File's ReadFrom makes the copy use t.buffer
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

// hide applies a whiteout: it removes what lower layers put at name. The current layer's files stay, whatever their order in the tar.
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
