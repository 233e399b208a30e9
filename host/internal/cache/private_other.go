//go:build !unix

package cache

import "io/fs"

// private is always true on these systems: mode bits mean nothing there, and the user's cache folder is private by default.
func private(fs.FileInfo) bool { return true }
