package limit

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	entriesPerLook = 4096
	entriesAtLast  = 1 << 16
)

// disk measures the writable folders, over as many looks as their size needs.
//
// Where a walk cannot see everything, it assumes the worst: that all the space which the file system has lost since the
// last full view went there. So hiding gains nothing, and a fence that hides nothing never pays for its neighbours.
type disk struct {
	roots []*os.File
	walk  *walk // nil between walks
	free  int64 // when walk began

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
	}
	d.clearFree = d.freeSpace()
	return d, nil
}

// measure visits at most n more entries, and returns the best figure so far.
func (d *disk) measure(n int, open unlinked) int64 {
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
	use := max(d.named, w.bytes) + open.disk
	if d.hidden || w.partial || open.partial {
		return max(use, d.clearUse+d.clearFree-d.freeSpace())
	}
	return use
}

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

// rewind gives up the walk that is under way.
func (d *disk) rewind() {
	if d.walk != nil {
		closeAll(d.walk.stack)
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
