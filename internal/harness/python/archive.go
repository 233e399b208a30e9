package python

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// Pack returns files in the form that runtime/boot.py unpacks: for each, the lengths of its name and content, and then both.
// Nothing is compressed, since a compressor's output may change with Go's version, and with it a harness's identity.
func Pack(tree files.Tree) (archive []byte) {
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		archive = binary.LittleEndian.AppendUint32(archive, uint32(len(name)))
		archive = binary.LittleEndian.AppendUint32(archive, uint32(len(tree[name])))
		archive = append(append(archive, name...), tree[name]...)
	}
	return archive
}
