package limit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

const (
	largeProcess = 16 << 20
	inodeBytes   = 1 << 10 // roughly the kernel memory that one file on a tmpfs takes
)

// tree is a fence's processes, seen through the fence's own /proc, which lists them all and no others. Its folders are opened
// before any command runs, because a command in an image could make their paths inaccessible.
type tree struct {
	handles []*os.File
	first   string            // the first process's folder in /proc, as a path through a descriptor, since its pid may be reused
	proc    string            // the fence's /proc, as a path through a descriptor
	tmpfs   map[uint64]string // the fence's writable tmpfs mounts, by device, as paths through descriptors
	disks   map[int64]bool    // the mount ids of the fence's writable mounts that are not its own tmpfs
}

func openTree(pid int) (t *tree, err error) {
	t = &tree{tmpfs: map[uint64]string{}, disks: map[int64]bool{}}
	if t.first, err = t.hold(fmt.Sprint("/proc/", pid)); err != nil {
		return nil, err
	}
	if err := t.openProc(); err != nil {
		t.close()
		return nil, fmt.Errorf("its processes are out of sight: %w; run `cavesson doctor`", err)
	}
	t.sortMounts()
	return t, nil
}

// hold opens a folder, and returns a path that leads to it until close is called.
func (t *tree) hold(dir string) (string, error) {
	handle, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return "", err
	}
	t.handles = append(t.handles, handle)
	return fmt.Sprint("/proc/self/fd/", handle.Fd()), nil
}

// openProc opens the fence's /proc. It refuses the host's, so that we never count or kill the host's processes.
func (t *tree) openProc() (err error) {
	if t.proc, err = t.hold(t.first + "/root/proc"); err != nil {
		return err
	}
	ours, errOurs := os.Stat("/proc/self/ns/pid")
	theirs, errTheirs := os.Stat(t.proc + "/1/ns/pid")
	if err := errors.Join(errOurs, errTheirs); err != nil {
		return err
	}
	if os.SameFile(ours, theirs) {
		return errors.New("its /proc is the host's")
	}
	return nil
}

// sortMounts sorts the fence's writable mounts into t.tmpfs and t.disks.
func (t *tree) sortMounts() {
	for _, m := range parseMounts(read(t.first, "mountinfo")) {
		var st unix.Stat_t
		path := t.first + "/root" + m.point
		switch {
		case !slices.Contains(m.options, "rw") || m.kind == "proc" || m.kind == "devpts":
		case m.kind != "tmpfs" || m.root != "/": // A mounted subfolder of a tmpfs is the host's, so it counts as disk.
			t.disks[m.id] = true
		case unix.Lstat(path, &st) == nil && isTmpfs(path):
			t.tmpfs[st.Dev], _ = t.hold(path) // This fails only if the fence has just ended.
		}
	}
}

// isTmpfs reports whether path lies on a tmpfs. It is false for a tmpfs that another mount covers.
func isTmpfs(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}

func (t *tree) close() { closeAll(t.handles) }

// A census holds totals over a fence's processes at one moment. The first process is left out, except from the CPU time in ticks,
// because it holds the CPU time of the ended processes that it has reaped.
type census struct {
	processes                []string // each process's folder in the fence's /proc
	threads, ticks, resident int64
	runnable                 bool // some thread is running, or waiting for a processor
}

func (t *tree) census() (c census) {
	proc := t.proc + "/"
	for _, name := range processIDs(proc) {
		c.ticks += cpuTicks(read(proc+name, "stat"))
		if name == "1" {
			continue
		}
		dir, status := livingThread(proc + name)
		own := resident(status)
		if own > largeProcess {
			dieFirst(dir)
		}
		c.processes = append(c.processes, dir)
		c.threads += sum(status, "Threads:")
		c.resident += own
		c.runnable = c.runnable || isRunnable(proc+name, status)
	}
	return c
}

