package files

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Tree is a tree, by slash-separated path.
type Tree map[string][]byte

// ReadTree returns the files at and under these paths, without Go's tests.
func ReadTree(from fs.FS, paths ...string) (Tree, error) {
	files := Tree{}
	for _, top := range paths {
		err := fs.WalkDir(from, top, func(name string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && !strings.HasSuffix(name, "_test.go") {
				files[name], err = fs.ReadFile(from, name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Add puts more under dir.
func (f Tree) Add(dir string, more Tree) {
	for name, data := range more {
		f[path.Join(dir, name)] = data
	}
}

// Digest identifies the tree together with salts.
func (f Tree) Digest(salts ...string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", salts)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(h, "%q %d\n%s", name, len(f[name]), f[name])
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// Write makes the tree under dir.
func (f Tree) Write(dir string) error {
	for name, data := range f {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
