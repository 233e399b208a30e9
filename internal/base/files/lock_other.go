//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// noFollow adds no flag to an open. No trial runs outside Unix, so here locks do nothing and [SweepDirs] removes no folder.

const noFollow = 0

func flock(*os.File, bool) error { return nil }

func openFolder(path string) (*os.File, error) { return os.Open(path) }

func ownedByUs(fs.DirEntry) bool { return false }
