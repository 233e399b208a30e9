package limit

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

// longestCredit caps how much extra processor time from earlier samples may offset a later wait. The credit smooths out
// sampling noise.
const longestCredit = time.Second

// sessionPause is the time between two samples of WatchSession.
const sessionPause = 250 * time.Millisecond

// starvation estimates how long a fence has waited for processors that other programs held.
//
// While anything in the fence is ready to run, the fence is owed one processor, or its limit if that is less. What it
// does not get counts. A fence that sleeps is owed nothing, and one that loads the machine itself gets what it is owed.
type starvation struct {
	lastLook time.Time
	ticks    int64         // the processor time that had been used at lastLook
	credit   time.Duration // the processor time that it has had beyond what it was owed
	total    time.Duration
}

// add accounts for one sample of the fence, and returns the total starvation so far.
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

// WatchSession estimates the starvation of the processes in one session, until ctx ends. It needs no Guard, so a program
// inside a fence can use it for its commands. The function returns the total so far.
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

// sessionCensus returns a census of one session's processes, with only the fields that starvation needs.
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
