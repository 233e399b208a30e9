//go:build !linux && !darwin && !freebsd && !windows

package cputime

import "time"

var started = time.Now()

// threadTime returns wall-clock time on these systems, in place of the thread's processor time.
func threadTime() time.Duration { return time.Since(started) }
