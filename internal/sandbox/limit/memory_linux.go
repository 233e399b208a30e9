package limit

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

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
