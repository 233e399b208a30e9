package limit

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

// longestCredit is how much processor time that came early may offset a later wait. It evens out the luck of sampling.
const longestCredit = time.Second

// sessionPause is the time between two looks at a session.
const sessionPause = 250 * time.Millisecond

// starvation estimates how long a fence has waited for processors that other programs held.
//
// While anything in the fence is ready to run, the fence is owed one processor, or its limit if that is less. What it
// does not get counts. A fence that sleeps is owed nothing, and one that loads the machine itself gets what it is owed.
type starvation struct {
	lastLook time.Time
	ticks    int64         // the processor time used by then
	credit   time.Duration // what it has had beyond its due
	total    time.Duration
}

// add takes in a look at the fence, and returns the total so far.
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

// sessionCensus fills in only what starvation needs.
func sessionCensus(leader int) (c census) {
	entries, _ := names("/proc", -1)
	for _, name := range entries {
		pid := int(number(name))
		if session, err := unix.Getsid(pid); pid == 0 || err != nil || session != leader {
			continue
		}
		process := "/proc/" + name
		c.ticks += cpuTicks(read(process, "stat"))
		c.runnable = c.runnable || isRunnable(process, read(process, "status"))
	}
	return c
}
