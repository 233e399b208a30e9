package checkpoint

import (
	"bytes"
	"encoding/binary"
)

// withoutFileStatus returns what a git index says is staged, without the times, inode numbers and sizes by which git notices a change.
// It reads version 2 with SHA-1, which git writes by default, and returns any other content as it is.
func withoutFileStatus(index []byte) []byte {
	const (
		headerSize, hashSize = 12, 20
		modeAt, objectAt     = 24, 40 // within an entry
		nameAt               = objectAt + hashSize + 2
	)
	if len(index) < headerSize+hashSize || !bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x02")) {
		return index
	}
	var staged []byte
	rest := index[headerSize : len(index)-hashSize] // the file ends with its checksum
	for range binary.BigEndian.Uint32(index[8:]) {
		if len(rest) < nameAt {
			return index
		}
		length := bytes.IndexByte(rest[nameAt:], 0)
		size := (nameAt + length + 8) &^ 7 // the name is padded with 1 to 8 zeros
		if length <= 0 || size > len(rest) {
			return index
		}
		staged = append(append(staged, rest[modeAt:modeAt+4]...), rest[objectAt:size]...)
		rest = rest[size:]
	}
	return append(staged, rest...)
}
