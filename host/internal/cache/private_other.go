//go:build !unix

package cache

import "io/fs"

// Mode bits mean nothing on these systems, and the user's cache folder is private by default, so there is nothing to check.
func private(fs.FileInfo) bool { return true }
