package episode

import (
	"cmp"
	"context"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// This file has what a sub-agent's gateway calls. The hook that started the sub-agent holds e.mu and waits, so these methods have the
// trace to themselves.

// End implements [gateway.Episode].
func (s *subAgent) End(cause error) { s.end(cause) }

// Aside implements [gateway.Episode]. It is never called, since every request of the built-in agent is a turn.
func (*subAgent) Aside(string, *wire.Reply) {}

// Prompt implements [gateway.Episode].
func (s *subAgent) Prompt(_, _, system string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.prompted {
		s.prompted = true
		s.write(trace.Record{Type: trace.TypePrompt, Prompt: &trace.Prompt{Conversation: s.conversation, System: s.episode.Secrets.Text(system)}})
	}
}

func (s *subAgent) write(r trace.Record) {
	if err := s.episode.record(&s.scope, r); err != nil {
		s.end(err)
	}
}

// Fire implements [gateway.Episode]. As with an agent's own sub-agents, only the tool hooks fire, and each reply is traced as an aside.
func (s *subAgent) Fire(event *abi.Event) (*abi.Decision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := new(abi.Decision)
	switch event.Hook {
	case abi.HookBeforeTool, abi.HookAfterTool:
		d = s.fireToolHook(event)
	case abi.HookAfterModel:
		s.noteReply(event.AfterModel)
	default:
	}
	return d, context.Cause(s.ctx)
}

func (s *subAgent) noteReply(m *abi.AfterModel) {
	s.budget.Count(budget.Usage{SubAgentCalls: 1})
	s.rejected = m.Error
	if m.Reply == nil {
		return
	}
	a := &trace.Aside{Conversation: s.conversation, Reply: *m.Reply, InputTokens: int64(m.InputTokens), OutputTokens: int64(m.OutputTokens)}
	for i := range a.Reply.ToolCalls {
		agent.Builtin.Describe(&a.Reply.ToolCalls[i])
	}
	s.episode.Secrets.Message(a)
	s.text = a.Reply.Text
	s.write(trace.Record{Type: trace.TypeAside, Aside: a})
}

// fireToolHook fires an event at the sub-agent's instance. It ends the sub-agent, and returns nil, if that faults or asks for the end.
func (s *subAgent) fireToolHook(event *abi.Event) *abi.Decision {
	e := s.episode
	event.Turn, event.Conversation, event.SubAgent = e.turn, s.conversation, true
	e.completeEvent(event)
	event.Left = new(s.budget.Left())
	live := event.AfterTool
	d, err := e.callHook(&s.scope, event)
	switch {
	case err != nil:
		s.end(err)
	case d.Adopt != 0:
		s.end(&gateway.BadDecision{Hook: event.Hook, Reason: "a sub-agent's instance has no attempt to adopt"})
	case d.End != nil:
		s.end(harnessEnd{finalText: *d.End})
	case live != nil && live.Output != event.AfterTool.Output: // the harness has been shown the recorded output, so the model must be too
		return withOutput(d, &event.AfterTool.Output)
	default:
		return d
	}
	return nil
}

// withOutput returns an after_tool decision that is like d, and gives the model output unless d replaces it.
func withOutput(d *abi.Decision, output *string) *abi.Decision {
	after := *cmp.Or(d.AfterTool, new(abi.AfterToolDecision))
	after.Output = cmp.Or(after.Output, output)
	return &abi.Decision{AfterTool: &after}
}

// A subAgentTape shares a sub-agent's replies through its episode's tape. Its commands are not on the tape: they always run.
type subAgentTape struct{ *episode }

func (subAgentTape) Command(adapter.TapeCall) adapter.TapeAnswer { return adapter.TapeAnswer{} }
