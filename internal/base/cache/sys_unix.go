//go:build unix

package cache

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func lastRead(path string) time.Time {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return time.Time{}
	}
	return time.Unix(st.Atim.Unix())
}

// sizePerLink returns a file's size divided by its number of hard links, so that linked files add up to their real size.
func sizePerLink(info fs.FileInfo) int64 {
	return info.Size() / max(1, int64(info.Sys().(*syscall.Stat_t).Nlink))
}
