//go:build unix

package workspace

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// readFlags opens a file without blocking, in case a pipe has taken its place.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// createFlags make a new file. O_NONBLOCK means nothing to it, and spares Go four system calls.
const createFlags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK

// An Inode identifies a file, whichever of its hard links it is reached by.
type Inode struct{ device, number uint64 }

// SharedInode returns a file's identity, and reports whether it has several hard links.
func SharedInode(info fs.FileInfo) (Inode, bool) {
	st, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return Inode{}, false
	}
	return Inode{uint64(st.Dev), st.Ino}, st.Nlink > 1 //nolint:unconvert // Dev is an int32 on macOS
}

// dataBytes estimates how many bytes of a file are data and not holes.
func dataBytes(info fs.FileInfo) int64 {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return min(st.Blocks*512, info.Size())
	}
	return info.Size()
}

// ExtentsOf finds the data in the first size bytes of a file, without reading it.
func ExtentsOf(f *os.File, size int64) (extents []Extent, err error) {
	for end := int64(0); end < size; {
		start, err := f.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size { // the rest is a hole
			break
		}
		if err != nil {
			return nil, err
		}
		if end, err = f.Seek(start, unix.SEEK_HOLE); err != nil {
			return nil, err
		}
		if end <= start {
			return nil, errChanged(Text(f.Name()))
		}
		extents = append(extents, Extent{start, min(end, size) - start})
	}
	return extents, nil
}

// setTime sets the time of an entry of folder, and follows no link.
func setTime(folder *os.File, name string, ns int64) error {
	t := unix.NsecToTimespec(ns)
	return os.NewSyscallError("utimensat", unix.UtimesNanoAt(int(folder.Fd()), name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW))
}
