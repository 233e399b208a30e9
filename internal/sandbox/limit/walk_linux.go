package limit

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// openLevels is how many levels of folders a walk keeps open. From deeper ones it comes back up through "..".
	openLevels = 64
	// leastBytes is the least disk use counted for a file, even an empty one, so that the disk limit also bounds the number of files.
	leastBytes = 4096

	ownerMayList = 0o500
)

// walk adds up the sizes of trees that may be changing. It works through descriptors, follows no link and opens only folders.
type walk struct {
	unlocks bool // if set, the walk makes an unreadable folder readable while it is inside

	roots   []*os.File // the trees not yet entered
	stack   []level
	linked  map[fileID]bool // the hard-linked files that have been counted already
	bytes   int64
	partial bool // something could not be read, so bytes may be too low
}

// A level is a folder that a walk is inside.
type level struct {
	dir    *os.File // nil if it was closed to save descriptors while the walk is in a subfolder
	id     fileID
	names  []string // the entries not yet visited
	mode   uint32
	lifted bool // the walk has made the folder readable, and must restore its mode
}

func newWalk(roots []*os.File) *walk { return &walk{roots: roots, linked: map[fileID]bool{}} }

// advance visits at most n entries, and reports whether the walk is over.
func (w *walk) advance(n int) bool {
	for ; n > 0; n-- {
		switch {
		case len(w.stack) > 0:
			w.step(&w.stack[len(w.stack)-1])
		case len(w.roots) > 0:
			w.enter(int(w.roots[0].Fd()))
			w.roots = w.roots[1:]
		default:
			return true
		}
	}
	return false
}

func (w *walk) step(in *level) {
	if len(in.names) == 0 {
		w.leave()
		return
	}
	parent, name := int(in.dir.Fd()), in.names[0]
	in.names = in.names[1:]
	var st unix.Stat_t
	if err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		w.miss(err)
		return
	}
	id := fileID{st.Dev, st.Ino}
	bytes := max(st.Blocks*512, leastBytes)
	switch {
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		w.descend(parent, name)
	case w.linked[id]:
		bytes = leastBytes
	case st.Nlink > 1:
		w.linked[id] = true
	}
	w.bytes += bytes
}

func (w *walk) descend(parent int, name string) {
	handle, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		w.miss(err)
		return
	}
	defer unix.Close(handle)
	w.enter(handle)
}

// enter goes into the folder that a descriptor names.
func (w *walk) enter(handle int) {
	var st unix.Stat_t
	if err := unix.Fstat(handle, &st); err != nil {
		w.miss(err)
		return
	}
	in := level{id: fileID{st.Dev, st.Ino}, mode: st.Mode & 0o7777}
	fd, err := openFolder(handle, ".")
	if errors.Is(err, unix.EACCES) && w.unlocks {
		in.lifted = unix.Chmod(fmt.Sprint("/proc/self/fd/", handle), in.mode|ownerMayList) == nil
		fd, err = openFolder(handle, ".")
	}
	if err != nil {
		w.miss(err)
		return
	}
	in.dir = os.NewFile(uintptr(fd), "folder")
	in.names, _ = in.dir.Readdirnames(-1) // This fails only if the folder has gone.
	if len(w.stack) > openLevels {
		above := &w.stack[len(w.stack)-1]
		_ = above.dir.Close()
		above.dir = nil
	}
	w.stack = append(w.stack, in)
}

func (w *walk) leave() {
	in := w.stack[len(w.stack)-1]
	w.stack = w.stack[:len(w.stack)-1]
	if len(w.stack) > openLevels && !w.stack[len(w.stack)-1].reopen(in.dir) {
		w.stack = w.stack[:openLevels] // A folder has moved, so skip the deep levels. The next walk will count them.
	}
	var st unix.Stat_t
	fd := int(in.dir.Fd())
	if in.lifted && unix.Fstat(fd, &st) == nil && st.Mode&0o7777 == in.mode|ownerMayList {
		_ = unix.Fchmod(fd, in.mode)
	}
	_ = in.dir.Close()
}

// reopen opens the level's folder again as the parent of below. It reports false if that parent is now a different folder.
func (l *level) reopen(below *os.File) bool {
	fd, err := openFolder(int(below.Fd()), "..")
	if err != nil {
		return false
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || l.id != (fileID{st.Dev, st.Ino}) {
		_ = unix.Close(fd)
		return false
	}
	l.dir = os.NewFile(uintptr(fd), "folder")
	return true
}

// abandon closes the folders that are open, and puts their modes back.
func (w *walk) abandon() {
	for len(w.stack) > 0 {
		w.leave()
	}
}

func openFolder(parent int, name string) (int, error) {
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// miss marks the walk as partial after a failure to read an entry, unless the entry has merely gone or been replaced.
func (w *walk) miss(err error) {
	if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
		w.partial = true
	}
}
