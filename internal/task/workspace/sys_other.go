//go:build !unix

package workspace

import (
	"io/fs"
	"os"
)

// No episode runs on these systems, so holes, hard links and times are not kept.

const (
	readFlags   = os.O_RDONLY
	createFlags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
)

// An Inode identifies a file.
type Inode struct{}

// SharedInode always reports that a file has one name.
func SharedInode(fs.FileInfo) (Inode, bool) { return Inode{}, false }

func dataBytes(info fs.FileInfo) int64 { return info.Size() }

func ExtentsOf(_ *os.File, size int64) ([]Extent, error) { return []Extent{{0, size}}, nil }

func setTime(*os.File, string, int64) error { return nil }
