// Package limit bounds what one fence may use, so that a greedy trial ends before its neighbours notice.
//
// The kernel enforces a limit wherever we may create cgroups. Otherwise a watcher samples the fence, which can overshoot
// between two samples. A fence that passes a limit is closed, with two exceptions: one that wants more CPU is slowed, and one
// that wants more memory loses its largest process.
//
// The watcher also notices when the machine runs out of disk or memory, so that the work in the fence is not blamed for it.
package limit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Limits are the most that one fence may use. A field that is zero takes its default.
type Limits struct {
	MemoryBytes int64   `json:"memory_bytes"` // includes the folders in memory; default 4 GiB
	Processes   int     `json:"processes"`    // threads count too; default 1024
	CPUs        float64 `json:"cpus"`         // default 2
	DiskBytes   int64   `json:"disk_bytes"`   // the total in the writable folders; default 4 GiB
	OutputBytes int64   `json:"output_bytes"` // the total over a Guard's writers; default 256 MiB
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
	case !(l.CPUs >= 0.01 && l.CPUs <= 1e4): // Written this way, the test also refuses NaN.
		return fmt.Errorf("the limit on CPUs is %v; give 0.01 to 10000", l.CPUs)
	case l.DiskBytes < 0 || l.OutputBytes < 0:
		return fmt.Errorf("the limits on disk and output are %d and %d bytes; give positive sizes", l.DiskBytes, l.OutputBytes)
	}
	return nil
}

// A Guard applies limits to one fence and records its use. It is safe for concurrent use.
type Guard struct {
	fence      *fence.Fence
	output     atomic.Int64
	mainKilled atomic.Bool // set by NoteKilled
	stop       func()      // ends the watcher, closes the fence and removes its cgroups; idempotent

	programs func() []string

	mu     sync.Mutex
	report Report
}

// Close closes the fence if it is still open, takes a last sample, and removes the fence's cgroups. It is idempotent.
func (g *Guard) Close() Report {
	g.stop()
	return g.Report()
}

// Report returns the fence's use so far, and any limit that it has passed.
func (g *Guard) Report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.report
}

// NoteKilled tells the guard that the fence's main command has died of SIGKILL. If any process was killed at the limit on
// memory, the report then names that limit as exceeded.
func (g *Guard) NoteKilled() { g.mainKilled.Store(true) }

// Programs returns the names of the fence's living processes, other than its first one. Call it only before Close.
func (g *Guard) Programs() []string { return g.programs() }

// record adds a sample to the report, and closes the fence if it has passed a limit or the machine has failed.
func (g *Guard) record(s sample) {
	g.mu.Lock()
	g.report.add(s)
	over := g.report.Exceeded != "" || g.report.MachineFault != ""
	g.mu.Unlock()
	if over {
		_ = g.fence.Close()
	}
}

// Writer counts what goes to w, and drops what lies past the limit. Equal writers stay equal, so that two streams can
// still share a pipe, and nil stays nil.
func (g *Guard) Writer(w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	return counter{g, w}
}

type counter struct {
	guard *Guard
	to    io.Writer
}

func (c counter) Write(p []byte) (int, error) {
	total := c.guard.output.Add(int64(len(p)))
	c.guard.record(sample{output: total})
	fits := min(int64(len(p)), c.guard.report.Output.Limit-(total-int64(len(p))))
	if fits > 0 {
		if n, err := c.to.Write(p[:fits]); err != nil {
			return n, err
		}
	}
	return len(p), nil
}

// MostStretch is the largest factor by which a busy machine may lengthen a timeout. Code in a fence can inflate the estimate
// of its starvation, so there must be a bound.
const MostStretch = 10

