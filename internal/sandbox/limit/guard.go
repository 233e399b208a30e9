package limit

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Guard holds one fence to its limits. It is safe for concurrent use.
type Guard struct {
	fence    *fence.Fence
	output   atomic.Int64
	lostMain atomic.Bool // see NoteKilled
	stop     func()      // ends the watch, closes the fence and undoes Hold; idempotent

	programs func() []string

	mu     sync.Mutex
	report Report
}

// Close closes the fence if it is still open, takes a last look, and removes what Hold made. It is idempotent.
func (g *Guard) Close() Report {
	g.stop()
	return g.Report()
}

// Report says how the fence has been held so far.
func (g *Guard) Report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.report
}

// NoteKilled says that the command for which the fence exists has died of SIGKILL. If the limit on memory has killed
// any process, the report then names that limit as exceeded.
func (g *Guard) NoteKilled() { g.lostMain.Store(true) }

// Programs names the fence's processes, but for its first one and the dead. Call it only before Close.
func (g *Guard) Programs() []string { return g.programs() }

// record closes the fence if s passes a limit, or shows a fault of the machine.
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
