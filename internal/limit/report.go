package limit

import "fmt"

// Mode says how a limit was held.
type Mode string

// The modes.
const (
	Enforced Mode = "enforced" // the fence could not go past it
	Watched  Mode = "watched"  // the fence was sampled
)

// Use is what became of one limit.
type Use[T int64 | float64] struct {
	Limit T    `json:"limit"`
	Mode  Mode `json:"mode"`
	Peak  T    `json:"peak,omitempty"` // 0 if unknown, as for a fence that ended before the first look
}

func (u *Use[T]) saw(n T) (passed bool) {
	u.Peak = max(u.Peak, n)
	return n > u.Limit
}

// Report says how a fence was held. Sizes are in bytes.
type Report struct {
	Memory    Use[int64]   `json:"memory"`
	Processes Use[int64]   `json:"processes"`
	CPU       Use[float64] `json:"cpu"`
	Disk      Use[int64]   `json:"disk"`
	Output    Use[int64]   `json:"output"`
	// Exceeded names the first limit that was passed, if any. A command may have ended by itself before the fence was
	// closed for it, so this can be set although Run returned no error.
	Exceeded string `json:"exceeded,omitempty"`
}

func newReport(l Limits) Report {
	return Report{
		Memory:    Use[int64]{Limit: l.MemoryBytes, Mode: Watched},
		Processes: Use[int64]{Limit: int64(l.Processes), Mode: Watched},
		CPU:       Use[float64]{Limit: l.CPUs, Mode: Watched},
		Disk:      Use[int64]{Limit: l.DiskBytes, Mode: Watched},
		Output:    Use[int64]{Limit: l.OutputBytes, Mode: Enforced},
	}
}

// sample is one look at a fence. Zero stands for unknown.
type sample struct {
	memory, processes, disk, output int64
	cpus                            float64
	// The kernel has refused something, so the figure itself stays within its limit.
	outOfMemory, outOfProcesses bool
}

func (r *Report) add(s sample) {
	r.CPU.saw(s.cpus)
	if r.Memory.saw(s.memory) || s.outOfMemory {
		r.exceed(size(r.Memory.Limit)+" of memory", "memory")
	}
	if r.Processes.saw(s.processes) || s.outOfProcesses {
		r.exceed(fmt.Sprint(r.Processes.Limit, " processes and threads"), "processes")
	}
	if r.Disk.saw(s.disk) {
		r.exceed(size(r.Disk.Limit)+" of disk", "disk")
	}
	if r.Output.saw(s.output) {
		r.exceed(size(r.Output.Limit)+" of output", "output")
	}
}

func (r *Report) exceed(limit, flag string) {
	if r.Exceeded == "" {
		r.Exceeded = fmt.Sprintf("the fence passed its limit of %s; --max-%s raises it", limit, flag)
	}
}

func size(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if one := int64(1) << (30 - 10*i); n >= one {
			return fmt.Sprintf("%.4g %s", float64(n)/float64(one), unit)
		}
	}
	return fmt.Sprint(n, " bytes")
}
