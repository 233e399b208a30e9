package host

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
)

// The conformance kit: every SDK's guest, on every engine, makes these decisions, and the engines agree on the fuel.

// guests lists the conformance guests. The build tag "tools" adds those that need other toolchains.
var guests = map[string]func(testing.TB) []byte{
	"go": func(t testing.TB) []byte { return goGuest(t, "conformance") },
}

type exchange struct {
	event   abi.Event
	effect  *abi.EffectCall
	reply   *abi.EffectReply
	more    []effectStep // the effects that follow the first
	want    abi.Decision
	counted bool // the guest notes the event's common fields first
	log     string
}

type effectStep struct {
	call  *abi.EffectCall
	reply *abi.EffectReply
}

func (x exchange) steps() []effectStep {
	if x.effect == nil {
		return nil
	}
	return append([]effectStep{{x.effect, x.reply}}, x.more...)
}

func shell(command string) abi.Event {
	return abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &abi.ToolCall{ID: "c", Name: "bash", Kind: abi.ToolKindShell, Command: command}}
}

func turn(conversation string, texts ...string) abi.Event {
	e := abi.Event{Hook: abi.HookBeforeModel, Conversation: conversation, BeforeModel: &abi.BeforeModel{TokensUsed: 9, ContextTokens: 4}}
	for _, text := range texts {
		e.BeforeModel.Messages = append(e.BeforeModel.Messages, abi.Message{Role: abi.RoleUser, Text: text})
	}
	return e
}

func conformanceScript() []exchange {
	tool := func(d abi.BeforeToolDecision) abi.Decision { return abi.Decision{BeforeTool: &d} }
	user := func(text string) []abi.Message { return []abi.Message{{Role: abi.RoleUser, Text: text}} }
	look := &abi.EffectCall{Model: &abi.ModelCall{Params: &abi.ModelParams{}, Messages: []abi.Message{
		{Role: abi.RoleUser, Text: "look", Images: []abi.Image{{MediaType: "image/png", Data: []byte{0x89, 0}}}},
	}}}
	dropping := turn("main", "c")
	dropping.BeforeModel.Dropped = 2
	return []exchange{
		{counted: true, event: abi.Event{Hook: abi.HookStart, Start: &abi.Start{
			Instruction: "do it", Agent: "builtin", Tools: []string{"bash"}, CanDefineTools: true, Models: []string{"big", "small"},
			Memory: "kept", Attempt: 2, AttemptInput: "input", ContextWindow: 200_000,
		}}, want: abi.Decision{Notes: []string{"memory kept; attempt 2 input; window 200000"}, Start: &abi.StartDecision{
			System: new("builtin"), AppendSystem: "one\n\ntwo", Task: new("task"), AppendTask: "big,small", HideTools: []string{"bash"},
			Tools: []abi.Tool{{Name: "late"}}, Params: &abi.ModelParams{Temperature: new(0.5), MaxOutputTokens: 100},
		}}},

		{counted: true, event: turn("main", "a", "append"), want: abi.Decision{
			Notes:       []string{"a,append,appended; 2 new; tokens 9 4"},
			BeforeModel: &abi.BeforeModelDecision{Append: user("appended"), Params: &abi.ModelParams{Model: "small", Effort: abi.EffortHigh}},
		}},
		{counted: true, event: turn("2", "other"), want: abi.Decision{Notes: []string{"other; 1 new; tokens 9 4"}}},
		{counted: true, event: turn("main", "replace"), want: abi.Decision{
			Notes:       []string{"summary,appended,replace; 1 new; tokens 9 4"},
			BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{From: 0, To: 2, Messages: user("summary")}}},
		}},
		{counted: true, event: turn("main", "b"), want: abi.Decision{Notes: []string{"summary,appended,replace,b; 1 new; tokens 9 4"}}},
		{counted: true, event: dropping, want: abi.Decision{Notes: []string{"summary,appended,c; 1 new; tokens 9 4"}}},

		{counted: true, event: abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{Reply: &abi.Message{Text: "ok"}, Finish: abi.FinishDone}}},
		{counted: true, event: abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{Error: &abi.Error{Kind: abi.ErrorKindTooLong}}},
			want: abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: new("")}}},
		{counted: true, event: abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{
			Reply: &abi.Message{Text: "this", ToolCalls: []abi.ToolCall{{ID: "c"}}}, Finish: abi.FinishLength, InputTokens: 7, OutputTokens: 8,
		}}, want: abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: new("shorter than this, 1 calls, 7 8")}}},

		{event: shell("allow")},
		{event: shell("print"), log: "printed\n"},
		{event: shell("deny"), want: tool(abi.BeforeToolDecision{Deny: new("no")})},
		{event: shell("rewrite"), want: tool(abi.BeforeToolDecision{Command: new("rewritten")})},
		{event: abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &abi.ToolCall{Name: "read", Command: "arguments"}},
			want: tool(abi.BeforeToolDecision{Arguments: new(`{"a":1}`)})},
		{event: abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &abi.ToolCall{Name: "echo", Arguments: `{"b":2}`}},
			want: tool(abi.BeforeToolDecision{Answer: new(`{"b":2}`)})},
		{event: abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &abi.ToolCall{ID: "c9", Name: "late"}},
			want: tool(abi.BeforeToolDecision{Answer: new("late c9")})},
		{event: shell("exec"), effect: &abi.EffectCall{Exec: &abi.ExecCall{Command: "cat", Stdin: "in", TimeoutMS: 2000}},
			reply: &abi.EffectReply{Exec: &abi.ExecReply{Output: "out", ExitCode: -1, TimedOut: true}},
			want:  tool(abi.BeforeToolDecision{Answer: new("out -1 true false")})},
		{event: shell("model"), effect: look, reply: &abi.EffectReply{Model: &abi.ModelReply{Text: "a cat"}},
			want: tool(abi.BeforeToolDecision{Answer: new("a cat")})},
		{event: shell("model"), effect: look, reply: &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindBudget, Message: "spent"}},
			want: tool(abi.BeforeToolDecision{Answer: new("budget: spent")})},

		{counted: true, event: abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: &abi.ToolCall{}, Output: "x\xff\x00\xc3"}},
			want: abi.Decision{AfterTool: &abi.AfterToolDecision{Output: new("\xff\x00\xc3")}}},
		{counted: true, event: abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: &abi.ToolCall{}, Output: "x"}},
			want: abi.Decision{AfterTool: &abi.AfterToolDecision{Output: new("")}}},
		{counted: true, event: abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: &abi.ToolCall{Command: "ls"}, ExitCode: 2, DurationMS: 30}},
			want: abi.Decision{AfterTool: &abi.AfterToolDecision{Append: "ls gave 2 in 30"}}},

		{counted: true, event: abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: "done"}},
			want: abi.Decision{Stop: &abi.StopDecision{ContinueWith: new("do it")}}},
		{counted: true, event: abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: "done", Refused: 1}}, want: abi.Decision{End: new("done!")}},
	}
}

