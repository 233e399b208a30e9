package limit

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// The pause between two samples grows with the time that a sample takes, so that watching uses about a twentieth of a CPU.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = time.Second
	pausePerCost  = 20
	// roomPause is how often the free disk space is checked, with one system call, if the fence could fill the disk within its limit.
	roomPause = 10 * time.Millisecond
)

// hold applies the limits l, with their defaults set, to a fence in which nothing has run yet. It takes over the cgroups unless it fails.
func hold(f *fence.Fence, l Limits, made groups, dirs []string) (*Guard, error) {
	w, err := newWatcher(f.Pid(), l, dirs)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the fence: %w", err)
	}
	w.groups = made
	made.configure(w.groupLimits())
	if !w.groups.join(f) {
		w.groups = w.groups.admit(f.Pid())
	}
	g := &Guard{fence: f, report: newReport(l), programs: w.tree.programs, runsOnly: w.tree.runsOnly}
	if w.groups.has(cpu) {
		g.report.CPU.Mode = Enforced
	}
	if !w.watchesMemory() {
		g.report.Memory.Mode = Enforced
	}
	// RLIMIT_NPROC counts each user's processes apart. If the fence has several users, only the watcher knows their sum.
	if w.groups.has(pids) || capProcesses(f.Pid(), l.Processes) && !f.Policy().SeveralUsers {
		g.report.Processes.Mode = Enforced
	}
	if !w.groups.has(cpu) {
		yieldCPU(f.Pid())
	}
	dieFirst(w.tree.first)
	g.report.add(w.lookAtRoom())

	quit := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { g.watch(w, quit) })
	g.stop = sync.OnceFunc(func() {
		close(quit)
		watching.Wait()
	})
	return g, nil
}

// watch samples the fence until quit is closed.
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

// finish closes the fence and takes the last sample.
func (g *Guard) finish(w *watcher) {
	if !w.groups.has(pids) { // Count the processes one last time, since no cgroup has recorded their peak.
		g.record(sample{processes: w.tree.census().threads})
	}
	if g.Report().Exceeded == "" { // Check for a full disk before closing the fence frees its open, deleted files.
		g.record(w.lookAtRoom())
	}
	_ = g.fence.Close() // Closing a fence never fails.
	s := w.lastLook()
	s.outOfMemory = s.oomKills > 0 && (g.mainKilled.Load() || g.fence.Killed())
	g.record(s)
}

// These values are set on the fence's first process. Commands inherit them, because its main thread forks them all.

const (
	// headroom is added to RLIMIT_NPROC, so that the watcher can see a fence pass its limit, and the first process can still
	// start threads until then.
	headroom = 32
	niceness = 5
)

// capProcesses sets RLIMIT_NPROC of the process pid to n plus [headroom], and reports whether it could.
func capProcesses(pid, n int) bool {
	var old unix.Rlimit
	if !countsPerNamespace() || unix.Prlimit(pid, unix.RLIMIT_NPROC, nil, &old) != nil {
		return false
	}
	most := min(uint64(n+headroom), old.Max)
	return unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}, nil) == nil
}

// countsPerNamespace reports whether RLIMIT_NPROC counts per user namespace, as it does from Linux 5.14. Before that it
// counted all of a user's processes, in every fence.
func countsPerNamespace() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // After a failure the release is empty, which counts as old.
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 5 || major == 5 && minor >= 14
}

// yieldCPU lowers a process's priority. That fails harmlessly if the priority is lower already.
func yieldCPU(pid int) { _ = unix.Setpriority(unix.PRIO_PROCESS, pid, niceness) }

// dieFirst makes the process whose /proc folder is dir the kernel's first choice to kill if the whole machine runs out of memory.
// Commands inherit this setting from the fence's first process but can undo it, so each sample repeats it for large processes.
func dieFirst(dir string) { _ = write(dir, "oom_score_adj", 1000) }
