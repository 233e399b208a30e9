package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
)

const (
	// manyEntries is the number of files past which a scan takes so long that it is not made after every command.
	manyEntries = 20_000
	// pausePerScan is how many times as long as such a scan took must pass before the next.
	pausePerScan = 20
)

var errBackingOff = errors.New("there are too many files to look at after every command")

// A Recorder takes the checkpoints of one fence. It is safe for concurrent use.
type Recorder struct {
	mu     sync.Mutex
	err    error // why there can be no checkpoint at all
	fence  *sandbox.Fence
	writer *writer

	root     *os.File // the fence's
	workdir  string
	notifier *notifier
	places   []*place // the workspace or the upper layer, and then the folders in memory

	listing string // the name of the listing of the places' changes, or "" if that has not been stored
	last    header
	name    string // the name of last
}

// NewRecorder returns a Recorder that writes to dir, an empty or missing folder. f has been started with c, and nothing has run in it,
// though a checkpoint may have been restored. The caller closes the Recorder.
func NewRecorder(dir string, c *rootfs.Copy, f *sandbox.Fence, secrets secret.Set) *Recorder {
	r := &Recorder{fence: f, workdir: c.Spec.Dir, notifier: newNotifier()}
	r.writer = &writer{store: store(dir), source: store(c.RestoredFrom), secrets: secrets, room: maxStored, stored: map[string]bool{}}
	r.err = r.open(c)
	return r
}

// open opens the fence's places, and notes what they hold at the start.
func (r *Recorder) open(c *rootfs.Copy) (err error) {
	if r.root, err = openRoot(r.fence); err != nil {
		return err
	}
	files, err := openOnHost(c.Dir(), c.Spec.Dir)
	if err != nil {
		return err
	}
	r.places = []*place{files}
	files.watcher = r.notifier.newWatcher()
	if c.Spec.Root != nil {
		files.merged, files.target = r.root, ""
	}
	if err := files.markStart(context.Background(), c.Restored); err != nil {
		return err
	}
	for _, mount := range r.fence.Places() {
		if mount.Source == "" {
			err = r.addMemory(mount)
		} else if files.isLayer() || mount.Target != path.Clean(c.Spec.Dir) {
			err = fmt.Errorf("commands can write to a folder of the host's at %s", mount.Target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) addMemory(mount fence.Place) error {
	p, err := openInMemory(r.root, mount.Target)
	if err != nil {
		return err
	}
	p.watcher = r.notifier.newWatcher()
	r.places = append(r.places, p)
	return nil
}

// Take stores the fence's present state, and returns the name under which [Open] finds it. That is the same name as before if nothing
// has changed. Nothing may write in the fence meanwhile. An error means only that there is no checkpoint of this moment.
func (r *Recorder) Take(ctx context.Context) (name string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.take(ctx)
	// The kernel may report a command's last change only after it has ended, as when it frees a deleted folder late.
	const rescans = 2
	for i := 0; i < rescans && errors.Is(err, errChanged); i++ {
		err = r.take(ctx)
	}
	if err != nil {
		if r.writer.holdsSecret(err.Error()) {
			err = errSecret
		}
		return "", fmt.Errorf("no checkpoint: %w", err)
	}
	return r.name, nil
}

func (r *Recorder) take(ctx context.Context) error {
	if r.err != nil {
		return r.err
	}
	history, err := r.fence.History()
	if err != nil {
		return err
	}
	if err := r.scan(ctx); err != nil {
		return err
	}
	if err := r.checkRestorable(); err != nil {
		return err
	}
	if err := r.storeListing(ctx); err != nil {
		return err
	}
	if err := r.checkStill(); err != nil {
		return err
	}
	h := header{Format: format, Listing: r.listing, History: history}
	if reflect.DeepEqual(h, r.last) {
		return nil
	}
	name, err := r.writer.putJSON(h)
	if err != nil {
		return err
	}
	r.last, r.name = h, name
	return nil
}

// scan brings the places up to date.
func (r *Recorder) scan(ctx context.Context) error {
	if err := r.notifier.collect(); err != nil {
		return err
	}
	for _, p := range r.places {
		began := time.Now()
		if !p.needsScan() {
			continue
		}
		if began.Before(p.nextScan) {
			return errBackingOff
		}
		err := p.update(ctx, r.fence.HardLinks())
		if p.visited > manyEntries {
			p.nextScan = time.Now().Add(pausePerScan * time.Since(began))
		}
		if err != nil {
			return fmt.Errorf("in %s: %w", cmp.Or(p.target, "/"), err)
		}
	}
	return nil
}

// checkRestorable returns an error if a new fence would differ from this one, although it was given the places' files.
func (r *Recorder) checkRestorable() error {
	// A fence that starts makes its working folder, and mends the rights to its root.
	if r.places[0].last.mode&0o700 != 0o700 {
		return errors.New("the top folder is closed to its owner")
	}
	workdir, err := openInFence(r.root, cmp.Or(r.workdir, "/"))
	if err != nil {
		return err
	}
	return workdir.Close()
}

// checkStill returns an error if something has written since the scan, which may then show a state that never existed.
func (r *Recorder) checkStill() error {
	if err := r.notifier.collect(); err != nil {
		return err
	}
	if slices.ContainsFunc(r.places, func(p *place) bool { return len(p.watcher.active) > 0 }) {
		return errChanged
	}
	return nil
}

// storeListing stores the places' changes and their content, unless they are stored already.
func (r *Recorder) storeListing(ctx context.Context) error {
	for _, p := range r.places {
		if p.changes != nil {
			continue
		}
		r.listing = ""
		d := compare(p.last, p.start)
		if d.unread() > maxStored {
			return errFull
		}
		changes, err := (&describer{p, r.writer, ctx, map[stamp]*entry{}}).entryFor(p.top, d, p.target+"/")
		if err != nil {
			return err
		}
		p.changes = changes
	}
	if r.listing != "" {
		return nil
	}
	l := listing{Image: r.places[0].isLayer(), Files: r.places[0].changes, Memory: map[string]*entry{}}
	for _, p := range r.places[1:] {
		l.Memory[p.target] = p.changes
	}
	if err := l.check(); err != nil {
		return err
	}
	name, err := r.writer.putJSON(l)
	if err != nil {
		return err
	}
	r.listing = name
	return nil
}

// Close waits for any call of Take, and lets go of the fence's folders. The checkpoints stay. It is idempotent.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.places {
		_ = p.top.Close()
	}
	_ = r.root.Close()
	r.notifier.close()
	r.places, r.err = nil, fence.ErrClosed
}