// conform plays the script on a fresh instance, and returns the fuel of each call.
func conform(t *testing.T, m *Module) (fuel []int64) {
	var steps []effectStep
	var asked []*abi.EffectCall
	effect := func(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
		asked = append(asked, call)
		if len(asked) > len(steps) {
			return nil, fmt.Errorf("an unexpected %v effect", call.Effect())
		}
		return steps[len(asked)-1].reply, nil
	}
	in, counted := start(t, m, granting(effect)), 0
	for i, x := range slices.Concat(conformanceScript(), learningScript(), attemptScript(), oneCallScript(), fileScript(), agentScript(), loopScript()) {
		steps, asked = x.steps(), nil
		var calls []*abi.EffectCall
		for _, step := range steps {
			calls = append(calls, step.call)
		}
		e := &x.event
		e.Turn, e.ElapsedMS, e.Seed, e.Left = uint32(i), uint64(i*10), 1<<63, &abi.Budget{ModelCalls: 1, Tokens: 2, TimeMS: 3}
		if x.counted {
			counted++
			common := fmt.Sprintf("call %d turn %d at %d left 1 2 3 seed %d in %s", counted, i, i*10, e.Seed, e.Conversation)
			x.want.Notes = append([]string{common}, x.want.Notes...)
		}
		r := call(t, in, e)
		if diff := cmp.Diff([]any{&x.want, calls, x.log}, []any{r.Decision, asked, r.Log}); diff != "" {
			t.Errorf("event %d, %v (-want +got):\n%s", i, e.Hook, diff)
		}
		fuel = append(fuel, r.Fuel)
	}
	return fuel
}

func TestConformance(t *testing.T) {
	for language, build := range guests {
		var first []int64
		for _, engine := range engines {
			t.Run(language+"/"+engine, func(t *testing.T) {
				m := load(t, build(t), Config{Name: "kit", Engine: engine})
				checkConformanceManifest(t, m.Manifest())
				for range 2 { // the second instance starts afresh
					fuel := conform(t, m)
					if first == nil {
						first = fuel
					}
					if diff := cmp.Diff(first, fuel); diff != "" || fuel[0] == 0 {
						t.Errorf("fuel %v (-first +got):\n%s", fuel, diff)
					}
				}
				checkConformanceRandom(t, m)
				_, err := start(t, m, grantAll).Call(t.Context(), new(shell("panic")))
				if language == "python" {
					wantFault(t, err, FaultPanic, "kit: before_tool raised RuntimeError at harness.py:")
				} else {
					wantFault(t, err, FaultPanic, "kit: before_tool panicked at ")
				}
				wantFault(t, err, FaultPanic, ": on purpose")
			})
		}
	}
}

func checkConformanceManifest(t *testing.T, got *abi.Manifest) {
	want := &abi.Manifest{
		Revision: abi.Revision, Name: "conformance", Effects: allEffects,
		Hooks: []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookAfterModel, abi.HookBeforeTool, abi.HookAfterTool, abi.HookStop, abi.HookLearn},
		Tools: []abi.Tool{{Name: "echo", Description: "Echoes.", Schema: `{"type":"object"}`}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("manifest (-want +got):\n%s", diff)
	}
}

func checkConformanceRandom(t *testing.T, m *Module) {
	draw := func(seed uint64) string {
		e := shell("random")
		e.Seed = seed
		return *call(t, start(t, m, grantAll), &e).Decision.BeforeTool.Answer
	}
	if a, again, b := draw(1), draw(1), draw(2); a != again || a == b {
		t.Errorf("seeds 1, 1 and 2 drew %s, %s and %s", a, again, b)
	}
}
