package gateway

import (
	"errors"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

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
