package gateway

import (
	"errors"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// ErrNeedsResponses ends an episode of the built-in agent whose provider takes tools only in the Responses format. The
// caller starts the episode again in that format. A harness's side call that meets it is just sent again.
var ErrNeedsResponses = errors.New("the provider takes tools only in the Responses format")

// attributeRejection decides whether the episode caused a rejection. It returns the try that the episode gets: the
// rejection if so, or a reply if sending the call again succeeded. Any other rejection is an error.
func (g *Gateway) attributeRejection(c *call, t *try) (*try, error) {
	fault := t.fault()
	switch kind := fault.Kind(); {
	case kind == wire.BadCall: // the model itself wrote a tool call that the provider cannot parse
		c.model.Health.NoteAnswer()
		return t, nil
	case kind == wire.Moderated && c.model.HasAnswered():
		return t, nil
	case kind == wire.TooLong && c.model.HasAnsweredAnAgent(): // otherwise the context may be too small for any episode
		return t, nil
	case kind == wire.WrongFormat && g.canUseResponses(c):
		return t, ErrNeedsResponses
	case kind == wire.Moderated && g.probe(g.ctx, c):
		return t, nil
	case kind == wire.Rejected || kind == wire.TooLong:
		if t, err := g.tryWithoutEffort(c); t != nil {
			return t, err
		}
		accepted, err := g.acceptsControl(c)
		if err != nil {
			return t, err
		}
		if accepted {
			return g.confirmRejection(c)
		}
	}
	return t, g.rejectionOutage(c, fault)
}

func (g *Gateway) canUseResponses(c *call) bool {
	name := wire.Responses.API().Name
	if c.Format != wire.OpenAI || !c.model.Speaks(name) {
		return false
	}
	return c.request == nil || g.cfg.CanChangeFormat && g.cfg.Model.Speaks(name)
}

// effortMayBeRefused reports whether p sets an effort for a model that is not known to take one.
func effortMayBeRefused(m *model.Model, p abi.ModelParams) bool {
	return p.Effort != abi.EffortUnspecified && m.Traits.Reasoning == ""
}

// tryWithoutEffort finds out whether c was rejected because its model takes no effort. A harness cannot know that, so it
// then gets the reply to the call without one. The try is nil if the effort is not the cause.
func (g *Gateway) tryWithoutEffort(c *call) (*try, error) {
	if c.withoutEffort == nil {
		return nil, nil
	}
	plain := c.withBody(c.withoutEffort())
	reply, err := g.tryUntilAnswered(plain)
	if err != nil {
		return reply, err
	}
	if reply.err != nil {
		return nil, nil
	}
	again, err := g.confirmRejection(c)
	if err != nil || again.err == nil {
		g.chargeOverhead(plain, reply)
		return again, err
	}
	c.model.Health.NoteRefusesEffort()
	g.cfg.Retry.Outages.say(c.model.Ref + " takes no effort, so a harness's effort is left out.")
	return reply, nil
}

// acceptsControl reports whether the provider accepts c without the harness's edits. It is false if there were none. A
// side call is entirely the harness's, so its control is a probe.
func (g *Gateway) acceptsControl(c *call) (accepted bool, err error) {
	control := probeCall(c)
	if c.request != nil {
		body, edited := c.unedited()
		if !edited {
			return false, nil
		}
		control = c.withBody(body)
	}
	defer g.cfg.Budget.Pause(awake.Now())()
	t, err := g.tryUntilAnswered(control)
	if err != nil {
		return false, err
	}
	g.chargeOverhead(control, t)
	return t.err == nil, nil
}

// confirmations is how often an edited call must be rejected again before the harness is blamed. A rejection costs no money.
const confirmations = 4

// confirmRejection resends an edited call whose control was accepted, since providers also report transient failures as
// rejections. It returns the first reply, or else the last rejection.
func (g *Gateway) confirmRejection(c *call) (t *try, err error) {
	for n := 1; n <= confirmations; n++ {
		g.countRetry()
		t, err = g.tryUntilAnswered(c)
		if err != nil || t.err == nil {
			return t, err
		}
		switch t.fault().Kind() {
		case wire.TooLong, wire.Moderated, wire.BadCall:
			return t, nil
		case wire.Rejected:
			if n%2 == 1 || g.probe(g.ctx, c) { // probe every other time: the account or the server may have failed since
				continue
			}
		}
		return t, g.rejectionOutage(c, t.fault())
	}
	return t, nil
}

// rejectionResult returns what the harness and the agent are told of a rejection that the episode has caused.
func rejectionResult(t *try) *result {
	fault := t.fault()
	kind := abi.ErrorKindInvalid
	if fault.Kind() == wire.TooLong {
		kind = abi.ErrorKindTooLong
	}
	return &result{rejected: &abi.Error{Kind: kind, Message: fault.Message}, response: t.response.withFault(fault)}
}
