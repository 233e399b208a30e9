package evolve

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// These bodies are pasted into a start hook, so each closes that hook and opens another.
const (
	deniesAll = `}); harness.BeforeTool(func(c *harness.ToolCall) { c.Deny("No.")`
	// This one differs at the start, and faults only later, on an output that the sample events do not have.
	faultsLate = careful + "})\n" + `harness.AfterTool(func(r *harness.ToolResult) { if strings.Contains(r.Output, "looked") { panic("late") }`
)

func bashStep(line string) any { return map[string]any{"bash": line} }

func writeStep(body string) any { return bashStep("cat > main.go <<'END'\n" + harness(body) + "END") }

func toolStep(name string, tasks ...string) any {
	arguments := map[string]any{}
	if tasks != nil {
		arguments["tasks"] = tasks
	}
	return map[string]any{"calls": []any{map[string]any{"name": name, "arguments": arguments}}}
}

// newToolRig sets up one proposal, whose proposer takes these steps. Under the seed the agent passes the task a and fails b, and if
// it is told to take care it passes both.
func newToolRig(t *testing.T, steps ...any) *rig {
	r := newRig(t, "")
	r.Proposer.MaxTrials, r.Proposer.Limits.ModelCalls = 3, 50
	r.proposer.rules = func(string) []any { return []any{map[string]any{"replies": steps}} }
	r.worker.rules = func(string) []any {
		return []any{
			map[string]any{"system": "Take care.", "replies": []any{bashStep("echo carefully; touch done")}},
			map[string]any{"task": "Seen a", "replies": []any{bashStep("touch done")}},
			map[string]any{"replies": []any{bashStep("echo looked")}},
		}
	}
	return r
}

// proposeOnce runs the seed and then the first proposal alone, and returns the state.
func (r *rig) proposeOnce(ctx context.Context) (*evolution.State, error) {
	e := must(Open(ctx, r.Options))
	defer e.Close()
	must(0, e.runSeed(ctx))
	must(0, e.updateHistory())
	if len(e.state.Candidates) == 1 {
		e.state.Candidates = append(e.state.Candidates, &evolution.Candidate{Number: 1, Parent: new(0), Status: evolution.Proposing, Origin: evolution.Proposed, Changes: []int{1}})
	}
	err := e.propose(ctx, e.state.Candidates[1])
	return e.state, err
}

// answers returns the result of each of the proposer's steps.
func (r *rig) answers() (all []string) {
	longest := slices.MaxFunc(r.proposer.requests, func(a, b string) int { return len(a) - len(b) })
	for _, m := range must(wire.Anthropic.Parse(longest)).Messages {
		for _, result := range m.ToolResults {
			all = append(all, result.Output)
		}
	}
	return all
}

