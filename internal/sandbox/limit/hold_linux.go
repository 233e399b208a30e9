package limit

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// The pause between two looks grows with the cost of a look, so that watching takes a twentieth of a CPU or so.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = time.Second
	pausePerCost  = 20
	// A disk that the fence could fill within its limit is asked this often for its room, which costs one system call.
	roomPause = 10 * time.Millisecond
)

// Hold applies l to a fence in which nothing has run yet. The dirs are the host's folders that it can write to.
// After an error the caller must close the fence.
func Hold(f *fence.Fence, l Limits, dirs ...string) (*Guard, error) {
	return hold(f, l, ownParents(), dirs)
}

func hold(f *fence.Fence, l Limits, parents []parent, dirs []string) (*Guard, error) {
	if err := l.Check(); err != nil {
		return nil, err
	}
	l = l.WithDefaults()
	w, err := newWatcher(f.Pid(), l, dirs)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the fence: %w", err)
	}
	w.groups = makeGroups(parents, w.groupLimits())
	if !w.groups.join(f) {
		w.groups = w.groups.admit(f.Pid())
	}
	g := &Guard{fence: f, report: newReport(l), programs: w.tree.programs}
	g.report.CPU.Mode = w.groups.mode(cpu)
	if !w.watchesMemory() {
		g.report.Memory.Mode = Enforced
	}
	if w.groups.has(pids) || capProcesses(f.Pid(), l.Processes) {
		g.report.Processes.Mode = Enforced
	}
	if !w.groups.has(cpu) {
		yieldCPU(f.Pid())
	}
	dieFirst(w.tree.first)
	g.report.add(w.lookAtRoom())

	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		g.watch(w, quit)
	}()
	g.stop = sync.OnceFunc(func() { close(quit); <-done })
	return g, nil
}

func (g *Guard) watch(w *watcher, quit <-chan struct{}) {
	defer w.close()
	nextLook := time.NewTimer(shortestPause)
	defer nextLook.Stop()
	for {
		var nextRoom <-chan time.Time
		if w.shortOfDisk {
			nextRoom = time.After(roomPause)
		}
		select {
		case <-quit:
			g.finish(w)
			return
		case <-nextRoom:
			g.record(w.lookAtRoom())
		case <-nextLook.C:
			started := time.Now()
			g.record(w.look())
			g.record(w.lookAtRoom())
			nextLook.Reset(min(max(pausePerCost*time.Since(started), shortestPause), longestPause))
		}
	}
}

// finish closes the fence and takes the last look.
func (g *Guard) finish(w *watcher) {
	if !w.groups.has(pids) { // nothing else would remember a burst of processes
		g.record(sample{processes: w.tree.census().threads})
	}
	if g.Report().Exceeded == "" { // while the deleted files that are open still take their room
		g.record(w.lookAtRoom())
	}
	_ = g.fence.Close() // it never fails
	s := w.lastLook()
	s.outOfMemory = s.oomKills > 0 && (g.lostMain.Load() || g.fence.Killed())
	g.record(s)
}

// What is set here on the first process, commands inherit. Its main thread, whose id is the pid, forks them all.

const (
	// headroom lets the watcher see a fence past its limit, and the first process start threads until then.
	headroom = 32
	niceness = 5
)

// capProcesses reports whether it could set RLIMIT_NPROC.
func capProcesses(pid, n int) bool {
	var old unix.Rlimit
	if !countsPerNamespace() || unix.Prlimit(pid, unix.RLIMIT_NPROC, nil, &old) != nil {
		return false
	}
	most := min(uint64(n+headroom), old.Max)
	return unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}, nil) == nil
}

// countsPerNamespace is true from Linux 5.14. Before, RLIMIT_NPROC counted all of a user's processes, in every fence.
func countsPerNamespace() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // an empty release counts as old
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 14
}

// yieldCPU is a courtesy, and fails if the priority is lower already.
func yieldCPU(pid int) { _ = unix.Setpriority(unix.PRIO_PROCESS, pid, niceness) }

// dieFirst offers the process in a folder of /proc to the kernel, should the whole machine run out of memory. The first
// process does so itself where it may. Commands inherit that but can undo it, so the watcher repeats it for large ones.
func dieFirst(dir string) { _ = write(dir, "oom_score_adj", 1000) }
