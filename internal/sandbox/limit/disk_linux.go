package limit

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	entriesPerLook = 4096
	entriesAtLast  = 1 << 16

	// A disk with less room than either of these counts as full.
	leastFreeBytes  = 1 << 20
	leastFreeInodes = 16
)

// disk measures the space used in a fence's writable folders. A large tree is walked a part at a time, over several samples.
//
// A walk misses the files in unreadable folders, but those cannot exceed the free space that the file system has lost since the
// last full measurement. Other programs take space too, so that bound only decides when to run the slower [disk.audit].
type disk struct {
	roots    []*os.File
	inMemory bool  // one of the roots is on a tmpfs
	walk     *walk // the measurement of the roots that is under way, or nil
	free     int64 // the disk's free space when the current walk began

	named     int64 // the bytes that the last finished walk found in files that have a name
	hidden    bool  // whether the last finished walk met something that it could not read
	knownUse  int64 // the bytes in use at the last measurement that missed nothing
	knownFree int64 // the disk's free space when knownUse was measured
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

// measure continues the walk of the writable folders for at most n entries. It returns the bytes that it has seen so far, including
// open but deleted files, and an upper bound that allows for what it could not read.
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

// audit returns the fence's disk use from one whole walk, which also enters unreadable folders and stops once it has found more
// than limit. If something still cannot be seen, it returns an upper bound, so that hiding files gains nothing.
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

// atWorst returns the fence's disk use if it is to blame for all the free space lost since the last complete measurement.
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

// room returns the least free space on the disks of the fence's writable folders, and the folder that has it.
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

// rewind abandons the current walk of the writable folders, so that the next measurement starts from the beginning.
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

const (
	descriptorsPerLook = 8192
	descriptorsInAudit = 1 << 20
)

// unlinked totals the bytes, in memory and on disk, of files that a process holds open but that have no name.
type unlinked struct {
	memory, disk int64
	memoryOf     map[string]int64 // the memory field split by process; a shared file counts for only one process
	partial      bool             // some descriptors could not be inspected

	seen map[fileID]bool
}

type fileID struct{ device, inode uint64 }

// unlinked measures the unlinked files that these processes hold open, given their folders in the fence's /proc. It is quick,
// but cannot see into a process that forbids tracing.
func (t *tree) unlinked(processes []string) unlinked {
	return t.searchDescriptors(processes, descriptorsPerLook, func(_ *unlinked, dir string, fds []string) bool {
		return !t.onDisk(dir+"/fdinfo/", fds)
	})
}

// allUnlinked measures open files with no name, like [tree.unlinked]. It is slower, but also sees into processes that forbid
// tracing, such as gpg-agent and the built-in agent.
func (t *tree) allUnlinked() unlinked {
	return t.searchDescriptors(t.onHost(), descriptorsInAudit, t.borrow)
}

// searchDescriptors totals the unlinked files that the processes hold open, inspecting at most left descriptors. For a process that
// forbids tracing, it passes the descriptors' numbers to account, which reports whether it could account for them all.
func (t *tree) searchDescriptors(processes []string, left int, account func(u *unlinked, dir string, fds []string) bool) unlinked {
	u := unlinked{memoryOf: map[string]int64{}, seen: map[fileID]bool{}}
	for _, dir := range processes {
		fds, err := names(dir+"/fd", left)
		for _, fd := range fds {
			var st unix.Stat_t
			if unix.Stat(dir+"/fd/"+fd, &st) == nil {
				t.count(&u, dir, &st)
			}
		}
		if errors.Is(err, fs.ErrPermission) { // The process forbids tracing, or has ended.
			fds, err = names(dir+"/fdinfo", left)
			mayHide := errors.Is(err, fs.ErrPermission) || !account(&u, dir, fds)
			if mayHide && resident(read(dir, "status")) > 0 {
				u.partial = true
			}
		}
		left -= len(fds)
		if left == 0 {
			u.partial = true
			break
		}
	}
	return u
}

func (t *tree) count(u *unlinked, process string, st *unix.Stat_t) {
	id, bytes := fileID{st.Dev, st.Ino}, st.Blocks*512
	if st.Nlink > 0 || u.seen[id] {
		return
	}
	u.seen[id] = true
	if st.Dev == memfdDevice() {
		u.memory += bytes
		u.memoryOf[process] += bytes
	} else if t.tmpfs[st.Dev] == "" {
		u.disk += bytes
	}
}

// borrow adds a process's unlinked files to u by copying its descriptors with pidfd_getfd, which the owner of its user namespace
// may do. dir is its folder in the host's /proc. It reports whether it could inspect them all.
func (t *tree) borrow(u *unlinked, dir string, fds []string) (all bool) {
	if !t.onDisk(dir+"/fdinfo/", fds) {
		return true
	}
	process, err := unix.PidfdOpen(int(number(path.Base(dir))), 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	for _, fd := range fds {
		copied, err := unix.PidfdGetfd(process, int(number(fd)), 0)
		if errors.Is(err, unix.EBADF) { // The process has closed this descriptor since it was listed.
			continue
		}
		if err != nil {
			return false
		}
		var st unix.Stat_t
		if unix.Fstat(copied, &st) == nil {
			t.count(u, dir, &st)
		}
		_ = unix.Close(copied)
	}
	return true
}

// onDisk reports whether any of the descriptors in the fdinfo folder dir may be a file in a writable folder. fdinfo tells a
// descriptor's mount, but not its size.
func (t *tree) onDisk(dir string, infos []string) bool {
	return slices.ContainsFunc(infos, func(fd string) bool {
		info, err := os.ReadFile(dir + fd)
		return errors.Is(err, fs.ErrPermission) || t.disks[sum(string(info), "mnt_id:")]
	})
}

// memfdDevice is the device of every file that memfd_create makes.
var memfdDevice = sync.OnceValue(func() uint64 {
	var st unix.Stat_t
	if fd, err := unix.MemfdCreate("", unix.MFD_CLOEXEC); err == nil {
		_ = unix.Fstat(fd, &st) // If this fails, memfd files count as disk use instead of memory.
		_ = unix.Close(fd)
	}
	return st.Dev
})
