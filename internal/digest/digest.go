// Package digest names content by its SHA-256.
package digest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"sync"
)

// Of identifies a list of texts.
func Of(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(h, "%d\n%s", len(text), text) // a hash never fails
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}

// File identifies a file's bytes, as sha256sum does.
func File(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), err
}

// Self identifies the running binary, even if its file has been replaced since.
var Self = sync.OnceValues(func() (string, error) { return File("/proc/self/exe") })
