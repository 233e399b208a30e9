// Package digest names content by its SHA-256.
package digest

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// Of identifies a list of texts.
func Of(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(h, "%d\n%s", len(text), text) // a hash never fails
	}
	return Sum(h)
}

// Sum identifies what has been written to h, which is a SHA-256.
func Sum(h hash.Hash) string { return fmt.Sprintf("sha256:%x", h.Sum(nil)) }

// Bytes identifies data, as sha256sum does.
func Bytes(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// File identifies a file's bytes, as sha256sum does.
func File(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return Sum(h), err
}

// Tree identifies the names and bytes of the files under dir, but for the one named except.
func Tree(dir, except string) (string, error) {
	var parts []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || name == except {
			return err
		}
		if !d.Type().IsRegular() {
			return fs.ErrInvalid
		}
		sum, err := File(filepath.Join(dir, name))
		parts = append(parts, name, sum)
		return err
	})
	return Of(parts...), err
}

// Self identifies the running binary, even if its file has been replaced since.
var Self = sync.OnceValues(func() (string, error) {
	if runtime.GOOS == "linux" {
		return File("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return File(path)
})
