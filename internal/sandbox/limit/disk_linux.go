package limit

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	entriesPerLook = 4096
	entriesAtLast  = 1 << 16

	// A disk with less room than this is full.
	leastFreeBytes  = 1 << 20
	leastFreeInodes = 16
)

// disk measures the writable folders, over as many looks as their size needs.
//
// A look is cheap, and misses what is locked away. Whatever it misses cannot be more than the space that the file system
// has lost since the last full view. Other programs take space too, so that figure only says when to pay for an audit.
type disk struct {
	roots    []*os.File
	inMemory bool  // some root is on a tmpfs
	walk     *walk // nil between walks
	free     int64 // when walk began

	named     int64 // what the last finished walk found
	hidden    bool  // whether it missed something
	clearUse  int64 // the use at the last full view
	clearFree int64 // the free space then
}

func openDisk(dirs []string) (*disk, error) {
	d := &disk{}
	for _, dir := range dirs {
		root, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			d.close()
			return nil, err
		}
		d.roots = append(d.roots, root)
		d.inMemory = d.inMemory || isTmpfs(dir)
	}
	d.clearFree = d.freeSpace()
	return d, nil
}

// measure visits at most n more entries. It returns the use that it has seen so far, and the most that it could be.
func (d *disk) measure(n int, open unlinked) (seen, most int64) {
	if d.walk == nil {
		d.walk, d.free = newWalk(d.roots), d.freeSpace()
	}
	w := d.walk
	if w.advance(n) {
		d.walk, d.named, d.hidden = nil, w.bytes, w.partial
		if !w.partial && !open.partial {
			d.clearUse, d.clearFree = w.bytes+open.disk, d.free
		}
	}
	seen = max(d.named, w.bytes) + open.disk
	if d.hidden || w.partial || open.partial {
		return seen, max(seen, d.atWorst())
	}
	return seen, seen
}

// audit measures everything at once, locked folders included, and stops when it has found more than limit. What stays
// out of sight even so is taken at its worst, so that hiding gains nothing.
func (d *disk) audit(limit int64, open unlinked) int64 {
	w, free := newWalk(d.roots), d.freeSpace()
	w.unlocks = true
	defer w.abandon()
	for w.bytes <= limit && !w.advance(entriesPerLook) {
	}
	use := w.bytes + open.disk
	if w.partial || open.partial {
		return max(use, d.atWorst())
	}
	d.clearUse, d.clearFree = use, free
	return use
}

func (d *disk) atWorst() int64 { return d.clearUse + d.clearFree - d.freeSpace() }

func (d *disk) freeSpace() (free int64) {
	seen := map[unix.Fsid]bool{}
	for _, root := range d.roots {
		var fs unix.Statfs_t
		if unix.Fstatfs(int(root.Fd()), &fs) == nil && !seen[fs.Fsid] {
			seen[fs.Fsid] = true
			free += int64(fs.Bfree * uint64(fs.Bsize))
		}
	}
	return free
}

// room returns how much more the fence could write to the folder that has the least room, and which that is.
func (d *disk) room() (bytes int64, dir string) {
	bytes = math.MaxInt64
	for _, root := range d.roots {
		var fs unix.Statfs_t
		if unix.Fstatfs(int(root.Fd()), &fs) != nil || fs.Blocks == 0 { // it has no fixed size
			continue
		}
		free := fs.Bavail * uint64(fs.Bsize)
		if fs.Files > 0 && fs.Ffree < leastFreeInodes {
			free = 0
		}
		if free < uint64(bytes) {
			bytes, dir = int64(free), root.Name()
		}
	}
	return bytes, dir
}

// rewind gives up the walk that is under way.
func (d *disk) rewind() {
	if d.walk != nil {
		d.walk.abandon()
		d.walk = nil
	}
}

func (d *disk) close() {
	d.rewind()
	closeAll(d.roots)
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
