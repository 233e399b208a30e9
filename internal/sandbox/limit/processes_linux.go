package limit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	largeProcess = 16 << 20
	inodeBytes   = 1 << 10 // about what the kernel keeps for a file in memory
)

// tree is a fence's processes, seen through its own /proc, which lists them all and no others.
//
// Its folders are opened before a command runs: in an image, one could lock the way to them.
type tree struct {
	handles []*os.File
	first   string            // the first process's folder, by way of a handle: its pid may be used again
	proc    string            // likewise, the fence's /proc
	tmpfs   map[uint64]string // likewise, the writable folders in memory, by device
	disks   map[int64]bool    // the ids of the other mounts on which it can make a file
}

func openTree(pid int) (t *tree, err error) {
	t = &tree{}
	if t.first, err = t.hold(fmt.Sprint("/proc/", pid)); err != nil {
		return nil, err
	}
	if t.proc, err = t.hold(t.first + "/root/proc"); err == nil {
		err = t.checkProc()
	}
	if err != nil {
		t.close()
		return nil, fmt.Errorf("its processes are out of sight: %w; run `cavesson doctor`", err)
	}
	t.sortMounts()
	return t, nil
}

// hold returns a path that names the folder until close.
func (t *tree) hold(dir string) (string, error) {
	handle, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return "", err
	}
	t.handles = append(t.handles, handle)
	return fmt.Sprint("/proc/self/fd/", handle.Fd()), nil
}

// checkProc makes sure that we would never count or alter the host's processes.
func (t *tree) checkProc() error {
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

func (t *tree) sortMounts() {
	t.tmpfs, t.disks = map[uint64]string{}, map[int64]bool{}
	for _, m := range parseMounts(read(t.first, "mountinfo")) {
		var st unix.Stat_t
		switch path := t.first + "/root" + m.point; {
		case !slices.Contains(m.options, "rw") || m.kind == "proc" || m.kind == "devpts":
		case m.kind != "tmpfs" || m.root != "/": // a part of a tmpfs is the host's: a workspace under its /tmp, say
			t.disks[m.id] = true
		case unix.Lstat(path, &st) == nil && isTmpfs(path):
			t.tmpfs[st.Dev], _ = t.hold(path) // it was there a moment ago, and only the fence's end removes it
		}
	}
}

// isTmpfs is false for a tmpfs that another mount covers.
func isTmpfs(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}

func (t *tree) close() { closeAll(t.handles) }

// census is the sum over a fence's processes. Only ticks includes the first, which has reaped the ended ones.
type census struct {
	processes                []string // their folders
	threads, ticks, resident int64
	runnable                 bool // some thread is running, or waiting for a processor
}

func (t *tree) census() (c census) {
	proc := t.proc + "/"
	entries, _ := names(proc, -1) // it goes when the fence does
	for _, name := range entries {
		if number(name) == 0 {
			continue
		}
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

// isRunnable looks at every thread of a process, given the status of one.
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
	if err != nil { // the fence has ended
		return nil
	}
	entries, _ := names("/proc", -1)
	for _, name := range entries {
		if number(name) == 0 {
			continue
		}
		dir, _ := livingThread("/proc/" + name)
		if its, err := os.Stat(dir + "/ns/pid"); err == nil && os.SameFile(fences, its) {
			processes = append(processes, dir)
		}
	}
	return processes
}

func (t *tree) programs() (programs []string) {
	entries, _ := names(t.proc, -1)
	for _, name := range entries {
		if number(name) <= 1 {
			continue
		}
		if dir, status := livingThread(t.proc + "/" + name); strings.Contains(status, "\nRssAnon:") {
			programs = append(programs, strings.TrimSuffix(read(dir, "comm"), "\n"))
		}
	}
	return programs
}

// livingThread looks past a main thread that has exited, and so shows neither memory nor files.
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
