// Package workspace copies trees of files, and stores what an episode changed
// in one. It never follows a link, or opens a pipe or device, that an agent left.
package workspace

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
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
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}

// Scan describes the tree that Copy makes of dir; "" is the empty tree.
// Links inside are recorded and not followed. Pipes and devices are errors.
func Scan(dir string) (Manifest, error) { return scan(dir, false) }

// ScanPublic is Scan for what an agent will see. Each .git folder stands for a
// repository of its HEAD commit alone, and a bare repository is an error.
func ScanPublic(dir string) (Manifest, error) { return scan(dir, true) }

func scan(dir string, public bool) (Manifest, error) {
	if dir == "" {
		return nil, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	t := &tree{root: root, skipGit: public}
	defer t.close()
	m, err := t.manifest()
	if err == nil && public {
		if err = refuseBare(m); err == nil {
			m, err = withHeads(root, m)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Clean(dir), err)
	}
	return m, nil
}

func (t *tree) manifest() (Manifest, error) {
	if err := t.list("."); err != nil {
		return nil, err
	}
	if len(t.special) > 0 {
		return nil, fmt.Errorf("%q is a pipe, socket or device; remove it", t.special[0])
	}
	var m Manifest
	for _, n := range t.nodes {
		if n.Kind == File {
			if err := t.read(n, io.Discard); err != nil {
				return nil, err
			}
		}
		m = append(m, n.asCopied().Entry)
	}
	return m, nil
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
