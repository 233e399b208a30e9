package githead

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/index"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// maxChain is the longest chain of deltas that git makes. A longer one may be a cycle.
const maxChain = 4095

// A store finds a repository's own objects, loose or packed. It follows no alternates.
type store struct {
	open  Open
	packs []pack
}

type pack struct {
	file    *os.File
	scanner *packfile.Scanner
	index   *idxfile.MemoryIndex
}

func (s *store) close() {
	for _, p := range s.packs {
		_ = p.file.Close()
	}
}

func (s *store) openPacks() error {
	dir, err := s.open("objects/pack")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	for _, name := range names {
		if stem, isIndex := strings.CutSuffix(name, ".idx"); isIndex && err == nil {
			err = s.openPack("objects/pack/" + stem)
		}
	}
	return err
}

func (s *store) openPack(stem string) error {
	f, err := s.open(stem + ".idx")
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(f).Decode(index); err != nil {
		return fmt.Errorf("%q: %w", stem+".idx", err)
	}
	file, err := s.open(stem + ".pack")
	if err == nil {
		s.packs = append(s.packs, pack{file, packfile.NewScanner(file), index})
	}
	return err
}

func (s *store) find(id plumbing.Hash, chain int) (object, error) {
	for _, p := range s.packs {
		if offset, err := p.index.FindOffset(id); err == nil {
			return s.packed(p, offset, chain)
		}
	}
	return s.loose(id.String())
}

func (s *store) loose(id string) (o object, err error) {
	f, err := s.open("objects/" + id[:2] + "/" + id[2:])
	if err != nil {
		return o, err
	}
	defer func() { _ = f.Close() }()
	r, err := objfile.NewReader(f)
	if err != nil {
		return o, err
	}
	defer func() { _ = r.Close() }()
	var size int64
	if o.kind, size, err = r.Header(); err != nil {
		return o, err
	}
	if size > maxBytes {
		return o, errTooLarge
	}
	o.data, err = io.ReadAll(io.LimitReader(r, size))
	return o, err
}

// packed reads the object at an offset in a pack. It reads a delta's base first, so only one delta of a chain is in memory at a time.
func (s *store) packed(p pack, offset int64, chain int) (object, error) {
	if chain > maxChain {
		return object{}, errors.New("its chain of deltas has no end")
	}
	header, err := p.scanner.SeekObjectHeader(offset)
	if err != nil {
		return object{}, err
	}
	var base object
	switch header.Type {
	case plumbing.OFSDeltaObject:
		base, err = s.packed(p, header.OffsetReference, chain+1)
	case plumbing.REFDeltaObject:
		base, err = s.find(header.Reference, chain+1)
	default:
		data, err := p.inflate(offset)
		return object{header.Type, data}, err
	}
	if err != nil {
		return object{}, err
	}
	return p.patch(base, offset)
}

func (p pack) patch(base object, offset int64) (object, error) {
	delta, err := p.inflate(offset)
	if err != nil {
		return object{}, err
	}
	_, n := binary.Uvarint(delta) // a delta starts with the size of its base and then the size of its result
	if size, m := binary.Uvarint(delta[max(n, 0):]); n <= 0 || m <= 0 || size > maxBytes {
		return object{}, errTooLarge
	}
	base.data, err = packfile.PatchDelta(base.data, delta)
	return base, err
}

func (p pack) inflate(offset int64) ([]byte, error) {
	header, err := p.scanner.SeekObjectHeader(offset)
	if err != nil {
		return nil, err
	}
	if header.Length > maxBytes {
		return nil, errTooLarge
	}
	var b bytes.Buffer
	_, _, err = p.scanner.NextObject(&b) // NextObject stops at the declared length
	return b.Bytes(), err
}

const config = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"

// Folders are the subfolders that git expects in a .git folder, even if they are empty.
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
