//go:build !unix

package cache

import "io/fs"

// Mode bits say nothing here, and the user's cache folder is private by default.
func private(fs.FileInfo) bool { return true }
