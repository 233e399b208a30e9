//go:build unix

package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// readFlags cannot wait on a pipe, should one take a file's place.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

type inode struct{ device, number uint64 }

// sharedInode reports whether a file has several names.
func sharedInode(info fs.FileInfo) (inode, bool) {
	st, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return inode{}, false
	}
	return inode{uint64(st.Dev), st.Ino}, st.Nlink > 1 //nolint:unconvert // Dev is an int32 on macOS
}

// setLinkTime dates the link itself, where Root.Chtimes would date its target.
func setLinkTime(root *os.Root, name string, ns int64) error {
	dir, err := root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	t := unix.NsecToTimespec(ns)
	err = unix.UtimesNanoAt(int(dir.Fd()), path.Base(name), []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
	return errors.Join(os.NewSyscallError("utimensat", err), dir.Close())
}
