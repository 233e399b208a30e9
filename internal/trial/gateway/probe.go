package gateway

import (
	"context"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// tinyCall returns the smallest request that shows whether c's model works.
func tinyCall(c *call) *call {
	draft := wire.Draft{
		Messages: c.Format.Encode(abi.Message{Role: abi.RoleUser, Text: "Reply with OK."}),
		Params:   abi.ModelParams{Model: c.model.Name, MaxOutputTokens: 16},
		Stream:   c.Stream,
	}
	return &call{model: c.model, Call: model.Call{Format: c.Format, Body: c.Format.Compose(c.model.FitDraft(draft)), Stream: c.Stream}}
}

// probe reports whether c's model answers a tiny request. That tells a provider's failure on one request from an outage.
func (g *Gateway) probe(c *call) bool { return g.probeIn(g.ctx, c) }

func (g *Gateway) probeIn(ctx context.Context, c *call) bool {
	defer g.cfg.Budget.Pause(awake.Now())()
	tiny := tinyCall(c)
	t := g.try(ctx, tiny, silence{first: g.cfg.Retry.Silent, later: g.cfg.Retry.Silent})
	g.chargeOverhead(tiny, t)
	if t.err == nil {
		c.model.Health.NoteSmallAnswer()
	}
	return t.err == nil
}
