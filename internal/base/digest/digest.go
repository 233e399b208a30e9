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
	"strings"
	"sync"
)

// Of returns the digest of a list of texts. Each is hashed with its length, so that different lists cannot collide.
func Of(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(h, "%d\n%s", len(text), text) // Writing to a hash never fails.
	}
	return Sum(h)
}

// Sum returns the digest of what has been written to h, which must be a SHA-256 hash.
func Sum(h hash.Hash) string { return fmt.Sprintf("sha256:%x", h.Sum(nil)) }

// Bytes returns the digest of data. Its hexadecimal part is what sha256sum prints.
func Bytes(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// File returns the digest of a file's content, in the same form as [Bytes].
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

// Tree returns the digest of the names and contents of the files under dir, leaving out the file named except.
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

// Self returns the digest of the running binary. On Linux this works even if its file has since been replaced.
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

// Valid reports whether s has the form of a digest, which makes its hexadecimal part safe as a file's name.
func Valid(s string) bool {
	sum, ok := strings.CutPrefix(s, "sha256:")
	return ok && len(sum) == 2*sha256.Size && strings.Trim(sum, "0123456789abcdef") == ""
}
