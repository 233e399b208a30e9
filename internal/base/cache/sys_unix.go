//go:build unix

package cache

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// lock takes f's lock without waiting, and closes f if that fails. The error is fs.ErrNotExist if f was removed first.
func lock(f *os.File, exclusive bool) error {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = errHeld
	} else if err == nil && !stillNamed(f) {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = f.Close()
	}
	return err
}

func stillNamed(f *os.File) bool {
	held, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.Name())
	return err == nil && os.SameFile(held, named)
}

func lastRead(path string) time.Time {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return time.Time{}
	}
	return time.Unix(st.Atim.Unix())
}

// share is a file's size divided among its hard links.
func share(info fs.FileInfo) int64 {
	return info.Size() / max(1, int64(info.Sys().(*syscall.Stat_t).Nlink))
}