// isRunnable reports whether any thread of a process is running or waiting for a processor. status is that of one of its threads.
func isRunnable(process, status string) bool {
	if strings.Contains(status, "\nState:\tR") {
		return true
	}
	if sum(status, "Threads:") < 2 {
		return false
	}
	threads, _ := names(process+"/task", -1)
	return slices.ContainsFunc(threads, func(thread string) bool {
		stat := read(process+"/task/"+thread, "stat")
		return strings.HasPrefix(stat[strings.LastIndexByte(stat, ')')+1:], " R")
	})
}

// onHost returns the folders that the fence's processes have in the host's /proc, which are named by the host's ids.
func (t *tree) onHost() (processes []string) {
	fences, err := os.Stat(t.proc + "/1/ns/pid")
	if err != nil { // The fence has ended.
		return nil
	}
	for _, name := range processIDs("/proc") {
		dir, _ := livingThread("/proc/" + name)
		if its, err := os.Stat(dir + "/ns/pid"); err == nil && os.SameFile(fences, its) {
			processes = append(processes, dir)
		}
	}
	return processes
}

// livingThread returns the /proc folder and the status of a living thread of the process. A main thread that has exited shows
// neither memory nor files, although other threads may still be using them.
func livingThread(process string) (dir, status string) {
	if status = read(process, "status"); strings.Contains(status, "\nRssAnon:") {
		return process, status
	}
	if threads, _ := names(process+"/task", 2); len(threads) == 2 {
		dir = process + "/task/" + threads[1]
		return dir, read(dir, "status")
	}
	return process, status
}

// cpuTicks adds a process's user and system time, and those of the children that it has waited for.
func cpuTicks(stat string) (ticks int64) {
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > 14 {
		for _, field := range fields[11:15] {
			ticks += number(field)
		}
	}
	return ticks
}

// longestCredit caps [starvation.credit]: the surplus CPU time from earlier samples that may offset a later wait, to smooth out noise.
const longestCredit = time.Second

// sessionPause is the time between two samples of WatchSession.
const sessionPause = 250 * time.Millisecond

// starvation estimates how long a fence has waited for processors that other programs held. While any of its threads is runnable,
// the fence is expected to get one processor, or its CPU limit if that is less, and any shortfall counts as waiting. So a fence
// that sleeps, or that loads the machine itself, does not count as waiting.
type starvation struct {
	lastLook time.Time
	ticks    int64         // the CPU time that the fence had used at lastLook
	credit   time.Duration // CPU time that the fence got beyond what was expected, which offsets later waits
	total    time.Duration
}

// add accounts for one sample of the fence, and returns how long in total the fence has waited for a processor.
func (s *starvation) add(now time.Time, c census, cpus float64) time.Duration {
	var owed time.Duration
	if c.runnable {
		owed = now.Sub(s.lastLook)
	}
	used := time.Duration(max(c.ticks-s.ticks, 0)) * time.Second / ticksPerSecond
	s.lastLook, s.ticks = now, c.ticks

	s.credit += time.Duration(float64(used)/min(cpus, 1)) - owed
	if s.credit < 0 {
		s.total -= s.credit
	}
	s.credit = min(max(s.credit, 0), longestCredit)
	return s.total
}

// WatchSession estimates, until ctx ends, how long the processes of one Unix session wait for a processor. It needs no Guard, so a
// program inside a fence can use it for its commands. Calling starved returns the total so far.
func WatchSession(ctx context.Context, leader int) (starved func() time.Duration) {
	var total atomic.Int64
	go func() {
		s := starvation{lastLook: awake.Now()}
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(sessionPause):
				total.Store(int64(s.add(awake.Now(), sessionCensus(leader), 1)))
			}
		}
	}()
	return func() time.Duration { return time.Duration(total.Load()) }
}

// sessionCensus returns the CPU time of one Unix session's processes, and whether any is runnable. The other fields stay zero.
func sessionCensus(leader int) (c census) {
	for _, name := range processIDs("/proc") {
		if session, err := unix.Getsid(int(number(name))); err != nil || session != leader {
			continue
		}
		process := "/proc/" + name
		c.ticks += cpuTicks(read(process, "stat"))
		c.runnable = c.runnable || isRunnable(process, read(process, "status"))
	}
	return c
}
