//go:build !unix

package scratch

import "os"

func claim(base string) (path string, release func() error, err error) {
	path, err = os.MkdirTemp(base, prefix)
	return path, func() error { return nil }, err
}

// sweep does nothing: without flock, a stale folder looks like a live one.
func sweep(string) {}
