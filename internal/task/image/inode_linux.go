package image

import (
	"io/fs"
	"syscall"
)

func sharedInode(info fs.FileInfo) (id uint64, shared bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, info.Mode().IsRegular() && stat.Nlink > 1
}
