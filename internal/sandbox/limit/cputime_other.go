//go:build !unix

package limit

import "time"

var started = time.Now()

// OwnCPUTime falls back on the time since this process started.
func OwnCPUTime() time.Duration { return time.Since(started) }
