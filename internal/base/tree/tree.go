// Package tree holds small trees of source files in memory.
package tree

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

// Files is a tree, by slash-separated path.
type Files map[string][]byte

// Read returns the files at and under these paths, without Go's tests.
func Read(from fs.FS, paths ...string) (Files, error) {
	files := Files{}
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
func (f Files) Add(dir string, more Files) {
	for name, data := range more {
		f[path.Join(dir, name)] = data
	}
}

// Digest identifies the tree together with salts.
func (f Files) Digest(salts ...string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", salts)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(h, "%q %d\n%s", name, len(f[name]), f[name])
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// Write makes the tree under dir.
func (f Files) Write(dir string) error {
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
