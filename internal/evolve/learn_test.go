package evolve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// learner is the body of a harness that takes care once it has seen an episode fail. The text is pasted into a start hook,
// so it closes that hook and opens a learn hook.
const learner = `s.AppendSystem(s.Memory) })
harness.OnLearn(func(l *harness.Learn) { if l.Examples[0].Episode.Reward == 0 { l.Keep("Take care.") }`

func TestACandidateLearnsOnceAndKeepsItsMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t, learner)
	r.Learn.Episodes, r.Learn.Tasks, r.Learn.Split = true, r.Tasks, "train"
	s := r.expect("iterations", evolution.Seed, evolution.Promoted)
	lessons := must(filepath.Glob(filepath.Join(r.Out, "learning", "*", "episodes")))
	if !s.Gain || len(lessons) != 1 || s.Trials["c1-learning"] != 2 || s.Candidates[1].MemoryDigest == "" {
		t.Errorf("%s, after the lessons %v and the trials %v", s.Verdict, lessons, s.Trials)
	}
	if got := must(os.ReadFile(filepath.Join(r.Out, "winner", "memory"))); string(got) != "Take care." {
		t.Errorf("the winner's memory is %q", got)
	}
	r.expectShown("may have a learn hook")
}

func TestALearnHookIsRefusedUnlessTheOperatorAsks(t *testing.T) {
	t.Parallel()
	if s := newRig(t, learner).expect("iterations", evolution.Seed, evolution.Refused); !strings.Contains(s.Candidates[1].Reason, "which this evolution does not fire") {
		t.Errorf("got %q", s.Candidates[1].Reason)
	}
}

func TestACandidateThatCannotLearnIsRefused(t *testing.T) {
	t.Parallel()
	const opening = `}) ; harness.Needs(harness.EffectModel); harness.OnLearn(func(l *harness.Learn) { if strings.Contains(l.Examples[0].Instruction, "Seen") { `
	r := newRig(t, opening+`panic("no") }`, opening+`harness.Ask("Poison.") }`)
	r.Learn.Episodes, r.Learn.Tasks, r.Learn.Split, r.Grant = true, r.Tasks, "train", []abi.Effect{abi.EffectModel}
	r.worker.down = func(request string) bool { return strings.Contains(request, "Poison.") }
	s := r.expect("iterations", evolution.Seed, evolution.Refused, evolution.Refused)
	if !strings.Contains(s.Candidates[1].Reason, "learn panicked") || !strings.Contains(s.Candidates[2].Reason, "c2 could not learn") {
		t.Errorf("got %q and %q", s.Candidates[1].Reason, s.Candidates[2].Reason)
	}
}
