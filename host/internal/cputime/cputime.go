// Package cputime measures the processor time of one goroutine. Unlike the wall clock, it does not run while the
// goroutine waits for a busy machine, or while the process is suspended.
package cputime

import (
	"runtime"
	"time"
)

// longestLap caps the time counted between two calls to Lap. A paused virtual machine can bill the pause to a running thread.
const longestLap = time.Second

// A Stopwatch adds up laps of processor time. The zero value is stopped, at zero. While it runs, it keeps its goroutine
// on one thread, so the goroutine that calls Lap must also call Stop.
type Stopwatch struct {
	running     bool
	last, total time.Duration
}

// Lap returns the total so far, and starts the stopwatch if it is stopped. Call it more than once a second.
func (s *Stopwatch) Lap() time.Duration {
	if !s.running {
		runtime.LockOSThread()
		s.running, s.last = true, threadTime()
		return s.total
	}
	now := threadTime()
	s.total += min(now-s.last, longestLap)
	s.last = now
	return s.total
}

// Stop pauses the stopwatch and keeps its total. It costs nothing if the stopwatch is already stopped.
func (s *Stopwatch) Stop() {
	if s.running {
		s.Lap()
		s.running = false
		runtime.UnlockOSThread()
	}
}
