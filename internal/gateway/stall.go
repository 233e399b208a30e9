package gateway

import (
	"context"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/budget"
)

// Stalled says whether an episode that ended while it waited for a model lost to the provider. Call it after Close.
//
// How long the wait was proves nothing, since a harness can ask for a slow reply. So the provider is asked for a tiny
// one, which counts as a retry. The error is an [*Outage] if that fails too, or ctx's cause.
func (g *Gateway) Stalled(ctx context.Context) error {
	m := g.unanswered.Load()
	if m == nil || m.Scripted {
		return nil
	}
	own, limited := budget.New(ctx, budget.Limits{Time: g.cfg.Retry.Silent})
	defer own.Stop()
	probe := New(limited, Config{Model: m, Budget: own, Episode: g.cfg.Episode, Retry: g.cfg.Retry, Scrub: g.cfg.Scrub})
	defer probe.Close()
	_, failure, err := probe.Ask(&abi.ModelCall{
		Messages: []abi.Message{{Role: abi.RoleUser, Text: "Reply with OK."}}, Params: &abi.ModelParams{MaxOutputTokens: 16},
	})
	spent := own.Usage()
	spent.ModelCalls, spent.Retries = 0, spent.Retries+1
	g.cfg.Budget.Charge(spent)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure != nil && failure.Kind == abi.ErrorKindBudget:
		return outage(m, 0, "%s left the episode's last call unanswered, and then a tiny one for %v; check the provider", m.Where(), g.cfg.Retry.Silent)
	}
	return err
}
