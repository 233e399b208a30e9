package limit

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	entriesPerLook = 4096
	entriesAtLast  = 1 << 16

	// A disk with less room than either of these counts as full.
	leastFreeBytes  = 1 << 20
	leastFreeInodes = 16
)

// disk measures a fence's writable folders. A large tree is walked a part at a time, over several samples.
type disk struct {
	roots    []*os.File
	inMemory bool  // one of the roots is on a tmpfs
	walk     *walk // nil between walks
	free     int64 // the free space when that walk began

	named     int64 // the bytes that the last finished walk found
	hidden    bool  // whether that walk missed something
	knownUse  int64 // the use at the last measurement that missed nothing
	knownFree int64 // the free space at that measurement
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
	d.knownFree = d.freeSpace()
	return d, nil
}

// measure visits at most n more entries. It returns the use that it has seen so far, and the most that it could be.
func (d *disk) measure(n int, open unlinked) (seen, most int64) {
	if d.walk == nil {
		d.walk = newWalk(d.roots)
		d.free = d.freeSpace()
	}
	w := d.walk
	if w.advance(n) {
		d.walk = nil
		d.named, d.hidden = w.bytes, w.partial
		if !w.partial && !open.partial {
			d.knownUse, d.knownFree = w.bytes+open.disk, d.free
		}
	}
	seen = max(d.named, w.bytes) + open.disk
	if d.hidden || w.partial || open.partial {
		return seen, max(seen, d.atWorst())
	}
	return seen, seen
}

// audit measures everything at once, locked folders included, and stops when it has found more than limit. If something still
// cannot be seen, it returns the most that the use could be, so that hiding files gains nothing.
func (d *disk) audit(limit int64, open unlinked) int64 {
	free := d.freeSpace()
	w := newWalk(d.roots)
	w.unlocks = true
	defer w.abandon()
	for w.bytes <= limit && !w.advance(entriesPerLook) {
	}
	use := w.bytes + open.disk
	if w.partial || open.partial {
		return max(use, d.atWorst())
	}
	d.knownUse, d.knownFree = use, free
	return use
}

// atWorst returns what the use would be if the fence had taken all the space lost since the last complete measurement.
func (d *disk) atWorst() int64 { return d.knownUse + d.knownFree - d.freeSpace() }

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
		if unix.Fstatfs(int(root.Fd()), &fs) != nil || fs.Blocks == 0 { // The file system has no fixed size.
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
