package host

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
)

func lineOf(t *testing.T, text string) int {
	source, err := os.ReadFile("testdata/faulty/main.go")
	before, _, found := strings.Cut(string(source), text)
	if !found {
		t.Fatalf("no %q in the guest (%v)", text, err)
	}
	return strings.Count(before, "\n") + 1
}

func TestFaultsNameTheirCause(t *testing.T) {
	fuel := map[string]int64{}
	eachEngine(t, func(t *testing.T, engine string) {
		m := faulty(t, Config{Name: "bad", Engine: engine, Limits: Limits{Fuel: 5e8, LogBytes: 1 << 20, Effects: 1000}})
		for _, c := range []struct {
			task string
			kind FaultKind
			text string
		}{
			{"panic", FaultPanic, fmt.Sprintf("bad: start panicked at main.go:%d: assignment to entry in nil map", lineOf(t, `empty["a"]`))},
			{"panic in a library", FaultPanic, fmt.Sprintf("panicked at main.go:%d: strings: negative Repeat count", lineOf(t, `Repeat("a"`))},
			{"panic with escapes", FaultPanic, `: \x1b[2Jgone\n`},
			{"loop", FaultFuel, "bad: start ran out of fuel"},
			{"allocate", FaultMemory, "(the limit is 96 MiB)"},
			{"recurse", FaultStack, "bad: start overflowed its stack"},
			{"sleep", FaultLimit, "bad: start tried to sleep"},
			{"block", FaultPanic, "deadlock"},
			{"exit", FaultExit, "bad: start exited with status 0"},
			{"flood", FaultLimit, "bad: start flooded its log"},
			{"undeclared effect", FaultEffect, "harness.Needs(harness.EffectExec)"},
			{"endless effects", FaultLimit, "more than 1000 effects"},
			{"huge decision", FaultLimit, "the limit is 16 MiB"},
			{"bad decision", FaultDecision, "unknown effort"},
			{"late hook", FaultPanic, "must be declared in init"},
		} {
			t.Run(c.task, func(t *testing.T) {
				in := start(t, m, grantAll)
				r, err := in.Call(t.Context(), task(c.task))
				wantFault(t, err, c.kind, c.text)
				if first, seen := fuel[c.task]; seen && first != r.Fuel {
					t.Errorf("the engines used %d and %d fuel", first, r.Fuel)
				}
				fuel[c.task] = r.Fuel
				if len(r.Log) > 1<<20 {
					t.Errorf("the log holds %d bytes", len(r.Log))
				}
				if _, err := in.Call(t.Context(), task("")); !errors.Is(err, ErrClosed) {
					t.Errorf("after the fault: %v", err)
				}
			})
		}
		m = faulty(t, Config{Engine: engine})
		for _, harmless := range []string{"nap", "litter", "effect", "large decision"} {
			call(t, start(t, m, grantAll), task(harmless))
		}
	})
}

func TestDecisionsAreBoundedInTotal(t *testing.T) {
	in := start(t, faulty(t, Config{Limits: Limits{TotalMessageBytes: 3 << 20}}), grantAll)
	call(t, in, task("large decision"))
	call(t, in, task("large decision"))
	_, err := in.Call(t.Context(), task("large decision"))
	wantFault(t, err, FaultLimit, "more than 3 MiB")
}

func TestTheGuestSeesOnlyItsEvents(t *testing.T) {
	if _, err := os.ReadFile("/etc/passwd"); err != nil || len(os.Environ()) == 0 {
		t.Fatalf("the control, this process, sees no file or environment: %v", err)
	}
	m := faulty(t, Config{})
	look := func(seed uint64) []string {
		e := task("look around")
		e.ElapsedMS, e.Seed = 61_000, seed
		return call(t, start(t, m, grantAll), e).Decision.Notes
	}
	first := look(1)
	if want := "true [] [] at 2000-01-01 00:01:01"; first[0] != want {
		t.Errorf("the guest saw %q, want %q", first[0], want)
	}
	if again, other := look(1), look(2); !slices.Equal(first, again) || first[1] == other[1] {
		t.Errorf("random bytes for seeds 1, 1 and 2: %s, %s, %s", first[1], again[1], other[1])
	}
}

