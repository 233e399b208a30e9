package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func shellCall(id, line string) abi.ToolCall {
	return abi.ToolCall{ID: id, Kind: abi.ToolKindShell, Command: line}
}

func withCalls(calls ...abi.ToolCall) *abi.AfterModelDecision {
	return &abi.AfterModelDecision{ToolCalls: &abi.ToolCallList{Calls: calls}}
}

func TestEditedRepliesKeepTheirReasoning(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		bash := func(id, line string) abi.ToolCall {
			return abi.ToolCall{ID: id, Name: "bash", Arguments: `{"command":"` + line + `"}`}
		}
		for i, c := range []struct {
			edit  *abi.AfterModelDecision
			text  string
			calls []abi.ToolCall
		}{
			{&abi.AfterModelDecision{Text: new("Edited.")}, "Edited.", []abi.ToolCall{bash("call_1_1_1", "ls")}},
			{
				withCalls(shellCall("call_1_2_1", "pwd"), abi.ToolCall{Name: "view"}),
				"Looking.", []abi.ToolCall{bash("call_1_2_1", "pwd"), {ID: "h00002002", Name: "view", Arguments: "{}"}},
			},
			{nil, "Looking.", []abi.ToolCall{bash("call_1_3_1", "ls")}},
		} {
			before := l.budget.Usage()
			reply := l.turn(nil, c.edit)
			l.same([]any{c.text, c.calls, abi.FinishToolCalls}, []any{reply.Message.Text, reply.Message.ToolCalls, reply.Finish})
			spent := l.budget.Usage().Since(before)
			l.same([]int64{spent.Tokens(), spent.CachedTokens}, []int64{reply.Usage.Tokens(), reply.Usage.CachedTokens})
			l.expectReasoning(i)
		}
	})
}

func TestAnyEditOfAReplyLeavesAValidHistory(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		l.same(abi.FinishDone, l.turn(nil, withCalls()).Finish)
		l.turn(nil, &abi.AfterModelDecision{Text: new("")})
		l.turn(nil, withCalls(shellCall("", "pwd"), shellCall("call_1_3_1", "ls")))
		l.turn(nil, &abi.AfterModelDecision{Text: new(""), ToolCalls: withCalls(shellCall("", "pwd")).ToolCalls})
		l.same("(empty)", l.turn(nil, &abi.AfterModelDecision{Text: new(""), ToolCalls: new(abi.ToolCallList)}).Message.Text)
		l.turn(nil, nil)
		l.same([]string(nil), l.server.Refusals())
		for _, e := range l.fired(abi.HookBeforeModel) {
			l.same(abi.MainConversation, e.Conversation)
		}
	})
}

func TestAnEditDoesNotFinishAReplyThatWasCut(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		l.server.Intercept = func(_ http.ResponseWriter, r *providertest.Request) bool {
			r.Ending = providertest.Cut
			return false
		}
		l.same(abi.FinishLength, l.turn(nil, &abi.AfterModelDecision{Text: new("Half a")}).Finish)
		l.same(abi.FinishToolCalls, l.turn(nil, withCalls(shellCall("", "ls"))).Finish)
		l.turn(nil, nil)
	})
}

func TestTheHarnessesOwnCallsRunThoughNoToolWasOffered(t *testing.T) {
	t.Parallel()
	l, none := newLoop(t, "openai/gpt-4o", "", true), &abi.BeforeModelDecision{Tools: new(abi.ToolList)}
	l.same(nil, l.Steer(&abi.StartDecision{HideTools: []string{"bash"}}))
	l.same("", l.denial(l.turn(none, withCalls(shellCall("", "pwd"))).Message.ToolCalls[0]))
	changed := abi.ToolCall{ID: "call_1_2_1", Name: "bash", Arguments: `{"command":"pwd"}`}
	l.same(notAvailable("bash"), l.denial(l.turn(none, withCalls(changed)).Message.ToolCalls[0]))
}

func TestANewCallMayNotRepeatAnID(t *testing.T) {
	t.Parallel()
	l := newLoop(t, "openai/gpt-4o", "", false)
	l.turn(nil, nil)
	l.decide = func(*abi.Event) *abi.Decision {
		return &abi.Decision{AfterModel: withCalls(shellCall("call_1_1_1", "ls"))}
	}
	l.ask()
	endedWith[*BadDecision](l.rig, "an earlier tool call has the id")
}

// A rejection that is the episode's own reaches the agent, whose work is graded. Any other ends the episode as an error.
func TestARejectionOfAnEditIsTheEpisodesOwn(t *testing.T) {
	const poison = "poison"
	for name, spoil := range map[string]func(*loop){
		"a reply's call": func(l *loop) { l.turn(nil, withCalls(abi.ToolCall{ID: poison, Name: poison})) },
		"one call": func(l *loop) {
			l.turn(nil, withCalls()) // two edited replies that read the same, for the control to undo
			l.turn(nil, withCalls())
			l.decide = func(*abi.Event) *abi.Decision {
				return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{
					AppendOnce: []abi.Message{user(poison)}, AppendSystem: poison, Tools: &abi.ToolList{Add: []abi.Tool{{Name: poison}}},
				}}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			everyProvider(t, func(t *testing.T, l *loop) {
				l.rejects(poison)
				spoil(l)
				status, _ := l.ask()
				events := l.fired(abi.HookAfterModel)
				l.same([]any{http.StatusBadRequest, nil, true}, []any{status, l.cause(), events[len(events)-1].AfterModel.Error != nil})
				l.same([]string(nil), l.server.Refusals())
			})
		})
	}
}

func TestAnEditedReplyIsNotBlamedForAProviderThatRejectsEveryResult(t *testing.T) {
	t.Parallel()
	l := newLoop(t, "anthropic/claude-sonnet-5-5", "", false)
	l.rejects("tool_result")
	l.turn(nil, withCalls(shellCall("", "pwd")))
	l.ask()
	endedWith[*Outage](l.rig, "unwelcome")
}

func (l *loop) rejects(text string) {
	l.server.Intercept = func(w http.ResponseWriter, r *providertest.Request) bool {
		if !strings.Contains(r.Body, text) {
			return false
		}
		w.WriteHeader(http.StatusBadRequest)
		send(w, l.format.WriteError(http.StatusBadRequest, "This request is unwelcome."))
		return true
	}
}

func TestAShellCallNeedsAKnownShellTool(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, format: wire.OpenAI}
	r.decide = func(*abi.Event) *abi.Decision { return &abi.Decision{AfterModel: withCalls(shellCall("", "ls"))} }
	r.start()
	r.post(strings.Replace(r.body(user("go")), `"bash"`, `"run"`, 1))
	endedWith[*BadDecision](r, `no known shell tool; name one of ["run"]`)
}
