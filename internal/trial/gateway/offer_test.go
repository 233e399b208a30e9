package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func TestAMessageForOneCallKeepsTheCache(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		for turn, note := range []string{"note-a", "note-b", "note-c"} {
			reply := l.turn(&abi.BeforeModelDecision{AppendOnce: []abi.Message{user(note)}}, nil)
			sent := l.lastSent()
			l.same([]any{note, 1}, []any{sent.Messages[len(sent.Messages)-1].Text, strings.Count(sent.Body, "note-")})
			if turn > 0 && reply.Usage.CachedTokens < 4000 {
				t.Errorf("turn %d used %+v", turn+1, reply.Usage)
			}
		}
		l.turn(nil, nil)
		l.same([]any{false, []string(nil)}, []any{strings.Contains(l.lastSent().Body, "note-"), l.server.Refusals()})
	})
}

// Claude Code ends a request with a system message, which has to stay last.
func TestABreakpointMovesInFrontOfAMessageForOneCall(t *testing.T) {
	t.Parallel()
	r := must(wire.Anthropic.Parse(`{"model":"m","messages":[{"role":"user","content":"task"},` +
		`{"role":"system","content":[{"type":"text","text":"reminder","cache_control":{"type":"ephemeral"}}]}]}`))
	sent := must(wire.Anthropic.Parse(wire.Anthropic.Rewrite(r, wire.Edit{Once: wire.Anthropic.Encode(user("once"))})))
	for i, text := range []string{"task", "once", "reminder"} {
		if m := sent.Messages[i]; m.Text != text || strings.Contains(m.Raw, "cache_control") != (i == 0) {
			t.Errorf("message %d is %s", i, m.Raw)
		}
	}
}

func TestASystemPromptForOneCall(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		l.same(nil, l.Steer(&abi.StartDecision{AppendSystem: "start"}))
		for _, c := range []struct {
			decision abi.BeforeModelDecision
			want     string
		}{
			{abi.BeforeModelDecision{AppendSystem: "more"}, "sys\n\nstart\n\nmore"},
			{abi.BeforeModelDecision{System: new("new"), AppendSystem: "more"}, "new\n\nmore"},
			{abi.BeforeModelDecision{System: new("")}, ""},
			{abi.BeforeModelDecision{}, "sys\n\nstart"},
		} {
			l.turn(&c.decision, nil)
			l.same(c.want, l.lastSent().System)
		}
		l.same([]string(nil), l.server.Refusals())
	})
}

func TestToolsForOneCall(t *testing.T) {
	everyProvider(t, func(t *testing.T, l *loop) {
		l.same(nil, l.Steer(&abi.StartDecision{Tools: []abi.Tool{{Name: "own"}, {Name: "spare"}}, HideTools: []string{"view", "spare"}}))
		list := &abi.ToolList{Keep: []string{"view", "spare"}, Add: []abi.Tool{{Name: "added"}}}
		call := l.turn(&abi.BeforeModelDecision{Tools: list}, nil).Message.ToolCalls[0]
		l.same([]string{"view", "spare", "added"}, l.sentTools())
		l.same([]any{notAvailable("bash"), 0}, []any{l.denial(call), len(l.fired(abi.HookBeforeTool))})
		l.same("", l.denial(abi.ToolCall{Name: "view"}))

		call = l.turn(nil, nil).Message.ToolCalls[0]
		l.same([]string{"bash", "own"}, l.sentTools())
		l.same([]string{"", notAvailable("view")}, []string{l.denial(call), l.denial(abi.ToolCall{Name: "view"})})

		list.Add[0].Description = "Another description unbinds thinking too."
		l.turn(&abi.BeforeModelDecision{Tools: list}, nil)
		l.same([]string(nil), l.server.Refusals())
		_, _ = agentHooks{l.Gateway}.BeforeTool("", &abi.ToolCall{Name: "added"})
		endedWith[*BadDecision](l.rig, "answer or deny")
	})
}

func TestBadDecisionsForOneCall(t *testing.T) {
	t.Parallel()
	for want, d := range map[string]abi.BeforeModelDecision{
		`no tool "Bash" to keep; the tools are ["bash"]`: {Tools: &abi.ToolList{Keep: []string{"Bash"}}},
		`already a tool "bash"`:                          {Tools: &abi.ToolList{Add: []abi.Tool{{Name: "bash"}}}},
		"does not follow its call":                       {AppendOnce: []abi.Message{answered("x", "")}},
	} {
		r := &rig{t: t, format: wire.OpenAI, config: Config{ToolHooks: true}}
		r.decide = func(*abi.Event) *abi.Decision { return &abi.Decision{BeforeModel: &d} }
		r.start()
		r.post(r.body(user("go")))
		endedWith[*BadDecision](r, want)
		r.spentCalls(0, 0)
	}
}

func TestTheToolsInsideCodexsScript(t *testing.T) {
	t.Parallel()
	tools := []wire.Tool{{Name: "exec", Raw: "{ exec_command(args) } { apply_patch(input) } { clock__sleep(args) }"}, {Name: "wait"}}
	for keep, want := range map[string][]bool{"exec": {true, false, true}, "exec apply_patch": {false, true, false}, "clock.sleep": {false, false, true}} {
		r := &rig{t: t, format: wire.Responses}
		r.start()
		r.same(nil, r.Steer(&abi.StartDecision{HideTools: []string{"apply_patch"}}))
		turn := &turn{Gateway: r.Gateway, agentRequest: &agentRequest{parsed: &wire.Request{Tools: tools}}}
		edit := must(turn.offerTools(wire.Edit{}, &abi.ToolList{Keep: strings.Fields(keep)}))
		r.same(want, []bool{turn.offer.allows("exec_command"), turn.offer.allows("apply_patch"), turn.offer.allows("clock.sleep")})
		r.same(false, edit.HideTools["exec"])
	}
}

func TestContextWindow(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "script.yaml")
	if err := os.WriteFile(path, []byte("context_window: 8000\nrules: []"), 0o644); err != nil {
		t.Fatal(err)
	}
	for alias, want := range map[string]uint64{"": 8000, "big": 0} {
		r := &rig{t: t, format: wire.OpenAI, config: Config{Model: must(model.Resolve("scripted/"+path, "", os.Getenv))}}
		r.start()
		r.same(nil, r.Steer(&abi.StartDecision{Params: &abi.ModelParams{Model: alias}}))
		r.expect(200, user("go"))
		r.same(want, r.fired(abi.HookBeforeModel)[0].BeforeModel.ContextWindow)
	}
	listed := newLoop(t, "openai/gpt-4o", "", false)
	listed.turn(nil, nil)
	listed.same(uint64(128_000), listed.fired(abi.HookBeforeModel)[0].BeforeModel.ContextWindow)
}
