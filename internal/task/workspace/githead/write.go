package githead

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"hash/adler32"
	"hash/crc32"
	"maps"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

const config = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"

// Folders are those that git expects in a .git folder, even if they are empty.
var Folders = []string{"objects", "refs/heads"}

// Repository returns the files of a .git folder that holds only h. Their bytes depend on nothing but the commit and the branch name.
func (h *Head) Repository() (map[string][]byte, error) {
	files := map[string][]byte{"config": []byte(config), "HEAD": []byte("ref: " + h.branch + "\n")}
	if h.commit.IsZero() {
		return files, nil
	}
	id := []byte(h.commit.String() + "\n")
	files[cmp.Or(h.branch, "HEAD")] = id
	if h.shallow {
		files["shallow"] = id
	}
	var err error
	if files["index"], err = h.index(); err != nil {
		return nil, err
	}
	return files, h.addPack(files)
}

// index returns a Git index that stages the commit's files. It has no times or sizes, so git compares their content on first use.
func (h *Head) index() ([]byte, error) {
	staged := &index.Index{Version: 2}
	for _, f := range h.Files {
		staged.Entries = append(staged.Entries, &index.Entry{Name: f.Path, Mode: f.mode, Hash: f.id})
	}
	var b bytes.Buffer
	err := index.NewEncoder(&b).Encode(staged)
	return b.Bytes(), err
}

func (h *Head) addPack(files map[string][]byte) error {
	var w idxfile.Writer
	data := append(make([]byte, 0, h.bytes+h.bytes>>10+32*len(h.objects)+32), "PACK\x00\x00\x00\x02"...)
	data = binary.BigEndian.AppendUint32(data, uint32(len(h.objects)))
	for _, id := range slices.SortedFunc(maps.Keys(h.objects), func(a, b plumbing.Hash) int { return bytes.Compare(a[:], b[:]) }) {
		offset := len(data)
		data = appendObject(data, h.objects[id])
		w.Add(id, uint64(offset), crc32.ChecksumIEEE(data[offset:]))
	}
	sum := plumbing.Hash(sha1.Sum(data))
	if err := w.OnFooter(sum); err != nil {
		return err
	}
	offsets, err := w.Index()
	if err != nil {
		return err
	}
	var b bytes.Buffer
	_, err = idxfile.NewEncoder(&b).Encode(offsets)
	stem := "objects/pack/pack-" + sum.String()
	files[stem+".pack"], files[stem+".idx"] = append(data, sum[:]...), b.Bytes()
	return err
}

func appendObject(b []byte, o object) []byte {
	first := byte(o.kind)<<4 | byte(len(o.data)&0xf)
	if rest := uint64(len(o.data) >> 4); rest > 0 {
		b = binary.AppendUvarint(append(b, first|0x80), rest)
	} else {
		b = append(b, first)
	}
	return appendStored(b, o.data)
}

// appendStored appends data as a zlib stream without compression. A compressor's output can change from one Go version to the
// next, and every task's digest would change with it.
func appendStored(b, data []byte) []byte {
	b = append(b, 0x78, 0x01)
	for rest, last := data, byte(0); last == 0; {
		n := min(len(rest), math.MaxUint16)
		if n == len(rest) {
			last = 1
		}
		b = append(b, last, byte(n), byte(n>>8), ^byte(n), ^byte(n>>8))
		b, rest = append(b, rest[:n]...), rest[n:]
	}
	return binary.BigEndian.AppendUint32(b, adler32.Checksum(data))
}
