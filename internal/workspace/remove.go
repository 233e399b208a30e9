package workspace

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
)

// Remove deletes dir whatever an agent made of it. os.RemoveAll alone stops at
// a locked folder, and needs a descriptor for each level of a deep one.
func Remove(dir string) error {
	err := os.RemoveAll(dir)
	if info, statErr := os.Lstat(dir); err == nil || statErr != nil || !info.IsDir() {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	if err := errors.Join(empty(root, ".", 0), root.Close()); err != nil {
		return err
	}
	return os.Remove(dir)
}

// empty deletes what dir holds. It reads dir anew until nothing is left,
// because deep folders are moved up to the root meanwhile.
func empty(root *os.Root, dir string, depth int) error {
	for {
		f, err := root.Open(dir)
		if err != nil {
			return err
		}
		names, err := f.Readdirnames(1024)
		_ = f.Close()
		if errors.Is(err, io.EOF) {
			return nil
		}
		for _, name := range names {
			if err == nil {
				err = removeEntry(root, path.Join(dir, name), depth+1)
			}
		}
		if err != nil {
			return err
		}
	}
}

func removeEntry(root *os.Root, name string, depth int) error {
	const moveUpAt = 8
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if info.IsDir() {
		if err := root.Chmod(name, 0o700); err != nil {
			return err
		}
		if depth == moveUpAt {
			return root.Rename(name, rand.Text())
		}
		if err := empty(root, name, depth); err != nil {
			return err
		}
	}
	return root.Remove(name)
}
