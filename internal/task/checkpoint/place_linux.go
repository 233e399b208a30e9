package checkpoint

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A place is a tree in which a fence's commands can write: a folder of the host's, or one of the fence's own in memory.
type place struct {
	top      *os.File
	target   string // its path inside the fence
	inMemory bool
	merged   *os.File // the fence's root if the place is its upper layer, or else nil
	device   uint64
	// hidesWrites is true on tmpfs, where a write through a memory mapping changes none of a file's times.
	hidesWrites bool
	watcher     *watcher

	start     *node     // the names that a fresh fence has here; nil for a place in memory, which starts empty
	last      *node     // the last scan
	visited   int       // how many names the last scan read, even if it failed
	hasLinks  bool      // last has a file with several names
	linksMade int64     // the fence's count of hard links at the time of last
	nextScan  time.Time // the earliest time for another scan
	changes   *entry    // how last differs from start; nil if that has not been worked out
}

func newPlace(top *os.File, target string) (*place, error) {
	var st unix.Stat_t
	var disk unix.Statfs_t
	p := &place{top: top, target: target}
	err := unix.Fstat(p.fd(), &st)
	if err == nil {
		err = unix.Fstatfs(p.fd(), &disk)
	}
	if err != nil {
		_ = top.Close()
		return nil, err
	}
	p.device, p.hidesWrites = st.Dev, disk.Type == unix.TMPFS_MAGIC
	return p, nil
}

func (p *place) isLayer() bool { return p.merged != nil }

func (p *place) fd() int { return int(p.top.Fd()) }

// openOnHost opens a folder that we have made.
func openOnHost(dir, target string) (*place, error) {
	top, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return newPlace(top, target)
}

// openInMemory opens one of the folders in memory of a fence in which nothing has run.
func openInMemory(root *os.File, target string) (*place, error) {
	top, err := openInFence(root, target)
	if err != nil {
		return nil, err
	}
	p, err := newPlace(top, target)
	if err != nil {
		return nil, err
	}
	if !p.hidesWrites {
		_ = top.Close()
		return nil, fmt.Errorf("another mount covers %s", target)
	}
	p.inMemory = true
	return p, nil
}

// openRoot opens a fence's root folder.
func openRoot(f *sandbox.Fence) (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/root", f.Pid()), unix.O_PATH|unix.O_DIRECTORY, 0)
}

// openInFence opens a folder by its path inside a fence. No link can lead it outside.
func openInFence(root *os.File, path string) (*os.File, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(int(root.Fd()), path, how)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// markStart takes what the place holds now for what a fresh fence has, except at the paths that a checkpoint has restored.
func (p *place) markStart(ctx context.Context, restored []string) error {
	if err := p.scan(ctx, false); err != nil {
		return err
	}
	p.start = p.last
	p.start.each(func(n *node) { n.original = !n.recent })
	for _, path := range restored {
		n := p.start
		n.original = false
		for name := range strings.SplitSeq(path, "/") {
			if n.child(name) == nil {
				n.gone = append(n.gone, name)
				break
			}
			n = n.child(name)
			n.original = false
		}
	}
	p.joinHardLinks()
	return nil
}

// update scans the place again. linksMade is the fence's count of hard links. Even one that is gone by now may have changed a file.
func (p *place) update(ctx context.Context, linksMade int64) error {
	partial := p.last != nil && p.watcher.sawAll() && !p.hasLinks && linksMade == p.linksMade
	p.changes = nil
	if err := p.scan(ctx, partial); err != nil {
		return err
	}
	p.linksMade = linksMade
	p.watcher.reset()
	p.joinHardLinks()
	return nil
}

// joinHardLinks counts all the names of a file as changed if one is, as after its folder was renamed. They are restored together.
func (p *place) joinHardLinks() {
	changed := map[stamp]bool{}
	var shared []*node
	p.last.each(func(n *node) {
		if n.isShared() {
			shared = append(shared, n)
			changed[n.stamp] = changed[n.stamp] || !n.original
		}
	})
	p.hasLinks = len(shared) > 0
	for _, n := range shared {
		n.original = !changed[n.stamp]
	}
}

func (p *place) needsScan() bool { return p.last == nil || !p.watcher.isQuiet() }

// A difference is a node that belongs in a listing: one that has changed, or a folder that leads to one.
type difference struct {
	*node
	below   []*difference
	kept    bool // see [entry.Kept]
	deleted []workspace.Text
}

// compare returns how n differs from start, which may be nil. It returns nil if it does not, unless n is a place's top.
func compare(n, start *node) *difference {
	if n.original && !n.is(unix.S_IFDIR) {
		return nil
	}
	d := &difference{node: n, kept: n.name == "."}
	for _, child := range n.children {
		below := compare(child, start.child(child.name))
		if below != nil {
			d.below = append(d.below, below)
		}
		d.kept = d.kept || below == nil || below.kept
	}
	if start != nil && d.kept && !n.original {
		for _, name := range slices.AppendSeq(slices.Clone(start.gone), maps.Keys(start.byName)) {
			if n.child(name) == nil {
				d.deleted = append(d.deleted, workspace.Text(name))
			}
		}
		slices.Sort(d.deleted)
	}
	if n.original && len(d.below) == 0 && n.name != "." {
		return nil
	}
	return d
}

// unread returns how many bytes of content must be read to describe d.
func (d *difference) unread() (bytes int64) {
	if d.described == nil && d.is(unix.S_IFREG) {
		bytes = min(d.size, d.allocated)
	}
	for _, below := range d.below {
		bytes += below.unread()
	}
	return bytes
}
