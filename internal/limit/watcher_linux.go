package limit

import "time"

const (
	ticksPerSecond = 100 // of the times in /proc, on every architecture that the fence runs on
	cpuWindow      = time.Second
)

// watcher samples one fence. Only one goroutine may use it.
type watcher struct {
	limits Limits
	tree   *tree
	disk   *disk
	groups groups

	since time.Time // when the window for CPU began
	ticks int64     // the CPU time used before it
}

func newWatcher(pid int, l Limits, dirs []string) (*watcher, error) {
	d, err := openDisk(dirs)
	if err != nil {
		return nil, err
	}
	t, err := openTree(pid)
	if err != nil {
		d.close()
		return nil, err
	}
	return &watcher{limits: l, tree: t, disk: d, since: time.Now()}, nil
}

func (w *watcher) look() sample {
	c := w.tree.census()
	open := w.tree.unlinked(c.processes)
	s := sample{processes: c.threads, cpus: w.cpus(c.ticks), disk: w.disk.measure(entriesPerLook, open)}
	if !w.groups.has(memory) {
		files := w.tree.inMemory() + open.memory
		if s.memory = files + c.resident; s.memory > w.limits.MemoryBytes {
			s.memory = files + proportional(c.processes)
		}
	}
	w.groups.correct(&s, w.limits)
	return s
}

// lastLook judges what an ended fence has left, however short its life was.
func (w *watcher) lastLook() sample {
	w.disk.rewind()
	s := sample{disk: w.disk.measure(entriesAtLast, unlinked{})}
	w.groups.correct(&s, w.limits)
	return s
}

// cpus returns the mean use over a window that has just ended, or 0.
func (w *watcher) cpus(ticks int64) float64 {
	elapsed := time.Since(w.since)
	if elapsed < cpuWindow {
		return 0
	}
	used := float64(ticks-w.ticks) / ticksPerSecond
	w.since, w.ticks = time.Now(), ticks
	return float64(int(100*used/elapsed.Seconds())) / 100
}

func (w *watcher) close() {
	w.tree.close()
	w.disk.close()
	w.groups.remove()
}
