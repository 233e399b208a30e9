package gateway

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Ask makes the harness's own model call. It fires no hook, never ends the episode, and may be called from inside Fire. A failure that
// the harness can handle is the [*abi.Error]. The last error is an [*Outage], a [*BadDecision] or [budget.ErrRunCost].
func (g *Gateway) Ask(ask *abi.ModelCall) (*abi.ModelReply, *abi.Error, error) {
	if !g.enter() {
		return nil, &abi.Error{Kind: abi.ErrorKindBudget, Message: errOver.Error()}, nil
	}
	defer g.working.Done()
	m, params, err := g.chooseModel(abi.HookUnspecified, history.Params(abi.ModelParams{}, ask.Params))
	if err != nil {
		return nil, nil, err
	}
	params.Model = m.Name
	if err := checkSideCall(ask); err != nil {
		return nil, &abi.Error{Kind: abi.ErrorKindInvalid, Message: err.Error()}, nil
	}
	r, err := g.sendSideCall(m, params, ask)
	if errors.Is(err, ErrNeedsResponses) {
		m.Health.NoteNeedsResponses()
		r, err = g.sendSideCall(m, params, ask)
	}
	switch {
	case errors.Is(err, budget.ErrRunCost): // the harness must not handle --max-cost, which would then lower this episode's reward
		return nil, nil, err
	case errors.As(err, new(budget.LimitError)):
		return nil, &abi.Error{Kind: abi.ErrorKindBudget, Message: err.Error()}, nil
	case err != nil && g.ctx.Err() != nil:
		return nil, &abi.Error{Kind: abi.ErrorKindBudget, Message: errOver.Error()}, nil
	case err != nil:
		return nil, nil, err
	case r.rejected != nil:
		return nil, r.rejected, nil
	}
	reply := &abi.ModelReply{Text: r.reply.Message.Text, ToolCalls: r.reply.Message.ToolCalls, Finish: r.reply.Finish}
	reply.InputTokens, reply.OutputTokens = uint64(r.reply.Usage.InputTokens), uint64(r.reply.Usage.OutputTokens)
	return reply, nil, nil
}

func checkSideCall(ask *abi.ModelCall) error {
	if len(ask.Messages) == 0 {
		return errors.New("a model call needs at least one message")
	}
	return history.CheckPairs(ask.Messages)
}

func (g *Gateway) sendSideCall(m *model.Model, params abi.ModelParams, ask *abi.ModelCall) (*result, error) {
	if m.Health.NeedsResponses() {
		m = m.WithFormat(wire.Responses)
	}
	c := g.newSideCall(m, params, ask)
	r, err := g.send(c)
	if err == nil && r.reply != nil {
		g.sideCalls.note(m, c.prompt, r)
	}
	return r, err
}

func (g *Gateway) newSideCall(m *model.Model, params abi.ModelParams, ask *abi.ModelCall) *call {
	format := wire.Named(m.Format())
	messages, prompt, extends := g.sideCalls.encode(m, ask)
	// Writing to a cache costs extra, so only a call that looks like part of a loop asks for that.
	draft := wire.Draft{System: ask.System, Messages: messages, Tools: ask.Tools, Params: params, Stream: true, Cache: extends || len(ask.Tools) > 0}
	c := &call{model: m, prompt: prompt, Call: model.Call{Format: format, Body: format.Compose(m.FitDraft(draft)), Stream: true}}
	c.onReply = func(*wire.Reply) {}
	c.rebuild = func() *call {
		g.sideCalls.forgetReasoning()
		return g.newSideCall(m, params, ask)
	}
	c.controls = func() []string { // the harness wrote all of this request, so its control shares only its size
		messages := format.Encode(abi.Message{Role: abi.RoleUser, Text: filler(len(c.Body))})
		return []string{format.Compose(m.FitDraft(wire.Draft{Messages: messages, Params: abi.ModelParams{Model: m.Name}, Stream: true}))}
	}
	if effortMayBeRefused(m, params) {
		c.withoutEffort = func() string {
			draft.Params.Effort = abi.EffortUnspecified
			return format.Compose(m.FitDraft(draft))
		}
	}
	return c
}

// sideCalls remembers what a harness's loop needs and cannot keep itself, since it sends back only plain messages: the reasoning that
// providers demand with a tool call, and which prompts have been sent. It holds at most what the model wrote, which the budget bounds.
type sideCalls struct {
	mu      sync.Mutex
	replies map[promptDigest][]sideReply // by [replyKey]
	prompts map[promptDigest]bool
}

// A sideReply is a reply with tool calls. echo is its raw message, with its reasoning.
type sideReply struct {
	prompt     promptDigest
	text, echo string
}

// replyKey identifies a model's reply by its tool calls. Their ids are not enough, since some servers repeat them.
func replyKey(m *model.Model, calls []abi.ToolCall) (key promptDigest) {
	key.add(m.Ref + " " + m.Format())
	for _, c := range calls {
		key.add(fmt.Sprintf("%q %q %q", c.ID, c.Name, c.Arguments))
	}
	return key
}

// encode returns a side call's raw messages, with the reasoning of the model's own replies, and the digest of the whole prompt.
// extends is true if the prompt begins with an earlier call's.
func (s *sideCalls) encode(m *model.Model, ask *abi.ModelCall) (messages []string, prompt promptDigest, extends bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	prompt.add(fmt.Sprintf("%q %q %q", m.Ref, ask.System, ask.Tools))
	for _, message := range ask.Messages {
		extends = extends || s.prompts[prompt]
		for _, raw := range s.restore(m, message, prompt) {
			messages = append(messages, raw)
			prompt.add(raw)
		}
	}
	return messages, prompt, extends
}

// restore returns a message as the model wrote it, if it is one of its replies and its reasoning is valid after this prompt.
func (s *sideCalls) restore(m *model.Model, message abi.Message, prompt promptDigest) []string {
	format, target := wire.Named(m.Format()), m.Target()
	replies := s.replies[replyKey(m, message.ToolCalls)]
	at := slices.IndexFunc(replies, func(r sideReply) bool { return r.prompt == prompt })
	if at < 0 && !target.BindsThinking(new(wire.Request)) {
		at = len(replies) - 1
	}
	switch {
	case at < 0:
		return format.Encode(message)
	case replies[at].text != message.Text:
		return []string{format.Revise(new(wire.Request), replies[at].echo, withObjectArguments(message))}
	}
	return []string{replies[at].echo}
}

// note remembers that the model answered a prompt with r.
func (s *sideCalls) note(m *model.Model, prompt promptDigest, r *result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prompts == nil {
		s.prompts = map[promptDigest]bool{}
	}
	s.prompts[prompt] = true
	said := r.reply.Message
	if len(said.ToolCalls) == 0 {
		return
	}
	_, echo, err := wire.ReadAnswer(wire.Named(m.Format()), string(r.response.body))
	if err != nil { // the reply is then sent back like one that the harness wrote
		return
	}
	if s.replies == nil {
		s.replies = map[promptDigest][]sideReply{}
	}
	key := replyKey(m, said.ToolCalls)
	s.replies[key] = append(s.replies[key], sideReply{prompt, said.Text, echo})
}

// forgetReasoning makes later calls go without the reasoning so far, which a provider has rejected.
func (s *sideCalls) forgetReasoning() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = nil
}
