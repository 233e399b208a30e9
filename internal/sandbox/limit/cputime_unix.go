//go:build unix

package limit

import (
	"syscall"
	"time"
)

// OwnCPUTime returns how long this process has spent on processors, without its children.
func OwnCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for an invalid argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
