package image

import (
	"errors"
	"fmt"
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
