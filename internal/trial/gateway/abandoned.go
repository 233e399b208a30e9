package gateway

import (
	"context"
	"errors"
	"sync"
)

// errHungUp ends a call that the provider has failed on, and that the agent no longer waits for. The episode goes on.
var errHungUp = errors.New("the agent has hung up")

// abandoned follows the agent's calls that never got an answer, since the agent hung up or the episode ended. Calls are
// numbered as they begin. One is forgotten once a later one has been answered, which shows that the agent asked again.
type abandoned struct {
	mu       sync.Mutex
	begun    int
	answered int   // the highest number that was answered
	troubled int   // the highest on which the provider had failed, or had long been silent
	last     *call // the one with the highest number of all
}

func (a *abandoned) begin() (number int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begun++
	return a.begun
}

func (a *abandoned) answer(c *call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answered = max(a.answered, c.number)
}

func (a *abandoned) add(c *call, troubled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if troubled {
		a.troubled = max(a.troubled, c.number)
	}
	if a.last == nil || c.number > a.last.number {
		a.last = c
	}
}

// Stalled says whether an episode that ended with a call unanswered was lost to the provider. Call it after Close. The
// error is an [*Outage] if so, or ctx's cause.
func (g *Gateway) Stalled(ctx context.Context) error {
	a := &g.abandoned
	if a.last == nil || a.last.number <= a.answered || a.last.model.Scripted {
		return nil
	}
	if a.troubled <= a.answered && g.probeIn(ctx, a.last) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m := a.last.model
	return outage(m, "the agent gave up on a call that %s had left unanswered; check the provider, or raise the agent's own timeout", m.Where())
}
