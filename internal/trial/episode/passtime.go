package episode

import (
	"path"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// backgroundPoll is how often [episode.PassTime] looks whether the background work has ended.
const backgroundPoll = 50 * time.Millisecond

// PassTime implements [gateway.Tape]. While something runs in the background, it really waits: a build or a server that was starting had
// that time in the recorded episode, and would be behind without it. Otherwise it only moves the clock. d may be negative.
func (e *episode) PassTime(d time.Duration) {
	for d > 0 && e.ctx.Err() == nil && e.hasBackgroundWork() {
		began := awake.Now()
		time.Sleep(min(d, backgroundPoll))
		d -= awake.Since(began)
	}
	e.budget.Advance(d)
}

// hasBackgroundWork reports whether anything but the agent may be running.
func (e *episode) hasBackgroundWork() bool {
	if e.Task.RootFS.Service != nil { // a compose file's other containers
		return true
	}
	if e.Agent.Adapter() != nil && e.agentStarted.Load() {
		return !e.fence.RunsOnly(path.Dir(fence.Self))
	}
	running := len(e.fence.Programs())
	return running > 1 || running == 1 && !e.agentStarted.Load()
}
