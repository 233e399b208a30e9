package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

// A tree is a folder being read. It is listed in full before any file is
// opened, so one that passes a limit is refused without reading its bytes.
type tree struct {
	*cursor
	// An agent's tree may have its modes lifted for reading, and its hard links are kept.
	fromAgent bool
	skipGit   bool // .git folders are listed as empty
	layer     bool
	secrets   secret.Set

	nodes     []*node // each folder before its content
	skipped   []Text  // pipes, sockets and devices, and what else is left out
	whiteouts []Text  // a layer's deletions
	tally     tally
	names     int // read from folders so far, which is ahead of the tally
	inodes    map[Inode]Text
	unlocked  []*node
}

type node struct {
	Change
	fileMode fs.FileMode // as it was found
}

// close puts back the modes that were lifted, even after an interrupt.
func (t *tree) close() {
	t.ctx = context.Background()
	for _, n := range slices.Backward(t.unlocked) {
		_ = t.chmod(n.Path, n.fileMode)
	}
	t.cursor.close()
}

func (t *tree) chmod(name Text, mode fs.FileMode) error {
	return t.do(name, func(folder *os.Root, base string) error { return folder.Chmod(base, mode) })
}

func (t *tree) list(dir Text) error {
	var names []string
	err := t.do(dir, func(folder *os.Root, base string) (err error) {
		names, err = t.readNames(folder, base)
		return err
	})
	if err != nil {
		return err
	}
	prefix := dir + "/"
	if dir == "." {
		prefix = ""
	}
	for _, name := range names {
		if err := t.visit(prefix + Text(name)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) readNames(folder *os.Root, dir string) ([]string, error) {
	f, err := folder.OpenFile(dir, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	var names []string
	for {
		batch, err := f.Readdirnames(1024)
		names = append(names, batch...)
		t.names += len(batch)
		switch {
		case t.names > maxEntries:
			return nil, errTooManyEntries
		case errors.Is(err, io.EOF):
			slices.Sort(names)
			return names, nil
		case err != nil:
			return nil, err
		}
	}
}

func (t *tree) visit(name Text) error {
	var n *node
	var info fs.FileInfo
	err := t.do(name, func(folder *os.Root, base string) (err error) {
		if info, err = folder.Lstat(base); err != nil {
			return err
		}
		n, err = t.describe(name, info, folder)
		return err
	})
	if err != nil {
		return err
	}
	bytes := n.Size
	if t.fromAgent { // the holes in an agent's files are never read
		bytes = min(bytes, dataBytes(info))
	} else if len(name) > maxPath {
		return tooLarge("the path %.60q... is longer than %d bytes", name, maxPath)
	}
	if err := t.tally.add(n.Entry, bytes); err != nil {
		return err
	}
	leftOut := t.leavesOut(n) || t.namesSecret(n.Entry)
	if !leftOut && t.layer && isWhiteout(info) {
		t.whiteouts = append(t.whiteouts, n.Path)
		return nil
	}
	if leftOut || n.Kind == "" {
		t.skipped = append(t.skipped, Text(t.secrets.Masked(string(n.Path))))
		return nil
	}
	t.nodes = append(t.nodes, n)
	if n.Kind == File {
		return t.unlock(n, 0o400)
	}
	if n.Kind != Dir || t.skipGit && n.isRepository() {
		return nil
	}
	if err := t.unlock(n, 0o500); err != nil {
		return err
	}
	return t.list(name)
}

func (t *tree) leavesOut(n *node) bool {
	return len(n.Path) > maxPath || t.layer && reserved(n.Path, n.fileMode.IsDir())
}

// describe leaves Kind empty for what a tree cannot hold.
func (t *tree) describe(name Text, info fs.FileInfo, folder *os.Root) (*node, error) {
	n := &node{Change{Entry: Entry{Path: name}, ModTime: nanos(info.ModTime())}, info.Mode()}
	if t.leavesOut(n) { // and so it is no hard link's first name
		return n, nil
	}
	mode := modeOf(info)
	if t.layer {
		mode |= setIDOf(info)
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		n.Kind, n.Mode = Dir, mode
	case fs.ModeSymlink:
		target, err := folder.Readlink(info.Name())
		if err != nil {
			return nil, err
		}
		n.Kind, n.Target = Link, Text(target)
	case 0:
		if first := t.firstName(n, info); first != n.Path {
			n.Kind, n.Target = HardLink, first
		} else {
			n.Kind, n.Mode, n.Size = File, mode, info.Size()
		}
	}
	return n, nil
}

// firstName returns the path at which n's file was first seen.
func (t *tree) firstName(n *node, info fs.FileInfo) Text {
	id, shared := SharedInode(info)
	if !t.fromAgent || !shared || t.namesSecret(n.Entry) { // a name that is left out is no first name
		return n.Path
	}
	if t.inodes[id] == "" {
		t.inodes[id] = n.Path
	}
	return t.inodes[id]
}

// unlock gives the owner the rights that reading n takes, until close.
func (t *tree) unlock(n *node, rights Mode) error {
	if !t.fromAgent || n.Mode&rights == rights {
		return nil
	}
	t.unlocked = append(t.unlocked, n)
	return t.chmod(n.Path, (n.Mode | rights).fileMode())
}

// read copies the file n to w and records its digest.
func (t *tree) read(n *node, w io.Writer) (err error) {
	n.SHA256, err = readFile(t.cursor, n.Entry, w)
	return err
}

// nanos clamps t to the years 1678 to 2262, which a count of nanoseconds spans.
func nanos(t time.Time) int64 {
	const limit = math.MaxInt64/int64(time.Second) - 1
	return min(max(t.Unix(), -limit), limit)*int64(time.Second) + int64(t.Nanosecond())
}
