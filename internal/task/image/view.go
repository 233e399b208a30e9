package image

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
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

// A place is a path in the merged view of some layers. No link leads to it.
type place struct {
	path string
	// layers have something there that shows: the first of them, and those below whose folders merge with its folder.
	layers []string
	info   fs.FileInfo // nil if nothing is there
}

func (p place) isDir() bool  { return p.info != nil && p.info.IsDir() }
func (p place) host() string { return filepath.Join(p.layers[0], p.path) }

// child does not follow a link.
func (p place) child(name string) (place, error) {
	c := place{path: path.Join(p.path, name)}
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
func find(layers []string, name string) (place, error) {
	top := place{path: "/", layers: layers}
	if len(layers) > 0 {
		top.info, _ = os.Lstat(layers[0])
	}
	found, err := resolve(top, name, func(dir place, name string) (place, string, error) {
		c, err := dir.child(name)
		if err != nil || c.info == nil || c.info.Mode()&fs.ModeSymlink == 0 {
			return c, "", err
		}
		link, err := os.Readlink(c.host())
		return c, link, err
	})
	if err != nil {
		return found, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return found, nil
}

func existing(layers []string, name string) (place, error) {
	found, err := find(layers, name)
	if err == nil && found.info == nil {
		err = &fs.PathError{Op: "stat", Path: name, Err: syscall.ENOENT}
	}
	return found, err
}

// Stat describes a path as a command in the image would see it. Links are followed, and never out of the image.
func (i *Image) Stat(path string) (fs.FileInfo, error) {
	found, err := existing(i.Layers, path)
	if err != nil {
		return nil, err
	}
	return found.info, nil
}
