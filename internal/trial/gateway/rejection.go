package gateway

import (
	"errors"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// ErrNeedsResponses ends an episode of the built-in agent whose provider takes tools only in the Responses format.
// The episode is to start again in that format. A harness's own call is simply made again.
var ErrNeedsResponses = errors.New("the provider takes tools only in the Responses format")

// judge decides whose doing a rejection is. It returns the try that the episode gets: the rejection if that is the
// episode's own, or a reply if it did not repeat. Any other rejection is an error.
func (g *Gateway) judge(c *call, t *try) (*try, error) {
	fault := t.fault()
	switch kind := fault.Kind(); {
	case kind == wire.BadCall:
		c.model.Health.NoteAnswer()
		return t, nil
	case kind == wire.Moderated && c.model.HasAnswered():
		return t, nil
	case kind == wire.TooLong && c.model.HasAnsweredAnAgent(): // or else the context may be too small for any episode
		return t, nil
	case kind == wire.WrongFormat && g.canUseResponses(c):
		return t, ErrNeedsResponses
	case kind == wire.Moderated && g.probe(c):
		return t, nil
	case kind == wire.Rejected || kind == wire.TooLong:
		if t, err := g.tryWithoutEffort(c); t != nil {
			return t, err
		}
		accepted, err := g.control(c)
		if err != nil {
			return t, err
		}
		if accepted {
			return g.confirm(c)
		}
	}
	return t, g.rejected(c, fault)
}

func (g *Gateway) canUseResponses(c *call) bool {
	name := wire.Responses.API().Name
	if c.Format != wire.OpenAI || !c.model.Speaks(name) {
		return false
	}
	return c.request == nil || g.cfg.CanChangeFormat && g.cfg.Model.Speaks(name)
}

func effortIsAGuess(m *model.Model, p abi.ModelParams) bool {
	return p.Effort != abi.EffortUnspecified && m.Traits.Reasoning == ""
}

// tryWithoutEffort finds out whether a call was rejected for an effort that its model does not take. A harness cannot
// know that, so it gets the reply without one, as for a model that is known to take none. The try is nil if the effort
// is not the cause.
func (g *Gateway) tryWithoutEffort(c *call) (*try, error) {
	if c.withoutEffort == nil {
		return nil, nil
	}
	plain := c.with(c.withoutEffort())
	reply, err := g.persist(plain)
	if err != nil {
		return reply, err
	}
	if reply.err != nil {
		return nil, nil
	}
	again, err := g.confirm(c)
	if err != nil || again.err == nil {
		g.chargeOverhead(plain, reply)
		return again, err
	}
	c.model.Health.NoteRefusesEffort()
	g.cfg.Retry.Outages.say(c.model.Ref + " takes no effort, so a harness's effort is left out.")
	return reply, nil
}

// with returns c with another body.
func (c *call) with(body string) *call {
	other := *c
	other.Body = body
	return &other
}

// control reports whether the provider accepts a call without the harness's part in it. It reports false if the harness
// had none. All of a side call is the harness's, so its control is a tiny request.
func (g *Gateway) control(c *call) (accepted bool, err error) {
	control := tinyCall(c)
	if c.request != nil {
		body, edited := c.unedited()
		if !edited {
			return false, nil
		}
		control = c.with(body)
	}
	defer g.cfg.Budget.Pause(awake.Now())()
	t, err := g.persist(control)
	if err != nil {
		return false, err
	}
	g.chargeOverhead(control, t)
	return t.err == nil, nil
}

// repeats is how often an edited call must be rejected again before the harness is blamed. A rejection costs nothing.
const repeats = 4

// confirm sends an edited call again after its control was accepted, since providers also report passing failures
// as rejections.
func (g *Gateway) confirm(c *call) (t *try, err error) {
	for n := 1; n <= repeats; n++ {
		g.countRetry()
		t, err = g.persist(c)
		if err != nil || t.err == nil {
			return t, err
		}
		switch t.fault().Kind() {
		case wire.TooLong, wire.Moderated, wire.BadCall:
			return t, nil
		case wire.Rejected:
			if n%2 == 1 || g.probe(c) { // the account or the server may have failed since the control
				continue
			}
		}
		return t, g.rejected(c, t.fault())
	}
	return t, nil
}

// rejection is what the harness and the agent are told of a rejection that is the episode's own doing.
func rejection(t *try) *result {
	fault, kind := t.fault(), abi.ErrorKindInvalid
	if fault.Kind() == wire.TooLong {
		kind = abi.ErrorKindTooLong
	}
	return &result{rejected: &abi.Error{Kind: kind, Message: fault.Message}, answer: t.answer.rejecting(fault)}
}
