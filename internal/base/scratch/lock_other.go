//go:build !unix

package scratch

import (
	"errors"
	"os"
)

// Claim makes a folder in base whose name starts with prefix.
func Claim(base, prefix string) (path string, release func() error, err error) {
	path, err = os.MkdirTemp(base, prefix)
	return path, func() error { return nil }, err
}

// Sweep does nothing: without flock, a stale folder looks like a live one.
func Sweep(_, _ string, _ func(string) error) {}

// Hold fails: no run is written here.
func Hold(string) (release func() error, err error) { return nil, errors.ErrUnsupported }
