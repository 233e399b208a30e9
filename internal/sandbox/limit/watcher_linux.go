package limit

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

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

	since      time.Time // when the window for CPU began
	ticks      int64     // the CPU time used before it
	starvation starvation

	kills int64           // of processes, at the limit on memory
	dying map[string]bool // those that the last look chose

	diskUse     int64 // at the last look
	shortOfDisk bool  // the disk has had less room than the limit allows
	foundFull   bool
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
	return &watcher{limits: l, tree: t, disk: d, since: time.Now(), starvation: starvation{lastLook: awake.Now()}}, nil
}

// groupLimits are those for the cgroups. The kernel counts the files of a workspace on a tmpfs as memory, though they are
// the fence's disk. So the cgroup has room for both, and the watcher holds the fence to each.
func (w *watcher) groupLimits() Limits {
	l := w.limits
	if w.disk.inMemory {
		l.MemoryBytes += min(l.DiskBytes, math.MaxInt64-l.MemoryBytes)
	}
	return l
}

func (w *watcher) watchesMemory() bool { return !w.groups.has(memory) || w.disk.inMemory }

func (w *watcher) look() sample {
	c := w.tree.census()
	open := w.tree.unlinked(c.processes)
	s := sample{processes: c.threads, cpus: w.cpus(c.ticks), starved: w.starvation.add(awake.Now(), c, w.limits.CPUs)}
	w.groups.correct(&s, w.groupLimits())
	if w.watchesMemory() {
		s.memory, s.outOfMemory = w.holdMemory(c, open)
		s.oomKills += w.kills
	}
	s.disk = w.measureDisk(entriesPerLook, open)
	return s
}

// lastLook judges what an ended fence has left, however short its life was.
func (w *watcher) lastLook() sample {
	w.disk.rewind()
	s := sample{disk: w.measureDisk(entriesAtLast, unlinked{})}
	w.groups.correct(&s, w.groupLimits())
	if w.watchesMemory() {
		s.memory = 0 // the cgroup's figure would include the workspace
		s.oomKills += w.kills
	}
	return s
}

func (w *watcher) measureDisk(entries int, open unlinked) int64 {
	use, most := w.disk.measure(entries, open)
	if use <= w.limits.DiskBytes && most > w.limits.DiskBytes {
		use = w.disk.audit(w.limits.DiskBytes, w.tree.allUnlinked())
	}
	w.diskUse = use
	return use
}

// lookAtRoom sees whether the disk can still give the fence what its limit allows.
func (w *watcher) lookAtRoom() (s sample) {
	room, dir := w.disk.room()
	if room < w.limits.DiskBytes-w.diskUse {
		s.shortDisk, w.shortOfDisk = dir, true
	}
	if room < leastFreeBytes && !w.foundFull {
		w.foundFull = true
		// If the fence filled the disk by passing its limit, that is its own doing.
		s.fullDisk, s.disk = dir, w.disk.audit(w.limits.DiskBytes, w.tree.allUnlinked())
	}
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

// resident is cheap, but counts a shared page once for each process. Pages of files on disk can be dropped, so they are free.
func resident(status string) int64 {
	return sum(status, "RssAnon:", "RssShmem:", "VmSwap:", "VmPTE:") << 10
}

// proportional counts a shared page once, at the price of a walk over the page tables.
func proportional(process string) int64 {
	status, rollup := read(process, "status"), read(process, "smaps_rollup")
	if rollup == "" {
		return resident(status)
	}
	return (sum(rollup, "Pss_Anon:", "Pss_Shmem:", "SwapPss:") + sum(status, "VmPTE:")) << 10
}

// holdMemory does what a cgroup would: while the fence uses too much, it kills the largest process. It returns the use
// before that, and whether even killing them all would not help.
func (w *watcher) holdMemory(c census, open unlinked) (use int64, hopeless bool) {
	files := w.tree.inMemory()
	if use = files + open.memory + c.resident; use <= w.limits.MemoryBytes {
		return use, false
	}
	use = files + open.memory
	sizes := map[string]int64{}
	for _, process := range c.processes {
		own := proportional(process)
		use += own
		sizes[process] = own + open.memoryOf[process]
	}
	if files > w.limits.MemoryBytes {
		return use, true
	}
	largestFirst := slices.SortedFunc(slices.Values(c.processes), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	excess, dying := use-w.limits.MemoryBytes, map[string]bool{}
	for _, process := range largestFirst {
		if excess <= 0 {
			break
		}
		excess -= sizes[process]
		dying[process] = true
		if w.dying[process] { // on a busy machine, it can take several looks to die
			continue
		}
		if err := kill(process); err == nil {
			w.kills++
		} else if errors.Is(err, unix.EPERM) {
			return use, true
		}
	}
	w.dying = dying
	return use, false
}

// kill goes by a folder of the fence's /proc, since the id in its name means another process on the host.
func kill(dir string) error {
	process, _, _ := strings.Cut(dir, "/task/")
	fd, err := unix.Open(process, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
}

// inMemory returns what the fence's own tmpfs mounts hold.
func (t *tree) inMemory() (total int64) {
	for _, path := range t.tmpfs {
		var fs unix.Statfs_t
		if unix.Statfs(path, &fs) == nil {
			total += int64((fs.Blocks-fs.Bfree)*uint64(fs.Bsize) + (fs.Files-fs.Ffree)*inodeBytes)
		}
	}
	return total
}
