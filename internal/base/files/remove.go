package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// mostInAHurry is how many entries one removal takes once the process is in a hurry: a fraction of a second's work.
const mostInAHurry = 10_000

var (
	hurried atomic.Bool

	errHurried = errors.New("interrupted")
)

// CutRemovalsShort says that the process has been interrupted. From then on, removing a large tree stops early, and what stays of
// a [Scratch] is left for the next process that makes one.
func CutRemovalsShort() { hurried.Store(true) }

// RemoveAll is os.RemoveAll for trees of any depth and with any modes. It never
// follows a link. Nothing may be writing to the tree.
func RemoveAll(path string) error {
	if path == "" {
		return nil
	}
	path = filepath.Clean(path) // Lstat would follow "link/"
	if name := filepath.Base(path); name == "." || name == ".." || path == filepath.Dir(path) {
		return &fs.PathError{Op: "remove", Path: path, Err: fs.ErrInvalid}
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.IsDir() {
		if err := empty(path); err != nil {
			return fmt.Errorf("cannot empty %s: %w", path, err)
		}
	}
	return os.Remove(path)
}

// empty lifts each folder to the top before it looks inside, so neither the
// length of a path nor the number of open folders grows with the tree's depth.
func empty(path string) error {
	if err := os.Chmod(path, 0o700); err != nil {
		return err
	}
	top, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer func() { _ = top.Close() }()

	left := mostInAHurry
	todo, err := lift(top, ".", &left)
	for err == nil && len(todo) > 0 {
		var more []string
		if more, err = lift(top, todo[0], &left); err == nil {
			err = top.Remove(todo[0])
		}
		todo = append(todo[1:], more...)
	}
	return err
}

// lift removes dir's files, moves its folders to top and returns their new names.
// In a hurry, each entry counts against left.
func lift(top *os.Root, dir string, left *int) (lifted []string, err error) {
	entries, err := list(top, dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if hurried.Load() {
			*left--
		}
		if *left < 0 {
			return nil, errHurried
		}
		path := filepath.Join(dir, entry.Name())
		if !entry.IsDir() {
			err = top.Remove(path)
		} else if err = top.Chmod(path, 0o700); err == nil {
			name := rand.Text()
			lifted = append(lifted, name)
			err = top.Rename(path, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return lifted, nil
}

// list avoids Root.FS, which refuses names that are not UTF-8.
func list(top *os.Root, dir string) ([]fs.DirEntry, error) {
	f, err := top.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return f.ReadDir(-1)
}
