package gateway

import (
	"context"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// call is a request on its way to a provider.
type call struct {
	model.Call
	model *model.Model
	// request is the agent's. It is nil for a harness's side call, and for a probe.
	request *wire.Request
	// unedited goes with request. It returns the body without the harness's edits, if there are any.
	unedited func() (body string, edited bool)
	// anew goes with request. It writes the call again, by what the gateway knows by then.
	anew func() *call
	// withoutEffort is nil unless the harness has set an effort for a model that is not known to take one.
	withoutEffort func() string
	// answered is told of the reply.
	answered func(*wire.Reply)
	// number is from [abandoned.begin]. It is 0 for a call that no agent's work waits for.
	number int
	keep   bool // whether the reply is to be shared
}

// result is a model's reply, or a rejection that is the episode's own doing.
type result struct {
	reply    *wire.Reply
	rejected *abi.Error
	answer   answer
}

// hungUp is closed once the agent no longer waits for the answer. It is nil for a call that is not the agent's.
func (c *call) hungUp() <-chan struct{} {
	if c.From == nil {
		return nil
	}
	return c.From.Context().Done()
}

// send spends one model call, and tries until the provider answers it. The error is the budget's, an [*Outage],
// [ErrNeedsResponses], errHungUp, or the reason why the episode is over.
func (g *Gateway) send(c *call) (*result, error) {
	g.cfg.Budget.CheckTime()
	if g.ctx.Err() != nil {
		return nil, context.Cause(g.ctx)
	}
	if err := g.cfg.Budget.Reserve(); err != nil {
		return nil, err
	}
	borrowed, lend, err := g.borrow(c)
	if err != nil {
		g.cfg.Budget.Release()
		return nil, err
	}
	if borrowed != nil {
		g.abandoned.answer(c)
		c.answered(borrowed.reply)
		return borrowed, nil
	}
	t, err := g.persist(c)
	if err == nil && t.err != nil && c.Stream && t.fault().RefusesStreams() {
		c.model.Health.NoteRefusesStreams()
		g.countRetry()
		t, err = g.persist(c)
	}
	if err == nil && t.err != nil && t.fault().Kind() == wire.StaleThinking && c.request != nil {
		g.bindings.forget(c.model)
		g.countRetry()
		keep := c.keep
		c = c.anew()
		c.keep = keep
		t, err = g.persist(c)
	}
	if err == nil && t.err != nil {
		t, err = g.judge(c, t)
	}
	lend(t)
	if err == nil {
		g.abandoned.answer(c)
	}
	switch {
	case err != nil && t.cutOff: // the provider may bill a call that the episode's end has cut off
		g.cfg.Budget.Charge(g.measure(c, t))
		return nil, context.Cause(g.ctx)
	case err != nil:
		g.cfg.Budget.Release()
		return nil, err
	case t.err != nil:
		g.chargeOverhead(c, t)
		return rejection(t), nil
	}
	g.cfg.Budget.Charge(g.measure(c, t))
	c.answered(t.reply)
	return &result{reply: t.reply, answer: t.answer}, nil
}
