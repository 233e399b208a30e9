package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxWatches bounds the folders that one watcher follows, since all of a user's programs share the kernel's limit.
const maxWatches = 8192

// changes are the events of every way to change a file. A write through a memory mapping shows only when the file is closed.
const changes = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE

// A notifier is an inotify instance, which spares a Recorder the scan of a place in which nothing has happened. Its events do not say
// all that has changed: a file can be written through a hard link in a folder that is made and removed between two scans.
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

// A watcher collects one place's events between two scans. A nil watcher takes everything to have changed.
type watcher struct {
	*notifier
	blind      bool // some folder has no watch
	overflowed bool // some events were lost
	active     bool // there was an event
	// written has the names of the files that were open for writing, by their folder's watch descriptor.
	written map[int]map[string]bool
}

func (n *notifier) newWatcher() *watcher {
	return &watcher{notifier: n, blind: n.fd < 0, written: map[int]map[string]bool{}}
}

// add watches an open folder, and returns the names in it that were open for writing since the last scan.
func (w *watcher) add(dir int) (written map[string]bool) {
	if w == nil || w.blind {
		return nil
	}
	watch, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(dir), changes)
	if err != nil || len(w.watchers) >= maxWatches && w.watchers[watch] == nil {
		w.blind = true
		return nil
	}
	w.watchers[watch] = w
	return w.written[watch]
}

// sawAll reports whether the watcher has had every event since the last scan.
func (w *watcher) sawAll() bool { return w != nil && !w.blind && !w.overflowed }

// isQuiet reports whether nothing can have changed since the last scan.
func (w *watcher) isQuiet() bool { return w.sawAll() && !w.active }

// reset forgets the events so far. Call it after a whole scan.
func (w *watcher) reset() {
	if w != nil {
		w.overflowed, w.active = false, false
		clear(w.written)
	}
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
	w.active = true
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
