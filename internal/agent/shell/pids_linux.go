package shell

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// When a recorded command is run again, `sleep 100 & echo $!` must print the recorded process id, since a later command may name it.
// The kernel counts ids up, one for each process or thread in the fence. So the shell uses up ids until a command starts at the
// recorded one, and sees to it that nothing but the command takes any while it runs.

const (
	// pidGap is how many ids are left unused before each command. In another run, what came before may then take that many more.
	pidGap = drainerPIDs + 2
	// maxSkipped bounds the ids that are used up at once, which takes a few microseconds for each.
	maxSkipped = 1 << 18
	// spareThreads is how many threads this process starts ahead of need.
	spareThreads = 8
	// maxProcessors is how many goroutines may run at once, so that those threads are enough.
	maxProcessors = 2
)

// StartNextAt makes pid, the [Ending.PID] of a recorded command, the process id of the next command's bash. If the fence has already
// counted past it, the command starts as any other does.
func (s *Shell) StartNextAt(pid int) { s.nextPID = pid }

// prepareNextPID uses up process ids, so that the next process gets the one that it should.
func (s *Shell) prepareNextPID() {
	startSpareThreads()
	last := lastPID()
	if s.nextPID <= last {
		s.nextPID = last + pidGap + 1
	}
	skipPIDsTo(s.nextPID - 1)
	s.nextPID = 0
}

// startSpareThreads makes Go take now the ids that it would otherwise take in mid-command. It starts a thread whenever it has no
// idle one, and never ends one.
var startSpareThreads = sync.OnceFunc(func() {
	if self, err := os.FindProcess(os.Getpid()); err == nil { // The first use of a Process forks, to test the kernel.
		_ = self.Release()
	}
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxProcessors))
	startThreads(spareThreads)
})

// startThreads leaves this process with at least n idle threads.
func startThreads(n int) {
	var started, ended sync.WaitGroup
	started.Add(n)
	for range n {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
	// Go leaves it to another thread to start some of them. On a busy machine, that may not have had its turn yet.
	const maxWaits = 1000
	for range maxWaits {
		if runningThreads() <= 1 {
			return
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	}
}

// runningThreads counts this process's threads that are not asleep, the calling one included.
func runningThreads() (count int) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		stat, _ := os.ReadFile("/proc/self/task/" + thread.Name() + "/stat")
		if state := stat[bytes.LastIndexByte(stat, ')')+1:]; !bytes.HasPrefix(state, []byte(" S")) {
			count++
		}
	}
	return count
}

// lastPID returns the id that was given out last in this process's namespace, or 0 if the kernel does not say.
func lastPID() int {
	load, _ := os.ReadFile("/proc/loadavg")
	pid, _ := strconv.Atoi(strings.TrimSpace(string(load[bytes.LastIndexByte(load, ' ')+1:])))
	return pid
}

// skipPIDsTo uses up ids until target is the last one given out. It gives up if the count stands still or wraps around.
func skipPIDsTo(target int) {
	last := lastPID()
	if target-last > maxSkipped {
		return
	}
	for last < target {
		for range (target - last + 1) / 2 { // Go only half-way before looking again, since other processes take ids too.
			skipPID()
		}
		before := last
		if last = lastPID(); last <= before {
			return
		}
	}
}

// skipPID uses up one id, with a clone that always fails: the kernel chooses the id, and then cannot write a pidfd to address 0. That
// is far quicker than starting a process. Setting the count directly would need a capability.
func skipPID() {
	const flags = unix.CLONE_PIDFD | unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND
	_, _, _ = unix.RawSyscall6(unix.SYS_CLONE, flags, 0, 0, 0, 0, 0)
}
