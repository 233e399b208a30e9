package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// An entry is one file or folder in the view, an in-memory model of the fence's file system. bubblewrap cannot add a name to a
// read-only folder, and before 0.12 it follows links out of the new root. So the layout is applied to this model first, and
// bubblewrap gets only paths that are free of links.
type entry struct {
	firstprocess.Node      // what bubblewrap is to create here
	made              bool // bubblewrap must create it; false if it is just part of a mounted host folder
	mode              fs.FileMode
	host              string // the entry's path on the host, or "" if it does not come from the host
	children          map[string]*entry
}

func newEntry(n firstprocess.Node, mode fs.FileMode) *entry {
	return &entry{Node: n, made: true, mode: mode, children: map[string]*entry{}}
}

// newView builds an in-memory model of the fence's file system from the nodes, by the native back end's rules, and returns its root.
func newView(nodes []firstprocess.Node) (*entry, error) {
	root := newEntry(firstprocess.Node{Kind: firstprocess.Folder, Path: "/"}, fs.ModeDir)
	for _, n := range nodes {
		if within(n.Path, "/proc") || within(n.Path, "/dev") && n.Kind != firstprocess.Memory {
			continue // bubblewrap makes /proc and /dev itself.
		}
		if err := root.add(n); err != nil {
			return nil, fmt.Errorf("set up %s: %w", n.Path, err)
		}
	}
	return root, nil
}

func (root *entry) add(n firstprocess.Node) error {
	e, err := root.entryFor(n)
	if err != nil {
		return err
	}
	old, err := root.place(n.Path, e.mode.IsDir(), 0)
	switch {
	case n.Kind == firstprocess.Mask && errors.Is(err, fs.ErrPermission):
		return nil // There is no need to hide a path that we cannot reach, since commands cannot reach it either.
	case err != nil || n.Kind == firstprocess.Folder:
		return err
	case n.Kind == firstprocess.Pin && old.host != "":
		old.made = true
		return nil
	}
	e.Path = old.Path
	*old = *e
	return nil
}

// entryFor returns a new entry that represents a node. It does not add the entry to the tree.
func (root *entry) entryFor(n firstprocess.Node) (*entry, error) {
	switch n.Kind {
	case firstprocess.Bind:
		info, err := os.Stat(n.Source)
		if err != nil {
			return nil, err
		}
		e := newEntry(n, info.Mode().Type())
		e.host = n.Source
		if n.Tree != 0 {
			e.Source = firstprocess.StagedPath(n.Tree)
		}
		return e, nil
	case firstprocess.Link:
		return newEntry(n, fs.ModeSymlink), nil
	case firstprocess.Text, firstprocess.File, firstprocess.Program:
		return newEntry(n, 0), nil
	case firstprocess.Mask: // A hidden path lies in a system folder, so it has the same path on the host.
		if info, err := os.Stat(n.Path); err == nil && !info.IsDir() {
			return newEntry(firstprocess.Node{Kind: firstprocess.File}, 0), nil
		}
	}
	return newEntry(n, fs.ModeDir), nil
}

// place returns the entry for the folder or file at path, and adds it if it is missing. links counts the links followed so far.
func (root *entry) place(path string, folder bool, links int) (*entry, error) {
	if path == "/" {
		return root, nil
	}
	parent, err := root.place(filepath.Dir(path), true, links)
	if err != nil {
		return nil, err
	}
	e, err := parent.child(filepath.Base(path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return parent.create(filepath.Base(path), folder)
	case err != nil:
		return nil, err
	case e.mode == fs.ModeSymlink:
		return root.follow(e, folder, links+1)
	}
	return e, firstprocess.CheckKind(e.Path, e.mode.IsDir(), folder)
}

func (root *entry) follow(link *entry, folder bool, links int) (*entry, error) {
	const maxLinks = 40
	target := link.Source
	if !strings.HasPrefix(target, "/") {
		target = filepath.Dir(link.Path) + "/" + target
	}
	target = filepath.Clean(target)
	switch {
	case link.Writable:
		return nil, firstprocess.WritableLink(link.Path)
	case links > maxLinks:
		return nil, fmt.Errorf("%s is a loop of links; choose another target", link.Path)
	}
	if err := checkPath(target); err != nil {
		return nil, err
	}
	return root.place(target, folder, links)
}

// child returns the entry with this name in the folder e. If e has no such entry yet, it looks in the host folder that e shows.
func (e *entry) child(name string) (*entry, error) {
	if c := e.children[name]; c != nil {
		return c, nil
	}
	if e.host == "" {
		return nil, fs.ErrNotExist
	}
	info, err := os.Lstat(filepath.Join(e.host, name))
	if err != nil {
		return nil, err
	}
	c := e.hostChild(name, info.Mode().Type())
	if c.mode == fs.ModeSymlink {
		c.Kind = firstprocess.Link
		c.Source, err = os.Readlink(c.host)
	}
	return c, err
}

func (e *entry) hostChild(name string, mode fs.FileMode) *entry {
	n := firstprocess.Node{Path: filepath.Join(e.Path, name), Source: filepath.Join(e.Source, name), Writable: e.Writable}
	c := newEntry(n, mode)
	c.made = false
	c.host = filepath.Join(e.host, name)
	e.children[name] = c
	return c
}

// create adds an empty folder or file to the folder e.
func (e *entry) create(name string, folder bool) (*entry, error) {
	if e.host != "" && !e.Writable {
		if err := e.makeRoom(); err != nil {
			return nil, fmt.Errorf("make room in the read-only %s: %w", e.Path, err)
		}
	}
	c := newEntry(firstprocess.Node{Kind: firstprocess.Folder, Path: filepath.Join(e.Path, name)}, 0)
	if folder {
		c.mode = fs.ModeDir
	}
	if e.host != "" && folder { // Create the folder on the host too, since a later Pin node would mount it from there.
		return e.hostChild(name, fs.ModeDir), makeFolderIn(e.host, name)
	}
	e.children[name] = c
	return c, nil
}

// makeRoom replaces a read-only host folder by a tmpfs that shows the same entries, so that one more can be added.
func (e *entry) makeRoom() error {
	names, err := os.ReadDir(e.host)
	if err != nil {
		return err
	}
	for _, name := range names {
		c, err := e.child(name.Name())
		if err != nil {
			return err
		}
		c.made = true
	}
	e.Kind = firstprocess.Mask
	e.made = true
	e.host = ""
	return nil
}
