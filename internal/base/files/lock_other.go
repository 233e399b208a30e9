//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// No trial runs on these systems, so nothing is ever locked, and no folder is swept.

const noFollow = 0

func flock(*os.File, bool) error { return nil }

func openFolder(path string) (*os.File, error) { return os.Open(path) }

func ownedByUs(fs.DirEntry) bool { return false }
