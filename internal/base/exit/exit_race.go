//go:build race

package exit

import (
	"os"
	"runtime"
	"syscall"
)

// Success ends this process with the status 0, or with the race detector's own status if that has reported a race.
//
// In [os.Exit] the detector first sleeps for a second, which every trial of a test would wait for. GORACE can turn that off, but
// helper processes do not inherit our environment.
func Success() {
	if runtime.RaceErrors() > 0 {
		os.Exit(0) // The detector replaces the status.
	}
	syscall.Exit(0)
}
