package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxWatches bounds the folders that one watcher follows, since all of a user's programs share the kernel's limit.
const maxWatches = 8192

// changes are the events of every way to change a file. A write through a memory mapping shows only when the file is closed.
const changes = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE

// A notifier is an inotify instance, which spares a Recorder the scan of the folders in which nothing has happened. With hard links it
// cannot tell which those are: a write is reported only to the folder through which it was made.
type notifier struct {
	fd       int              // -1 if the kernel has refused one
	watchers map[int]*watcher // by watch descriptor
	buffer   []byte
}

func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		fd = -1
	}
	return &notifier{fd: fd, watchers: map[int]*watcher{}, buffer: make([]byte, 16<<10)}
}

func (n *notifier) close() {
	if n.fd >= 0 {
		go unix.Close(n.fd) // The kernel takes some milliseconds over this.
		n.fd = -1
	}
}

// A watcher collects one place's events between two scans.
type watcher struct {
	*notifier
	blind      bool         // some folder has no watch
	overflowed bool         // some events were lost
	active     map[int]bool // the watch descriptors that had an event
	// written has the names of the files that were open for writing, by their folder's watch descriptor.
	written map[int]map[string]bool
}

func (n *notifier) newWatcher() *watcher {
	return &watcher{notifier: n, blind: n.fd < 0, active: map[int]bool{}, written: map[int]map[string]bool{}}
}

// add watches an open folder, and returns its watch descriptor.
func (w *watcher) add(dir int) (watch int) {
	if w.blind {
		return 0
	}
	watch, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(dir), changes)
	if err != nil || len(w.watchers) >= maxWatches && w.watchers[watch] == nil {
		w.blind = true
		return 0
	}
	w.watchers[watch] = w
	return watch
}

// addInFence is like add, for the folder at a path in the fence whose root is given.
func (w *watcher) addInFence(root *os.File, path string) (watch int) {
	if w.blind {
		return 0
	}
	dir, err := openInFence(root, path)
	if err != nil {
		w.blind = true
		return 0
	}
	defer dir.Close()
	return w.add(int(dir.Fd()))
}

// sawAll reports whether the watcher has had every event since the last scan.
func (w *watcher) sawAll() bool { return !w.blind && !w.overflowed }

// isQuiet reports whether nothing can have changed since the last scan.
func (w *watcher) isQuiet() bool { return w.sawAll() && len(w.active) == 0 }

// markQuiet sets the field quiet of a folder from the last scan and of those below it, and returns it.
func (w *watcher) markQuiet(n *node) bool {
	n.quiet = !w.active[n.watch] && !w.active[n.mergedWatch]
	for _, child := range n.children {
		if child.is(unix.S_IFDIR) && !w.markQuiet(child) {
			n.quiet = false
		}
	}
	return n.quiet
}

// reset forgets the events so far. Call it after a whole scan.
func (w *watcher) reset() {
	w.overflowed = false
	clear(w.active)
	clear(w.written)
}

// collect hands the events that are waiting to their watchers.
func (n *notifier) collect() error {
	for n.fd >= 0 {
		size, err := unix.Read(n.fd, n.buffer)
		if errors.Is(err, unix.EAGAIN) {
			break
		}
		if err != nil {
			return err
		}
		for events := n.buffer[:size]; len(events) > 0; {
			// These are the fields of a struct inotify_event.
			watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			n.deliver(int(watch), mask, bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
			events = events[end:]
		}
	}
	return nil
}

func (n *notifier) deliver(watch int, mask uint32, name []byte) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		for _, w := range n.watchers {
			w.overflowed = true
		}
	}
	w := n.watchers[watch]
	if w == nil {
		return
	}
	w.active[watch] = true
	switch {
	case mask&unix.IN_IGNORED != 0: // The folder is gone.
		delete(n.watchers, watch)
	case mask&unix.IN_CLOSE_WRITE != 0:
		if w.written[watch] == nil {
			w.written[watch] = map[string]bool{}
		}
		w.written[watch][string(name)] = true
	}
}
