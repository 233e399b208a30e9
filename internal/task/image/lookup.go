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
)

const maxLinks = 40 // as in Linux

// resolve walks name from top as if that were the root: ".." stops there, and an absolute link starts there. step
// returns a folder's child, and its target if it is a link.
func resolve[N any](top N, name string, step func(dir N, name string) (child N, link string, err error)) (N, error) {
	stack, links := []N{top}, 0
	for name != "" {
		var part string
		part, name, _ = strings.Cut(name, "/")
		switch part {
		case "", ".":
			continue
		case "..":
			stack = stack[:max(1, len(stack)-1)]
			continue
		}
		child, link, err := step(stack[len(stack)-1], part)
		if err != nil {
			return top, err
		} else if link == "" {
			stack = append(stack, child)
			continue
		}
		if links++; links > maxLinks {
			return top, syscall.ELOOP
		}
		name = link + "/" + name
		if path.IsAbs(link) {
			stack = stack[:1]
		}
	}
	return stack[len(stack)-1], nil
}

// A location is a path in the merged view of some layers. No link leads to it.
type location struct {
	path string
	// layers have something there that shows: the first of them, and those below whose folders merge with its folder.
	layers []string
	info   fs.FileInfo // nil if nothing is there
}

func (p location) isDir() bool      { return p.info != nil && p.info.IsDir() }
func (p location) hostPath() string { return filepath.Join(p.layers[0], p.path) }

// child does not follow a link.
func (p location) child(name string) (location, error) {
	c := location{path: path.Join(p.path, name)}
	if p.info != nil && !p.isDir() {
		return c, syscall.ENOTDIR
	}
	for _, layer := range p.layers {
		info, err := os.Lstat(filepath.Join(layer, c.path))
		if os.IsNotExist(err) {
			continue
		} else if err != nil {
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

// find follows every link. It also finds where something that is missing would be.
func find(layers []string, name string) (location, error) {
	top := location{path: "/", layers: layers}
	if len(layers) > 0 {
		top.info, _ = os.Lstat(layers[0])
	}
	found, err := resolve(top, name, func(dir location, name string) (location, string, error) {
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

// Account looks up USER or USER:GROUP, each a name or a number. "" is the image's own user. As in Docker, a number
// need not be listed: it then has group 0 and the home "/", and is its own name.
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

// lookupID returns the line of a passwd or group file for a name or a number, and its id. A number and root need no line.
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