func TestStateLastsForOneInstance(t *testing.T) {
	m := faulty(t, Config{})
	a, b := start(t, m, grantAll), start(t, m, grantAll)
	call(t, a, task("one"))
	call(t, a, task("two"))
	got := slices.Concat(call(t, a, task("three")).Decision.Notes, call(t, b, task("four")).Decision.Notes)
	if diff := cmp.Diff([]string{"one,two,three", "four"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLoadsBehaveAlike(t *testing.T) {
	var first Result
	for i, engine := range append(engines, engines...) {
		r := call(t, start(t, faulty(t, Config{Engine: engine}), grantAll), task("churn"))
		if i == 0 {
			first = r
		}
		if diff := cmp.Diff(first, r); diff != "" || len(r.Decision.Notes) != 4 {
			t.Errorf("on %s, %v (-first +got):\n%s", engine, r.Decision.Notes, diff)
		}
	}
}

func TestEffectsNeedAGrant(t *testing.T) {
	m := faulty(t, Config{Name: "bad"})
	_, err := m.Start(Effects{abi.EffectExec: answerAll})
	wantFault(t, err, FaultRefused, "bad: it needs the model effect")

	outage := errors.New("outage")
	in := start(t, m, Effects{abi.EffectModel: func(context.Context, *abi.EffectCall) (*abi.EffectReply, error) { return nil, outage }})
	if _, err := in.Call(t.Context(), task("effect")); !errors.Is(err, outage) || errors.As(err, new(*Fault)) {
		t.Errorf("an effect's error became %#v", err)
	}
}

func TestInvalidDecisions(t *testing.T) {
	if err := checkDecision(new(shell("ls")), &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Arguments: new("{}")}}); err == nil {
		t.Error("a shell's arguments were rewritten, behind the back of hooks that read its command")
	}
	tool := func(d abi.BeforeToolDecision) *abi.Decision { return &abi.Decision{BeforeTool: &d} }
	starting := func(d abi.StartDecision) *abi.Decision { return &abi.Decision{Start: &d} }
	appending := func(m abi.Message) *abi.Decision {
		return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: []abi.Message{m}}}
	}
	for _, c := range []struct {
		hook abi.Hook
		d    *abi.Decision
		want string
	}{
		{abi.HookStop, starting(abi.StartDecision{}), "belongs to start"},
		{abi.HookStop, &abi.Decision{Stop: &abi.StopDecision{ContinueWith: new(" ")}}, "needs a message"},
		{abi.HookBeforeTool, tool(abi.BeforeToolDecision{Deny: new(""), Answer: new("")}), "only one"},
		{abi.HookBeforeTool, tool(abi.BeforeToolDecision{Command: new("ls")}), "not a shell tool"},
		{abi.HookBeforeTool, tool(abi.BeforeToolDecision{Arguments: new("[]")}), "JSON object"},
		{abi.HookBeforeTool, tool(abi.BeforeToolDecision{Arguments: new("")}), "JSON object"},
		{abi.HookStart, starting(abi.StartDecision{Tools: []abi.Tool{{Name: "a b"}}}), "letters, digits"},
		{abi.HookStart, starting(abi.StartDecision{Tools: []abi.Tool{{Name: "a"}, {Name: "a"}}}), "two tools"},
		{abi.HookStart, starting(abi.StartDecision{Tools: []abi.Tool{{Name: "a", Schema: "{}"}}}), "schema"},
		{abi.HookStart, starting(abi.StartDecision{Params: &abi.ModelParams{Temperature: new(math.NaN())}}), "temperature"},
		{abi.HookBeforeModel, appending(abi.Message{Text: "a"}), "needs a role"},
		{abi.HookBeforeModel, appending(abi.Message{Role: abi.RoleUser, Text: " "}), "is empty"},
		{abi.HookBeforeModel, appending(abi.Message{Role: abi.RoleUser, ToolCalls: make([]abi.ToolCall, 1)}), "must be assistant"},
		{abi.HookBeforeModel, appending(abi.Message{Role: abi.RoleUser, Images: []abi.Image{{MediaType: `image/"`, Data: []byte{1}}}}), "media type"},
	} {
		if err := checkDecision(&abi.Event{Hook: c.hook, BeforeTool: &abi.ToolCall{}}, c.d); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
