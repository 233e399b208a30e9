// Package workspace copies trees of files, and stores what an episode changed
// in one. It never follows a link, or opens a pipe or device, that an agent left.
package workspace

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

// Kind is what lies at a path.
type Kind string

// The kinds of entry. HardLink appears only in change sets.
const (
	File     Kind = "file"
	Dir      Kind = "dir"
	Link     Kind = "link"
	HardLink Kind = "hardlink"
)

// An Entry describes one path of a tree.
type Entry struct {
	Path   Text   `json:"path"` // relative, with forward slashes
	Kind   Kind   `json:"kind"`
	Mode   Mode   `json:"mode,omitempty"`   // files and folders
	Size   int64  `json:"size,omitempty"`   // files
	SHA256 string `json:"sha256,omitempty"` // files; hexadecimal
	Target Text   `json:"target,omitempty"` // a link's text, or a hard link's first path
	// Made marks a part of a .git folder that Copy makes anew from the source's HEAD.
	Made bool `json:"made,omitempty"`
}

// A Manifest lists a tree without its root, each folder before its content.
// It survives JSON, and nil is the empty tree.
type Manifest []Entry

// copyTime is the time of everything in a copy, so that episodes repeat.
var copyTime = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// Digest identifies the tree by its names, modes and content.
func (m Manifest) Digest() string {
	h := sha256.New()
	for _, e := range m {
		// Not %q, whose output depends on the Unicode version.
		_, _ = fmt.Fprintf(h, "%s\x00%s\x00%o\x00%s\x00%s\x00", e.Path, e.Kind, e.Mode, e.SHA256, e.Target)
	}
	return digest.Sum(h)
}

// asCopied is e as Copy leaves it: its owner can change it.
func (e Entry) asCopied() Change {
	switch e.Kind {
	case File:
		e.Mode |= 0o600
	case Dir:
		e.Mode |= 0o700
	}
	e.Made = false
	return Change{Entry: e, ModTime: copyTime}
}
