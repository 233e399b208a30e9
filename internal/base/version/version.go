// Package version gives the release number and commit of this binary.
package version

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Release is the number of the latest release at or before this commit.
const Release = "1.0.0"

// String returns the release number and the commit, which are the same for all builds of one commit on any system. A build
// made outside a repository has only the release number.
var String = sync.OnceValue(func() string {
	var commit, changed string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				commit = "+" + s.Value[:min(len(s.Value), 12)]
			} else if s.Key == "vcs.modified" && s.Value == "true" {
				changed = ".changed"
			}
		}
	}
	return Release + commit + changed
})

// NewerFormat returns the error for data stored in a later release's format. what is the data's path, or a description of it.
func NewerFormat(what string, found, known int) error {
	return fmt.Errorf("%s has format %d, and this cavesson reads up to %d; use a newer one", what, found, known)
}