// WithStretchedTimeout is like [awake.WithTimeoutCause], but extends the timeout by however much starved grows in the
// meantime, to at most [MostStretch] times d.
func WithStretchedTimeout(ctx context.Context, d time.Duration, cause error,
	starved func() time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	began, before := awake.Now(), starved()
	go func() {
		defer cancel(cause)
		for left := d; left > 0 && ctx.Err() == nil; {
			waiting, stop := awake.WithTimeoutCause(ctx, left, nil)
			<-waiting.Done()
			stop()
			elapsed := awake.Since(began)
			if elapsed/MostStretch >= d {
				return
			}
			left = d - (elapsed - (starved() - before))
			if left > 0 {
				// Starvation is updated only at each sample, so a shorter wait would learn nothing new.
				left = max(left, min(d/MostStretch, time.Second))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Mode says whether a limit was enforced or only watched.
type Mode string

// The values of Mode.
const (
	Enforced Mode = "enforced" // the fence could not go past it
	Watched  Mode = "watched"  // the fence was sampled
)

// Use is one limit, how it was applied, and the most that the fence used.
type Use[T int64 | float64] struct {
	Limit T    `json:"limit"`
	Mode  Mode `json:"mode"`
	Peak  T    `json:"peak,omitempty"` // 0 if unknown, as when the fence ended before the first sample
}

// saw records a measurement, and reports whether it is over the limit.
func (u *Use[T]) saw(n T) (passed bool) {
	u.Peak = max(u.Peak, n)
	return n > u.Limit
}

// Report describes a fence's limits and its use of them. Sizes are in bytes.
type Report struct {
	Memory    Use[int64]   `json:"memory"`
	Processes Use[int64]   `json:"processes"`
	CPU       Use[float64] `json:"cpu"`
	Disk      Use[int64]   `json:"disk"`
	Output    Use[int64]   `json:"output"`
	// Exceeded names the first limit that was passed, if any. A command may have ended by itself before the fence was
	// closed for it, so this can be set although Run returned no error.
	Exceeded string `json:"exceeded,omitempty"`
	// OOMKills counts the processes that were killed at the limit on memory. The fence went on without them.
	OOMKills int64 `json:"oom_kills,omitempty"`
	// StarvedMS is how long the fence waited for processors that other programs were using.
	StarvedMS int64 `json:"starved_ms,omitempty"`
	// MachineFault is set if the machine ran out of disk or memory, for which the fence was closed. See Err.
	MachineFault string `json:"machine_fault,omitempty"`

	shortDisk string // a writable folder whose disk had less room than the limit allows
}

// Err returns an error if the machine ran out of disk or memory, in which case the outcome of the work inside means nothing.
func (r Report) Err(output io.Reader) error {
	if r.MachineFault != "" {
		return errors.New(r.MachineFault)
	}
	if r.shortDisk == "" || r.Disk.Peak > r.Disk.Limit || output == nil {
		return nil
	}
	complained, err := mentions(output, "no space left on device")
	if err != nil {
		return err
	}
	if complained {
		return fmt.Errorf("a command said that the disk was full, and the one that holds %s had less room than the limit of %s; "+
			"make room, or set TMPDIR, and run again with --resume; or start a new run with a lower --max-disk", r.shortDisk, size(r.Disk.Limit))
	}
	return nil
}

// mentions reports whether a stream holds a lower-case phrase, in any case.
func mentions(r io.Reader, phrase string) (bool, error) {
	var window bytes.Buffer
	for {
		_, err := io.CopyN(&window, r, 64<<10)
		if bytes.Contains(bytes.ToLower(window.Bytes()), []byte(phrase)) {
			return true, nil
		}
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		window.Next(window.Len() - len(phrase)) // Keep the last bytes, which may be the start of the phrase.
	}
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

// A sample is one measurement of a fence. A field that is zero was not measured.
type sample struct {
	memory, processes, disk, output int64
	cpus                            float64
	// These two are totals since the fence started.
	oomKills int64
	starved  time.Duration

	outOfMemory        bool // the fence passed its limit, and killing a process does not let it go on
	outOfProcesses     bool // the kernel refused a new process, although the count never passed the limit
	machineOutOfMemory bool // a process was killed though the fence was within its limit
	// These name a writable folder whose disk is full, or has less room than the limit allows.
	fullDisk, shortDisk string
}

func (r *Report) add(s sample) {
	r.CPU.saw(s.cpus)
	r.Memory.saw(s.memory)
	r.OOMKills = max(r.OOMKills, s.oomKills)
	r.StarvedMS = max(r.StarvedMS, s.starved.Milliseconds())
	if s.outOfMemory {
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
	if s.shortDisk != "" {
		r.shortDisk = s.shortDisk
	}
	switch {
	case r.Exceeded != "" || r.MachineFault != "": // Keep the first cause.
	case s.fullDisk != "":
		r.MachineFault = fmt.Sprintf("the disk that holds %s was full; make room, or set TMPDIR, and run again with --resume", s.fullDisk)
	case s.machineOutOfMemory:
		r.MachineFault = "the machine ran out of memory, and killed a process in the fence; lower --jobs, and run again with --resume"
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
