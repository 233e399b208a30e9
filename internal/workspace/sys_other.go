//go:build !unix

package workspace

import (
	"io/fs"
	"os"
)

// No episode runs on these systems, so hard links and the times of links are not kept.

const readFlags = os.O_RDONLY

type inode struct{}

func sharedInode(fs.FileInfo) (inode, bool) { return inode{}, false }

func setLinkTime(*os.Root, string, int64) error { return nil }
