//go:build unix

package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// errTaken means that another process holds a folder, or has removed it.
var errTaken = errors.New("another process took the folder")

// Claim makes a folder in base whose name starts with prefix. Sweep spares it
// until release is called or this process dies.
func Claim(base, prefix string) (path string, release func() error, err error) {
	for range 100 { // a sweep can take the folder before it is locked
		if path, err = os.MkdirTemp(base, prefix); err != nil {
			return "", nil, err
		}
		var held *os.File
		if held, err = lock(path); err == nil {
			return path, held.Close, nil
		}
		if !errors.Is(err, errTaken) {
			return "", nil, errors.Join(err, os.Remove(path))
		}
	}
	return "", nil, err
}

// lock holds the folder at path until the file is closed or the process dies.
func lock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errTaken
	} else if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || err == nil && !stillAt(path, f) {
		err = errTaken
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func stillAt(path string, f *os.File) bool {
	held, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(path)
	return err == nil && os.SameFile(held, named)
}

// Sweep calls remove on this user's folders in base that start with prefix and
// that nobody holds. What resists is left for the next sweep: litter is no
// reason to refuse new work.
func Sweep(base, prefix string, remove func(path string) error) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !ours(entry) {
			continue
		}
		path := filepath.Join(base, entry.Name())
		if held, err := lock(path); err == nil {
			_ = remove(path)
			_ = held.Close()
		}
	}
}

func ours(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// Hold locks a file, which it makes, until release is called or this process dies. It fails with [ErrHeld] if another
// process has it.
func Hold(path string) (release func() error, err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	for range 50 { // the child of a holder that was killed has it too, until it has started or died
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return f.Close, nil
		} else if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.Join(err, f.Close())
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, errors.Join(ErrHeld, f.Close())
}
