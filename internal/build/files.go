package build

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// files is a tree in memory, by slash-separated path.
type files map[string][]byte

func (f files) add(dir string, more map[string][]byte) {
	for name, data := range more {
		f[path.Join(dir, name)] = data
	}
}

func (f files) digest(salts ...string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", salts)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(h, "%q %d\n%s", name, len(f[name]), f[name])
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

func (f files) write(dir string) error {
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
