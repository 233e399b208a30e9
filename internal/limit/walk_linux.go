package limit

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxDepth = 64 // each level holds a descriptor
	// leastBytes is charged for even an empty file, so the limit bounds the number of files too.
	leastBytes = 4096
)

// walk adds up trees that are changing under it. It goes by descriptors, follows no link and opens only folders.
type walk struct {
	roots   []*os.File // those not yet entered
	stack   []*os.File
	linked  map[fileID]bool // the files with several names that have been counted
	bytes   int64
	partial bool // a folder was locked or too deep
}

func newWalk(roots []*os.File) *walk { return &walk{roots: roots, linked: map[fileID]bool{}} }

// advance visits at most n entries, and reports whether the walk is over.
func (w *walk) advance(n int) bool {
	for ; n > 0; n-- {
		switch {
		case len(w.stack) > 0:
			w.step(w.stack[len(w.stack)-1])
		case len(w.roots) > 0:
			w.enter(w.roots[0], ".")
			w.roots = w.roots[1:]
		default:
			return true
		}
	}
	return false
}

func (w *walk) step(dir *os.File) {
	next, _ := dir.Readdirnames(1)
	if len(next) == 0 {
		_ = dir.Close()
		w.stack = w.stack[:len(w.stack)-1]
		return
	}
	var st unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), next[0], &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		w.miss(err)
		return
	}
	bytes, id := max(st.Blocks*512, leastBytes), fileID{st.Dev, st.Ino}
	switch {
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		w.enter(dir, next[0])
	case w.linked[id]:
		bytes = leastBytes
	case st.Nlink > 1:
		w.linked[id] = true
	}
	w.bytes += bytes
}

func (w *walk) enter(parent *os.File, name string) {
	if len(w.stack) == maxDepth {
		w.partial = true
		return
	}
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		w.miss(err)
		return
	}
	w.stack = append(w.stack, os.NewFile(uintptr(fd), name))
}

// miss notes an entry that could not be read, unless it has merely gone.
func (w *walk) miss(err error) { w.partial = w.partial || !errors.Is(err, unix.ENOENT) }
