package gateway

import (
	"context"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// send gets the result of one model call, from a record or the provider, and charges it to the budget. The error is the
// budget's, an [*Outage], [ErrNeedsResponses], the tape's, errHungUp, or the reason why the episode is over.
func (g *Gateway) send(c *call) (*result, error) {
	g.cfg.Budget.CheckTime()
	if g.ctx.Err() != nil {
		return nil, context.Cause(g.ctx)
	}
	if err := g.cfg.Budget.Reserve(); err != nil {
		return nil, err
	}
	request := g.identify(c) // before callProvider, which may rebuild c
	recorded, err := g.recordedResult(c, request)
	if err != nil {
		g.cfg.Budget.Release()
		return nil, err
	}
	if recorded != nil {
		g.abandoned.noteAnswered(c)
		if recorded.reply != nil {
			c.onReply(recorded.reply)
		}
		return recorded, nil
	}
	c.keepRaw = g.keepsReplies()

	t, err := g.callProvider(c)
	if err != nil && t.cutOff { // the provider may bill a call that the episode's end has cut off
		g.cfg.Budget.Charge(g.measure(c, t))
		return nil, context.Cause(g.ctx)
	}
	if err != nil {
		g.cfg.Budget.Release()
		return nil, err
	}
	g.abandoned.noteAnswered(c)
	if t.err != nil {
		g.recordRejection(request, t)
		g.chargeOverhead(c, t)
		return rejectionResult(t), nil
	}
	used := g.measure(c, t)
	g.recordReply(request, t, used)
	g.cfg.Budget.Charge(used)
	c.onReply(t.reply)
	return &result{reply: t.reply, response: t.response}, nil
}

// callProvider sends c, and returns the last HTTP exchange, which is never nil: a reply, or a rejection that the episode caused. It
// works around a refusal to stream, of stale thinking blocks, and of tool calls without tools, and may rebuild c in place for that.
func (g *Gateway) callProvider(c *call) (*try, error) {
	t, err := g.tryUntilAnswered(c)
	rejected := func() bool { return err == nil && t.err != nil && !t.blamed }
	if rejected() && c.Stream && t.fault().RefusesStreams() {
		c.model.Health.NoteRefusesStreams() // from now on, this model is asked for unstreamed replies
		g.countRetry()
		t, err = g.tryUntilAnswered(c)
	}
	if rejected() && c.addIdleTools(t.fault()) {
		g.countRetry()
		t, err = g.tryUntilAnswered(c)
	}
	if rejected() && t.fault().Kind() == wire.StaleThinking && c.rebuild != nil {
		g.thinking.forget(c.model)
		g.countRetry()
		rebuilt := c.rebuild()
		rebuilt.keepRaw = c.keepRaw
		*c = *rebuilt
		t, err = g.tryUntilAnswered(c)
	}
	if rejected() && c.addIdleTools(t.fault()) { // a rebuilt call has lost them
		g.countRetry()
		t, err = g.tryUntilAnswered(c)
	}
	if rejected() {
		return g.attributeRejection(c, t)
	}
	return t, err
}

// addIdleTools applies [wire.WithIdleTools] to a call that the provider has rejected for a reason to do with tools, and reports whether
// that changed it. A request that the agent itself sent without tools stays as it is.
func (c *call) addIdleTools(fault *wire.Fault) bool {
	if fault.Kind() != wire.Rejected || !strings.Contains(strings.ToLower(fault.Message), "tool") || c.request != nil && len(c.request.Tools) == 0 {
		return false
	}
	body, ok := wire.WithIdleTools(c.Format, c.Body)
	if ok {
		c.Body = body
	}
	return ok
}
