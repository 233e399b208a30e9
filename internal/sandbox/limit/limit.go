// Package limit bounds the memory, processes, CPU, disk and output of one fence, so that one trial cannot starve the others.
//
// The kernel enforces a limit wherever we may create cgroups. Otherwise a watcher samples the fence, which can overshoot between
// two samples. A fence that passes a limit is closed, except that too much CPU use only slows it, and too much memory use kills its
// largest process. The watcher also notices when the machine runs out of disk or memory, so that the fenced work is not blamed.
package limit

import (
	"cmp"
	"context"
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
	MemoryBytes int64   `json:"memory_bytes"` // includes tmpfs folders such as /tmp; default 4 GiB
	Processes   int     `json:"processes"`    // threads count too; default 1024
	CPUs        float64 `json:"cpus"`         // default 2
	DiskBytes   int64   `json:"disk_bytes"`   // the total in the writable folders; default 4 GiB
	OutputBytes int64   `json:"output_bytes"` // the total over a Guard's writers; default 256 MiB
}

// WithDefaults returns l with each zero field set to its default.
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
	mainKilled atomic.Bool // the fence's main command has died of SIGKILL; set by NoteKilled
	stop       func()      // ends the watcher, closes the fence and removes its cgroups; idempotent

	programs func() []string
	runsOnly func(dir string) bool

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

// RunsOnly reports whether every living process of the fence runs a program in its folder dir, or is an ancestor of one that does. In
// doubt it returns false. Call it only before Close.
func (g *Guard) RunsOnly(dir string) bool { return g.runsOnly(dir) }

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

// Writer wraps w so that its bytes count towards the limit on output, and are dropped past that limit. Two wrappers of the same w
// are equal, so that two streams can still share a pipe. It returns nil for nil.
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

// MaxStretch is the largest factor by which a timeout is lengthened to make up for time spent waiting for a processor. There must
// be a bound, because code in a fence can inflate the estimate of that wait.
const MaxStretch = 10

// WithStretchedTimeout is like [awake.WithTimeoutCause], but does not count time spent waiting for a processor, of which starved
// returns the running total. The timeout lasts at most [MaxStretch] times d.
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
			if elapsed/MaxStretch >= d {
				return
			}
			left = d - (elapsed - (starved() - before))
			if left > 0 {
				// Enforce a minimum wait: starved changes only at each sample, so checking sooner would learn nothing new.
				left = max(left, min(d/MaxStretch, time.Second))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
