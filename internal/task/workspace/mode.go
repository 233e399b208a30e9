package workspace

import (
	"fmt"
	"io/fs"
	"strconv"
)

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
