package limit

import (
	"fmt"

	"golang.org/x/sys/unix"
)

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
