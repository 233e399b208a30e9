// Package workspace copies trees of files, and stores what an episode changed
// in one. It never follows a link, or opens a pipe or device, that an agent left.
package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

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

// Mode is the Unix permission bits and the sticky bit, octal in JSON.
// The set-user-ID and set-group-ID bits are part of it only in a layer.
type Mode uint16

const (
	sticky   Mode = 0o1000
	setGID   Mode = 0o2000
	setUID   Mode = 0o4000
	modeBits Mode = 0o1777
)

// MarshalText implements encoding.TextMarshaler.
func (m Mode) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", m), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mode) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 8, 16)
	*m = Mode(n)
	return err
}

func modeOf(info fs.FileInfo) Mode {
	m := Mode(info.Mode().Perm())
	if info.Mode()&fs.ModeSticky != 0 {
		m |= sticky
	}
	return m
}

func setIDOf(info fs.FileInfo) (m Mode) {
	if info.Mode()&fs.ModeSetuid != 0 {
		m |= setUID
	}
	if info.Mode()&fs.ModeSetgid != 0 {
		m |= setGID
	}
	return m
}

func (m Mode) fileMode() fs.FileMode {
	mode := fs.FileMode(m).Perm()
	if m&sticky != 0 {
		mode |= fs.ModeSticky
	}
	if m&setUID != 0 {
		mode |= fs.ModeSetuid
	}
	if m&setGID != 0 {
		mode |= fs.ModeSetgid
	}
	return mode
}

// Text is a string that JSON keeps exactly: one that is not UTF-8 is written
// as {"base64": "..."}.
type Text string

type binaryText struct {
	Bytes []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if !utf8.ValidString(string(t)) {
		return json.Marshal(binaryText{[]byte(t)})
	}
	if !strings.ContainsFunc(string(t), needsEscape) { // the usual case, many times faster
		return []byte(`"` + t + `"`), nil
	}
	return encodeJSON(string(t))
}

func needsEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, (*string)(t))
	}
	var b binaryText
	err := json.Unmarshal(data, &b)
	*t = Text(b.Bytes)
	return err
}

// encodeJSON writes JSON for people who grep it: on many lines, with < > & as they are.
func encodeJSON(v any) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent("", " ")
	err := e.Encode(v)
	return b.Bytes(), err
}
