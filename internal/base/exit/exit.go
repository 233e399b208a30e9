//go:build !race

// Package exit ends a helper process whose parent waits for it.
package exit

import "os"

// Success ends this process with the status 0. Unlike [os.Exit], it is also quick under the race detector.
func Success() { os.Exit(0) }
