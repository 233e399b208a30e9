// Package limit bounds what one fence may use, so that a greedy trial ends
// before its neighbours notice.
//
// The kernel enforces a limit where we may make cgroups. Otherwise a watcher
// samples the fence, which can overshoot between two looks. A fence that passes
// a limit is closed, with two exceptions: one that wants more CPU is slowed, and
// one that wants more memory loses its largest process.
//
// The watcher also notices when the machine fails the fence, so that the failure
// is not taken for that of the work inside.
package limit

import (
	"cmp"
	"fmt"
)

// Limits are one fence's. Zero means the default.
type Limits struct {
	MemoryBytes int64   `json:"memory_bytes"` // with the folders that live in memory; 4 GiB
	Processes   int     `json:"processes"`    // threads count too; 1024
	CPUs        float64 `json:"cpus"`         // 2
	DiskBytes   int64   `json:"disk_bytes"`   // all that the writable folders hold; 4 GiB
	OutputBytes int64   `json:"output_bytes"` // over all of a Guard's writers; 256 MiB
}

// WithDefaults returns l with its zeros filled in.
func (l Limits) WithDefaults() Limits {
	return Limits{
		MemoryBytes: cmp.Or(l.MemoryBytes, 4<<30),
		Processes:   cmp.Or(l.Processes, 1024),
		CPUs:        cmp.Or(l.CPUs, 2),
		DiskBytes:   cmp.Or(l.DiskBytes, 4<<30),
		OutputBytes: cmp.Or(l.OutputBytes, 256<<20),
	}
}

// Check refuses limits that nothing could run under, or that the kernel would not take.
func (l Limits) Check() error {
	l = l.WithDefaults()
	switch {
	case l.MemoryBytes < 16<<20:
		return fmt.Errorf("a memory limit of %d bytes is too small to start a program; give at least 16 MiB", l.MemoryBytes)
	case l.Processes < 1 || l.Processes > 1e6:
		return fmt.Errorf("the limit on processes is %d; give 1 to 1000000", l.Processes)
	case !(l.CPUs >= 0.01 && l.CPUs <= 1e4): // also NaN
		return fmt.Errorf("the limit on CPUs is %v; give 0.01 to 10000", l.CPUs)
	case l.DiskBytes < 0 || l.OutputBytes < 0:
		return fmt.Errorf("the limits on disk and output are %d and %d bytes; give positive sizes", l.DiskBytes, l.OutputBytes)
	}
	return nil
}