func expectIn(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestCheckDraftShowsWhatADraftWouldDo(t *testing.T) {
	t.Parallel()
	check := toolStep(checkTool)
	r := newToolRig(t, check, writeStep(deniesAll), check, writeStep(faultsLate), check, writeStep(careful), check, toolStep(tryTool))
	r.Proposer.MaxTrials = 0
	must(r.proposeOnce(t.Context()))
	got := r.answers()
	expectIn(t, got[0], "It builds, but your change NEVER acts")
	expectIn(t, got[2], "lets NO command run", `b (repetition 1): first at before_tool in turn 1, on "echo looked", it denies a call: "No."`)
	expectIn(t, got[4], "FAULTS in 1 of the 2", "after_tool panicked at main.go:5: late")
	expectIn(t, got[6], "It builds, and does something new in 2", "1 of the 1 failing", "1 of the 1 passing", `changes the system prompt: "Take care."`,
		"the replay cannot tell on which tasks it matters")
	if strings.Contains(got[2], "cannot tell") {
		t.Errorf("a draft that acts after the start was warned: %s", got[2])
	}
	expectIn(t, got[7], `There is no tool "try_draft"`)
	if len(r.worker.requests) != 2*2 {
		t.Errorf("the seed's run takes 4 requests, and %d were made", len(r.worker.requests))
	}
}

func TestTryDraftRunsOnlyTrainingTasksWithinItsBudget(t *testing.T) {
	t.Parallel()
	steps := []any{
		toolStep(tryTool), writeStep(careful), toolStep(checkTool),
		toolStep(tryTool, "c"), toolStep(tryTool, "d"), toolStep(tryTool, "nothing"), toolStep(tryTool, "*"),
		toolStep(tryTool, "b"), toolStep(tryTool), writeStep(""), toolStep(tryTool, "a", "b"), toolStep(tryTool, "b"),
	}
	r := newToolRig(t, steps...)
	s := must(r.proposeOnce(t.Context()))
	got := r.answers()
	expectIn(t, got[0], "NEVER acts", "nothing was run")
	expectIn(t, got[3], "is not a training task's. There are 2, such as a, b.")
	if len(slices.Compact(slices.Clone(got[3:7]))) != 1 {
		t.Errorf("the answers tell held-out tasks from unknown ones: %q", got[3:7])
	}
	expectIn(t, got[7], "b: reward 1; c0 had 0.\nTrials that you have left: 2.", "| echo carefully; touch done", "HARNESS start", `[wrote "/app/done"`)
	expectIn(t, got[8], "b: reward 1; c0 had 0.\na: reward 1; c0 had 1.\nTrials that you have left: 1.")
	expectIn(t, got[10], "that takes 2 trials, and you have 1 left")
	expectIn(t, got[11], "b: reward 0; c0 had 0. It is the very same episode")
	if s.Trials["c1-draft-1"] != 1 || s.Trials["c1-draft-2"] != 1 || s.Trials["c1-draft-3"] != 1 || len(r.worker.requests) != 2*2+2*2 {
		t.Errorf("got the trials %v, in %d requests", s.Trials, len(r.worker.requests))
	}
	if all := strings.Join(r.proposer.requests, ""); strings.Contains(all, "HELD-OUT") || strings.Contains(all, "ORACLE-CANARY") {
		t.Error("a tool showed an oracle's output or a held-out task")
	}

	// The control: the same tools give the canaries away once the operator has released them.
	r = newToolRig(t, writeStep(`s.AppendSystem(s.Instruction[len(s.Instruction)-12:])`), toolStep(checkTool), toolStep(tryTool, "c"))
	r.NoHoldout, r.ReleaseOracleOutput, r.Only = true, true, strings.Split("abcdef", "")
	must(r.proposeOnce(t.Context()))
	expectIn(t, r.answers()[1], "HELD-OUT c")
	expectIn(t, r.answers()[2], "HELD-OUT c", "ORACLE-CANARY")
}

func TestADraftIsNotPaidForTwice(t *testing.T) {
	t.Parallel()
	r := newToolRig(t, writeStep(careful), toolStep(tryTool, "b"), toolStep(tryTool, "a"))
	r.Resume = true
	r.proposer.down = func(request string) bool { return strings.Contains(request, "you have left: 1.") }
	if s, err := r.proposeOnce(t.Context()); err == nil || s.Candidates[1].Status != evolution.Proposing {
		t.Fatalf("the proposer's outage gave %v, and %+v", err, s.Candidates[1])
	}
	paid := len(r.worker.requests)
	before := r.answers()
	r.proposer.down, r.proposer.requests = nil, nil
	s := must(r.proposeOnce(t.Context()))
	runs := must(filepath.Glob(filepath.Join(r.Out, runsDir, "c1-draft-*")))
	if s.Candidates[1].Status != evolution.Racing || len(r.worker.requests) != paid || len(runs) != 2 || !slices.Equal(before, r.answers()) {
		t.Errorf("%s after %d more requests in %v:\n%q\n%q", s.Candidates[1].Status, len(r.worker.requests)-paid, runs, before, r.answers())
	}
}

func TestAnUnfinishedProposalIsRefused(t *testing.T) {
	t.Parallel()
	r := newToolRig(t, writeStep(careful), bashStep("true"), bashStep("true"), bashStep("true"), bashStep("true"))
	r.Resume, r.Proposer.Limits.ModelCalls = true, 4
	for range 2 {
		s := must(r.proposeOnce(t.Context()))
		c := s.Candidates[1]
		if c.Status != evolution.Refused || len(r.proposer.requests) != 4 || len(r.worker.requests) != 2*2 {
			t.Fatalf("got %+v after %d requests", c, len(r.proposer.requests))
		}
		expectIn(t, c.Reason, "the proposer did not finish: it used up --proposer-max-model-calls")
		c.Status, c.Reason = evolution.Proposing, "" // Pretend that a kill came between the episode and the save.
		must(0, s.Save(r.Out))
	}
	if strings.Contains(r.proposer.requests[0], "thrown away. It is finished") {
		t.Error("the first call had a warning")
	}
	expectIn(t, r.proposer.requests[1], "You have 3 model calls left")
	expectIn(t, r.proposer.requests[3], "This is your last model call")
	expectIn(t, fmt.Sprintf("%s", must(build.Source(evolution.SourceDir(r.Out, 1)))), careful)
}
