// Package scratch keeps private temporary folders, and removes them whatever
// untrusted code has left inside.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const prefix = "cavesson-scratch-"

// ErrHeld means that another process holds a lock.
var ErrHeld = errors.New("another process holds it")

// Dir is a temporary folder that only this user can enter. It is safe for
// concurrent use.
type Dir struct {
	path  string
	close func() error
}

// New makes a folder under os.TempDir and holds it until Close. It also
// removes this user's folders whose holders have died.
func New() (*Dir, error) {
	d, err := NewIn(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("cannot make a scratch folder: %w; set TMPDIR to a writable local folder", err)
	}
	return d, nil
}

// NewIn is New under base, for work that will be renamed into place there.
func NewIn(base string) (*Dir, error) {
	base, err := filepath.Abs(base)
	if err != nil {
		return nil, err
	}
	path, release, err := Claim(base, prefix)
	if err != nil {
		return nil, err
	}
	Sweep(base, prefix, Remove)
	return &Dir{path, sync.OnceValue(func() error {
		err := Remove(path)
		if errors.Is(err, errHurried) {
			err = nil
		}
		return errors.Join(err, release())
	})}, nil
}

// IsDiskFailure reports whether err says that a disk is full or broken.
func IsDiskFailure(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EIO)
}

// Path returns the folder's absolute path.
func (d *Dir) Path() string { return d.path }

// Make returns a new, empty subfolder. Its name is random because a fence can
// read the host paths of its mounts.
func (d *Dir) Make() (string, error) {
	path, err := os.MkdirTemp(d.path, "")
	if err != nil {
		return "", err
	}
	// The parent keeps others out; a fence's user may differ from ours.
	return path, os.Chmod(path, 0o755)
}

// Close removes the folder and all that it holds. It is idempotent.
func (d *Dir) Close() error { return d.close() }
