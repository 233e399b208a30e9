package image

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A location is a path, with all links resolved, in the merged view that an overlay gives of some layers.
type location struct {
	path string
	// layers are those that contribute to the path: the topmost that has it and, for a folder, the lower ones that merge into it.
	layers []string
	info   fs.FileInfo // nil if nothing is there
}

func (p location) isDir() bool      { return p.info != nil && p.info.IsDir() }
func (p location) hostPath() string { return filepath.Join(p.layers[0], p.path) }

// child returns the entry name in the folder p. If that is a link, it is not followed.
func (p location) child(name string) (location, error) {
	c := location{path: path.Join(p.path, name)}
	if p.info != nil && !p.isDir() {
		return c, syscall.ENOTDIR
	}
	for _, layer := range p.layers {
		info, err := os.Lstat(filepath.Join(layer, c.path))
		if os.IsNotExist(err) {
			continue
		}
		if err != nil {
			return c, err
		}
		if c.info == nil || info.IsDir() {
			c.layers = append(c.layers, layer)
		}
		if c.info == nil {
			c.info = info
		}
		if !info.IsDir() {
			break
		}
	}
	return c, nil
}

// find resolves name in the merged view of layers. If nothing is there, it still returns where the entry would be, with a nil info.
func find(layers []string, name string) (location, error) {
	top := location{path: "/", layers: layers}
	if len(layers) > 0 {
		top.info, _ = os.Lstat(layers[0])
	}
	found, _, err := workspace.Resolve(top, name, func(dir location, name string) (location, string, error) {
		c, err := dir.child(name)
		if err != nil || c.info == nil || c.info.Mode()&fs.ModeSymlink == 0 {
			return c, "", err
		}
		link, err := os.Readlink(c.hostPath())
		return c, link, err
	})
	if err != nil {
		return found, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return found, nil
}

// findExisting is like find, but fails if nothing is at the path.
func findExisting(layers []string, name string) (location, error) {
	found, err := find(layers, name)
	if err == nil && found.info == nil {
		err = &fs.PathError{Op: "stat", Path: name, Err: syscall.ENOENT}
	}
	return found, err
}

// Stat describes a path as a command in the image would see it. Links are followed, and never out of the image.
func (i *Image) Stat(path string) (fs.FileInfo, error) {
	found, err := findExisting(i.Layers, path)
	if err != nil {
		return nil, err
	}
	return found.info, nil
}

// An Account is a user of an image.
type Account struct {
	Name     string
	UID, GID int
	Home     string
}

// Account looks up USER or USER:GROUP, each a name or a number. "" means the image's own user. As in Docker, a number does
// not have to be in /etc/passwd. Such a user has the number as its name, group 0, and the home "/".
func (i *Image) Account(user string) (Account, error) {
	user, group, _ := strings.Cut(cmp.Or(user, i.User), ":")
	user = cmp.Or(user, "0")
	row, uid, err := i.lookupID("/etc/passwd", user, 6)
	if err != nil {
		return Account{}, err
	}
	a := Account{Name: user, UID: uid, Home: "/"}
	if row != nil {
		a.Name, a.Home = row[0], path.Join("/", row[5])
		a.GID, _ = parseID(row[3])
	} else if uid == 0 {
		a.Name, a.Home = "root", "/root"
	}
	if group != "" {
		_, a.GID, err = i.lookupID("/etc/group", group, 3)
	}
	return a, err
}

// lookupID finds a name or a number in a passwd or group file, and returns the columns of its line and its ID. A number and
// "root" are accepted without a line, and row is then nil. Lines with fewer than fields columns are ignored.
func (i *Image) lookupID(file, name string, fields int) (row []string, id int, err error) {
	var data []byte
	found, err := findExisting(i.Layers, file)
	if err == nil {
		data, err = text.ReadFile(found.hostPath(), 16<<20)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("cannot read the image's %s: %w", file, err)
	}
	want, numeric := parseID(name)
	for line := range strings.Lines(string(data)) {
		if row = strings.Split(strings.TrimSpace(line), ":"); len(row) < fields {
			continue
		}
		if id, ok := parseID(row[2]); ok && (numeric && id == want || !numeric && row[0] == name) {
			return row, id, nil
		}
	}
	if !numeric && name != "root" {
		return nil, 0, fmt.Errorf("the image's %s has no %q; use a name that it has, or a number", file, name)
	}
	return nil, want, nil
}

func parseID(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, false
	}
	return int(n), true
}
