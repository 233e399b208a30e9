//go:build !unix

package limit

import "time"

var started = time.Now()

// OwnCPUTime returns the time since this process started, because this system does not report its CPU time.
func OwnCPUTime() time.Duration { return time.Since(started) }
