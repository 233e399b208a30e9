package gateway

import (
	"context"
	"errors"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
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

// Ask makes a side call for the harness. It fires no hook and ends nothing, and may be called from inside Fire.
// What the harness can act on is an [*abi.Error]; the error is an [*Outage], a [*BadDecision] or [budget.ErrRunCost].
func (g *Gateway) Ask(ask *abi.ModelCall) (*abi.ModelReply, *abi.Error, error) {
	if !g.enter() {
		return nil, &abi.Error{Kind: abi.ErrorKindBudget, Message: errOver.Error()}, nil
	}
	defer g.working.Done()
	m, params, err := g.choose(abi.HookUnspecified, history.Params(abi.ModelParams{}, ask.Params))
	if err != nil {
		return nil, nil, err
	}
	params.Model = m.Name
	if err := checkSideCall(ask); err != nil {
		return nil, &abi.Error{Kind: abi.ErrorKindInvalid, Message: err.Error()}, nil
	}
	r, err := g.send(sideCall(m, params, ask))
	if errors.Is(err, ErrNeedsResponses) {
		m.Health.NoteNeedsResponses()
		r, err = g.send(sideCall(m, params, ask))
	}
	switch {
	case errors.Is(err, budget.ErrRunCost): // a harness that went on without its answer would be graded for the run's limit
		return nil, nil, err
	case spent(err):
		return nil, &abi.Error{Kind: abi.ErrorKindBudget, Message: err.Error()}, nil
	case err != nil && g.ctx.Err() != nil:
		return nil, &abi.Error{Kind: abi.ErrorKindBudget, Message: errOver.Error()}, nil
	case err != nil:
		return nil, nil, err
	case r.rejected != nil:
		return nil, r.rejected, nil
	default:
		u := r.reply.Usage
		return &abi.ModelReply{
			Text: r.reply.Message.Text, Finish: r.reply.Finish,
			InputTokens: uint64(u.InputTokens), OutputTokens: uint64(u.OutputTokens),
		}, nil, nil
	}
}

func checkSideCall(ask *abi.ModelCall) error {
	if len(ask.Messages) == 0 {
		return errors.New("a model call needs at least one message")
	}
	return history.CheckPairs(ask.Messages)
}

func sideCall(m *model.Model, params abi.ModelParams, ask *abi.ModelCall) *call {
	if m.Health.NeedsResponses() {
		m = m.In(wire.Responses)
	}
	format, draft := wire.Named(m.Format()), wire.Draft{System: ask.System, Params: params, Stream: true}
	for _, message := range ask.Messages {
		draft.Messages = append(draft.Messages, format.Encode(message)...)
	}
	c := &call{model: m, Call: model.Call{Format: format, Body: format.Compose(m.FitDraft(draft)), Stream: true}, answered: func(*wire.Reply) {}}
	if effortIsAGuess(m, params) {
		c.withoutEffort = func() string {
			draft.Params.Effort = abi.EffortUnspecified
			return format.Compose(m.FitDraft(draft))
		}
	}
	return c
}
