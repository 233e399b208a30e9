package episode

import (
	"path"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// backgroundPoll is how often [episode.PassTime] looks whether the background work has ended.
const backgroundPoll = 50 * time.Millisecond

// PassTime is [gateway.Config.PassTime]. While something runs in the background, it really waits: a build or a server that was starting had
// that time in the recorded episode, and would be behind without it. Otherwise it only moves the clock. d may be negative.
func (e *episode) PassTime(d time.Duration) { e.passTime(&e.scope, d) }

func (e *episode) passTime(s *scope, d time.Duration) {
	for d > 0 && s.ctx.Err() == nil && e.hasBackgroundWork(s) {
		began := awake.Now()
		time.Sleep(min(d, backgroundPoll))
		d -= awake.Since(began)
	}
	s.budget.Advance(d)
}

// hasBackgroundWork reports whether anything may be running but the agent, and the sub-agent if s is that of one.
func (e *episode) hasBackgroundWork(s *scope) bool {
	if e.Task.RootFS.Service != nil { // a compose file's other containers
		return true
	}
	if e.Agent.Adapter() != nil && e.agentStarted.Load() {
		return !e.fence.RunsOnly(path.Dir(fence.Self))
	}
	agents := 0
	if e.agentStarted.Load() {
		agents++
	}
	if s.isSubAgent {
		agents++
	}
	return len(e.fence.Programs()) > agents
}
