package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// A stamp is the part of a file's status that tells whether the file has changed. No program can choose a change time.
type stamp struct {
	inode, links, device uint64 // device is the one that a special file stands for
	mode, uid, gid       uint32
	size                 int64
	modified, changed    unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{st.Ino, uint64(st.Nlink), st.Rdev, st.Mode, st.Uid, st.Gid, st.Size, st.Mtim, st.Ctim} //nolint:unconvert // Nlink is a uint32 on arm64
}

func (s stamp) is(fileType uint32) bool { return s.mode&unix.S_IFMT == fileType }

// isShared reports whether a file has several names. Overlay links its whiteouts to one another, which nobody can see.
func (s stamp) isShared() bool { return s.links > 1 && !s.is(unix.S_IFDIR) && !s.is(unix.S_IFCHR) }

// A node is a file or a folder, as one scan found it.
type node struct {
	name string
	stamp
	accessed  unix.Timespec
	allocated int64 // in bytes
	// recent says that the file had changed so shortly before the scan that its next change could leave the same stamp.
	recent bool
	// original says that the file is as in a fresh fence. Of a folder it says nothing about the content.
	original bool
	// described is the file's entry, without a folder's content, and refusal is why it can have none. Both are nil until it is read.
	described *entry
	refusal   error

	// watch is a folder's watch descriptor. In an upper layer, mergedWatch is that of the folder as the fence sees it: not every kernel
	// reports a write through an overlay to the layer, and only the layer hears of a folder that is copied up.
	watch, mergedWatch int
	quiet              bool    // there has been no event in the folder or below it
	below              int     // how many nodes there are below the folder
	children           []*node // in the order in which the folder lists them
	byName             map[string]*node
	gone               []string // at the start, the names that a restored checkpoint has deleted from the folder
}

// child returns the entry of a folder that has this name, or nil. n may be nil.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.byName[name]
}

func (n *node) each(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.each(visit)
	}
}

// A scanner lists one place, and reads no file. It works from open folders and follows no link.
type scanner struct {
	*place
	ctx     context.Context
	began   unix.Timespec // by the clock that stamps files
	partial bool          // quiet folders are taken from the last scan
	entries int           // how many nodes there are so far
	buffer  []byte
}

// scan lists the place. What has not changed since the last scan keeps what was known of it. If partial is true, scan trusts the watcher
// to know the folders in which something has happened.
func (p *place) scan(ctx context.Context, partial bool) error {
	s := &scanner{place: p, ctx: ctx, partial: partial, buffer: make([]byte, 32<<10)}
	if partial {
		p.watcher.markQuiet(p.last)
	}
	p.visited = 0
	if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &s.began); err != nil {
		return err
	}
	top, err := s.visit(p.fd(), ".", p.last, "", 0)
	if err != nil {
		return err
	}
	p.last = top
	return nil
}

// visit returns the node for an entry of the open folder dir, whose path is dirPath. old is that of the last scan, or nil.
func (s *scanner) visit(dir int, name string, old *node, dirPath string, depth int) (*node, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: dirPath + name, Err: err}
	}
	if depth > maxDepth || len(dirPath)+len(name) > maxPath {
		return nil, errTooDeep
	}
	n := &node{name: name}
	if s.inMemory && st.Dev != s.device { // One of the fence's own mounts. Commands can neither make nor move one.
		n.original = true
		return n, nil
	}
	n.stamp, n.accessed, n.allocated, n.recent = stampOf(&st), st.Atim, st.Blocks*512, s.isRecent(st.Ctim)
	if old != nil && old.stamp == n.stamp {
		n.accessed = old.accessed // Reading a file makes no new checkpoint.
		if !old.recent {
			n.original, n.described, n.refusal = old.original, old.described, old.refusal
		}
	}
	if !n.is(unix.S_IFDIR) {
		return n, nil
	}
	if s.partial && old != nil && old.stamp == n.stamp && old.quiet {
		return old, s.count(old.below)
	}
	before := s.entries
	err := s.list(dir, n, old, dirPath+name+"/", depth+1)
	n.below = s.entries - before
	return n, err
}

// isRecent reports whether a file's change time is so late that the clock may not have moved on since.
func (s *scanner) isRecent(changed unix.Timespec) bool {
	if changed.Nsec == 0 { // The file system may keep only whole seconds, or every second one.
		changed.Sec += 2
	}
	return changed.Nano() >= s.began.Nano()
}

// list adds the children of n, a folder in parent.
func (s *scanner) list(parent int, n, old *node, path string, depth int) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	dir, err := openQuietly(parent, n.name, unix.O_DIRECTORY)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(dir)
	n.watch = s.watcher.add(dir)
	written := s.watcher.written[n.watch]
	if s.merged != nil {
		n.mergedWatch = s.watcher.addInFence(s.merged, path)
		written = s.watcher.written[n.mergedWatch]
	}
	names, err := s.names(dir)
	if err != nil {
		return err
	}
	n.children, n.byName = make([]*node, len(names)), make(map[string]*node, len(names))
	for i, name := range names {
		child, err := s.visit(dir, name, old.child(name), path, depth)
		if err != nil {
			return err
		}
		if s.hidesWrites && child.is(unix.S_IFREG) && (written[name] || child.isShared() || !s.watcher.sawAll()) {
			child.original, child.described, child.refusal = false, nil, nil
		}
		n.children[i], n.byName[name] = child, child
	}
	return nil
}

var errTooMany = fmt.Errorf("there are more than %d files and folders", maxEntries)

func (s *scanner) count(entries int) error {
	s.entries += entries
	if s.entries > maxEntries {
		return errTooMany
	}
	return nil
}

func (s *scanner) names(dir int) (names []string, err error) {
	for {
		size, err := unix.Getdents(dir, s.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || size == 0 {
			return slices.Clip(names), err
		}
		var count int
		_, count, names = unix.ParseDirent(s.buffer[:size], -1, names)
		s.visited += count
		if err := s.count(count); err != nil {
			return nil, err
		}
	}
}

// openQuietly opens an entry of dir for reading, and leaves its access time alone if it may. It follows no link, and waits for no FIFO.
func openQuietly(dir int, name string, flags int) (int, error) {
	flags |= unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err := unix.Openat(dir, name, flags|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) {
		return unix.Openat(dir, name, flags, 0)
	}
	return fd, err
}
