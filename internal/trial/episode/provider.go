package episode

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Run runs an episode and stores its trace, its agent's logs and its change set in out, an existing folder. An error
// is our side's failure, never the harness's or the agent's; the outcome then still tells what was spent.
func Run(ctx context.Context, c Config, out string) (Outcome, error) {
	if c.canChangeFormat() && c.Model.Health.NeedsResponses() {
		c.Model = c.Model.In(wire.Responses)
	}
	first, err := newEpisode(c, out).complete(ctx)
	if !errors.Is(err, gateway.ErrNeedsResponses) {
		return first, err
	}

	// A conversation cannot change its format, so the episode starts again. What the first start cost is still paid.
	c.Model.Health.NoteNeedsResponses()
	c.Model = c.Model.In(wire.Responses)
	if journal := c.Limits.Journal; journal != nil {
		c.Limits.Journal = func(usage, paid budget.Usage) {
			paid.Add(first.Paid)
			journal(usage, paid)
		}
	}
	for _, name := range []string{trace.File, attemptsDir} {
		if err := os.RemoveAll(filepath.Join(out, name)); err != nil {
			return first, err
		}
	}
	second, err := newEpisode(c, out).complete(ctx)
	second.Paid.Add(first.Paid)
	return second, err
}

// canChangeFormat is true for the built-in agent, which speaks any format. Every other agent has one of its own.
func (c *Config) canChangeFormat() bool { return c.Agent.Name == agent.Builtin.Name }

func (e *episode) newGateway() *gateway.Gateway {
	return gateway.New(e.ctx, gateway.Config{
		Model: e.Model, Aliases: e.Aliases, Token: e.token, Budget: e.budget, Episode: e, Retry: e.Retry,
		Pace: e.Pace, Shared: e.Shared, Steady: e.Agent.WithoutVolatile, CanChangeFormat: e.canChangeFormat(),
		ToolHooks: e.Agent.ToolHooks(), Session: e.Agent.Session(), AgentTools: e.Agent.Tools(),
		Scrub: e.Secrets.Bytes, Proxy: e.fence.Proxy,
	})
}

// whyEnded looks behind the first cause. The agent may have given up, or used its time or its calls on asking again,
// only because the provider is down.
func (e *episode) whyEnded(ctx context.Context) error {
	cause := context.Cause(e.ctx)
	if errors.Is(cause, budget.ErrTime) && e.phase == PhaseFence {
		return setUpFailure("the task's set-up used up the agent's time; raise --timeout, or the task's agent.timeout_sec")
	}
	if errors.As(cause, new(agentExit)) || errors.Is(cause, budget.ErrTime) || errors.Is(cause, budget.ErrCalls) {
		if err := e.gateway.Stalled(ctx); err != nil {
			return err
		}
	}
	return cause
}
