//go:build !linux

package image

import "io/fs"

func sharedInode(fs.FileInfo) (id uint64, shared bool) { return 0, false }
