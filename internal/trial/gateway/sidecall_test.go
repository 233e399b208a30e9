package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
)

// step makes a side call, and adds the reply and its results to it as a harness's loop does.
func (l *loop) step(ask *abi.ModelCall) {
	l.t.Helper()
	reply, failure, err := l.Ask(ask)
	if err != nil || failure != nil || len(reply.ToolCalls) != 1 {
		l.t.Fatalf("got %+v, %v, %v", reply, failure, err)
	}
	said := abi.Message{Role: abi.RoleAssistant, Text: reply.Text, ToolCalls: reply.ToolCalls}
	ask.Messages = append(ask.Messages, said, responseTo(said, "output"))
}

func newSideLoop() *abi.ModelCall {
	return &abi.ModelCall{System: "sys", Messages: []abi.Message{longTask}, Tools: []abi.Tool{{Name: "bash"}}}
}

func TestASideLoopKeepsItsReasoningAndItsCache(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		ask := newSideLoop()
		for range 3 {
			l.step(ask)
		}
		l.expectReasoning(2)
		if u := l.budget.Usage(); u.CachedTokens < u.InputTokens/2 {
			t.Errorf("the loop used %+v", u)
		}
		ask.Messages[5].Text = "The harness's words."
		l.step(ask)
		l.expectReasoning(3)
		l.same("The harness's words.", l.lastSent().Messages[5].Text)
	})
}

func TestASideLoopThatChangesItsPromptLosesOnlyBoundThinking(t *testing.T) {
	t.Parallel()
	l, ask := newLoop(t, "anthropic/claude-sonnet-5-5", `"signature"`, true), newSideLoop()
	l.step(ask)
	l.step(ask)
	ask.Messages[2].ToolResults[0].Output = "shortened"
	l.step(ask)
	l.expectReasoning(1)
	l.step(ask)
	l.expectReasoning(2)

	other := newSideLoop() // gets the same calls, with thinking that is signed for another prompt
	other.System = "another"
	l.step(other)
	l.step(ask)
	l.expectReasoning(3)
}

func TestOnlyASideCallInALoopWritesToTheCache(t *testing.T) {
	t.Parallel()
	l, ask := newLoop(t, "anthropic/claude-sonnet-5-5", "", true), &abi.ModelCall{Messages: []abi.Message{longTask}}
	l.step(ask)
	l.same(int64(0), l.budget.Usage().CacheWriteTokens)
	l.step(ask)
	l.same(true, l.budget.Usage().CacheWriteTokens > 0)
}

// needsTools makes the provider reject a history of tool calls without tools, as Bedrock does.
func (l *loop) needsTools() {
	l.server.Intercept = func(w http.ResponseWriter, r *providertest.Request) bool {
		if sent := must(l.format.Parse(r.Body)); len(sent.Tools) > 0 || len(sent.Messages) == 1 {
			return false
		}
		w.WriteHeader(http.StatusBadRequest)
		send(w, l.format.WriteError(http.StatusBadRequest, "The toolConfig field must be defined when using toolUse and toolResult content blocks."))
		return true
	}
}

func TestAHistoryOfCallsWithoutTools(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		l.needsTools()
		expectIdleTool := func() {
			t.Helper()
			l.same([]string{"bash"}, l.sentTools())
			l.same(true, strings.Contains(strings.ToLower(l.lastSent().Body), `"none"`))
		}
		ask := newSideLoop()
		l.step(ask)
		ask.Tools = nil
		l.step(ask)
		expectIdleTool()

		l.turn(nil, nil)
		l.turn(&abi.BeforeModelDecision{Tools: new(abi.ToolList)}, nil)
		expectIdleTool()
		l.turn(nil, nil)
		l.same([]string(nil), l.server.Refusals())
	})
}
