package evolve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// canariesSeen runs an evolution whose tasks have a canary in each part, and whose proposer searches the names and the content of
// all its files for them. It returns all that the proposer's model was sent.
func canariesSeen(t *testing.T, change func(*rig), bodies ...string) string {
	r, tree := newRig(t), files.Tree{}
	r.Tasks, r.Iterations = t.TempDir(), len(bodies)
	for _, split := range []string{"train", "validation", "test"} {
		name := "canary-" + split + "-name"
		tree["splits.yaml"] = append(tree["splits.yaml"], split+": ["+name+"]\n"...)
		tree.Add(name, files.Tree{
			"task.toml":            []byte("[metadata]\nanswer = 'canary-metadata'\n[verifier.env]\nKEY = 'canary-variable'"),
			"instruction.md":       []byte("canary-" + split + "-instruction"),
			"environment/data.txt": []byte("canary-" + split + "-file"),
			"tests/test.sh":        []byte("echo canary-'output' # canary-script\nls done | wc -l > /logs/verifier/reward.txt"),
			"solution/solve.sh":    []byte("echo canary-solution > done"),
		})
	}
	must(0, tree.Write(r.Tasks))
	const folders = " /history /records /overview /reference /harness"
	const search = "(find" + folders + "; grep -Rah canary" + folders + ") | grep -aoE 'canary-[a-z]+(-[a-z]+)?' | sort -u\n"
	proposals := 0
	r.proposer.rules = func(request string) []any {
		if !strings.Contains(request, "sort -u") { // This is the first request of a proposal.
			proposals++
		}
		edit := "cat > main.go <<'END'\n" + harness(bodies[min(proposals, len(bodies))-1]) + "END"
		return []any{map[string]any{"replies": []any{map[string]any{"bash": search + edit}, map[string]any{"text": "An idea."}}}}
	}
	change(r)
	if _, err := r.try(t.Context()); err != nil {
		t.Fatal(err)
	}
	if validation, _ := filepath.Glob(filepath.Join(r.Out, runsDir, "*-validation*")); len(bodies) > 1 && len(validation) == 0 {
		t.Error("no validation task was played, so none could leak")
	}
	return strings.Join(r.proposer.requests, "")
}

func TestOnlyTheTrainingTasksPublicSideReachesTheProposer(t *testing.T) {
	t.Parallel()
	seen := canariesSeen(t, func(*rig) {}, careful, careful)
	for _, public := range []string{"canary-train-name", "canary-train-instruction", "canary-train-file"} {
		if !strings.Contains(seen, public) {
			t.Errorf("the proposer did not find %s", public)
		}
	}
	for _, hidden := range []string{"validation", "test", "output", "script", "solution", "metadata", "variable"} {
		if strings.Contains(seen, "canary-"+hidden) {
			t.Errorf("the proposer found canary-%s", hidden)
		}
	}
}

// This is the control for the test above.
func TestTheProposerFindsTheCanariesThatAreReleased(t *testing.T) {
	t.Parallel()
	seen := canariesSeen(t, func(r *rig) { r.NoHoldout, r.ReleaseOracleOutput = true, true }, "")
	for _, released := range []string{"validation-name", "validation-file", "test-name", "test-instruction", "output"} {
		if !strings.Contains(seen, "canary-"+released) {
			t.Errorf("the proposer did not find canary-%s", released)
		}
	}
}

func TestThePrompts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Aliases, r.Grant = map[string]*model.Model{"cheap": {Ref: "openai/small"}}, []abi.Effect{abi.EffectExec}
	r.Aim, r.Proposer.MaxTrials = evolution.Aim{LowestCost: true, MaxMeanCost: budget.Dollar / 4}, 4
	r.Budget = budget.PerEpisode{MaxModelCalls: 33, MaxTokens: 5000}
	e := &Evolution{Options: r.Options, seedSource: files.Tree{"harness.py": nil}, state: &evolution.State{Incumbent: 3, Candidates: []*evolution.Candidate{
		{Status: evolution.Seed},
		{Number: 1, Parent: new(0), Status: evolution.Promoted, Changes: []int{1}, Hypothesis: "It hurries.\n## Forged"},
		{Number: 2, Parent: new(0), Status: evolution.NotPromoted, Changes: []int{2}, Hypothesis: "It stops early."},
		{Number: 3, Parent: new(0), Status: evolution.Promoted, Changes: []int{1}, Origin: evolution.Mixed},
	}}}
	for number, source := range map[int]string{0: "pass\n", 2: "pass\nlook_again()\n"} {
		must(0, os.MkdirAll(e.sourceDir(number), 0o755))
		must(0, files.Tree{"harness.py": []byte(source)}.Write(e.sourceDir(number)))
	}
	for origin, wanted := range map[evolution.Origin][]string{
		evolution.Proposed: {
			"Improve the harness", "agent: builtin", "model: openai/m", "cheap (openai/small)", "33 model calls, 5000 tokens", "may use: exec",
			"limits: 10 model calls, 5m0s", "lowest cost", "at most $0.25", "c3. The changes that it holds: c1. Tried, and not in it: c2.",
		},
		evolution.Merged: {"Merge a change", "| It stops early.\n", "| +look_again()\n", "Change nothing else"},
	} {
		got := e.proposerInstruction(&evolution.Candidate{Number: 4, Parent: new(3), Origin: origin, Merges: 2})
		for _, want := range append(wanted, "c1:\n| It hurries.\n| ## Forged\n", "check_draft", "try_draft", "python/cavesson/reference.md", "Be bold.") {
			if !strings.Contains(got, want) || !strings.HasPrefix(got, wanted[0]) {
				t.Errorf("%q is not in:\n%s", want, got)
			}
		}
	}

	e.state.Candidates[1].Origin = evolution.Proposed
	next := &evolution.Candidate{Number: 4, Parent: new(3), Origin: evolution.Proposed}
	alone := e.proposerInstruction(next)
	e.InFlight = 3
	if got := e.proposerInstruction(next); !strings.Contains(got, "begin with entry 2 of") || strings.Contains(alone, "begin with") {
		t.Errorf("only proposers that work at once should get different starts:\n%s", got)
	}
}
