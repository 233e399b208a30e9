//go:build tools

package evolve

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

func TestEachAgentTriesItsDraftAndIsWarned(t *testing.T) {
	t.Parallel()
	for name, provider := range map[string][2]string{"claude": {"anthropic/p", ""}, "codex": {"openai/p", "/v1"}, "gemini": {"gemini/p", ""}} {
		t.Run(name, func(t *testing.T) {
			r := newToolRig(t, writeStep(careful), toolStep(tryTool, "b"), map[string]any{"text": "An idea."})
			r.Proposer.Agent, r.Proposer.Model = installed(t, name), r.proposer.model(t, provider[0], provider[1])
			r.Proposer.Limits.ModelCalls = 3
			if c := must(r.proposeOnce(t.Context())).Candidates[1]; c.Status != evolution.Racing || c.Hypothesis != "An idea." {
				t.Errorf("got %+v", c)
			}
			expectIn(t, r.proposer.requests[2], "b: reward 1; c0 had 0.", "| carefully", "This is your last model call")
		})
	}
}

func TestADraftsLearningCountsAndIsKept(t *testing.T) {
	t.Parallel()
	const learns = `s.AppendSystem(s.Memory) }); harness.OnLearn(func(l *harness.Learn) { l.Keep("Take care.")`
	r := newToolRig(t, writeStep(learns), toolStep(tryTool, "a", "b"), toolStep(tryTool, "b"))
	r.Learn.Episodes, r.Learn.Tasks, r.Learn.Split = true, r.Tasks, "train"
	s := must(r.try(t.Context()))
	expectIn(t, r.answers()[1], "that takes 4 trials, and you have 3 left. The draft's learn hook alone needs 2")
	expectIn(t, r.answers()[2], "b: reward 1; c0 had 0.")
	if lessons := must(filepath.Glob(filepath.Join(r.Out, "learning", "*", "episodes"))); len(lessons) != 1 || s.Trials["c1-draft-1"] != 3 {
		t.Errorf("got the lessons %v and the trials %v", lessons, s.Trials)
	}
}

func TestAnOutageInADraftsTrialsDoesNotEndTheProposal(t *testing.T) {
	t.Parallel()
	r := newToolRig(t, writeStep(careful), toolStep(tryTool, "b"), toolStep(tryTool, "b"))
	r.worker.down = func(request string) bool { return strings.Contains(request, "Take care.") }
	if c := must(r.proposeOnce(t.Context())).Candidates[1]; c.Status != evolution.Racing {
		t.Errorf("got %+v", c)
	}
	expectIn(t, r.answers()[2], "b: no reward", "need not be your draft's fault", "you have left: 2.")
}

func TestDraftsLeaveRoomForTheCandidateAndTheTest(t *testing.T) {
	t.Parallel()
	r := newToolRig(t, writeStep(careful), toolStep(tryTool, "a", "b"), toolStep(tryTool, "b"))
	r.MaxTrials = 2 + 1 + 2 + 2*6 // The seed's run, one trial of a draft, the candidate's run and the final test.
	must(r.proposeOnce(t.Context()))
	expectIn(t, r.answers()[1], "the evolution has too few trials left")
	expectIn(t, r.answers()[2], "b: reward 1")
}

func TestTheProposersClockStopsForTrials(t *testing.T) {
	t.Parallel()
	r := newToolRig(t, writeStep(careful), toolStep(tryTool, "b"))
	e := must(Open(t.Context(), r.Options))
	defer e.Close()
	must(0, e.runSeed(t.Context()))
	must(0, e.updateHistory())
	config := must(e.proposerEpisode(t.Context(), &evolution.Candidate{Number: 1, Parent: new(0)}, must(e.scratch.Make())))
	var uncounted, inTool time.Duration
	began, decide := time.Time{}, config.StandIn.Decide
	config.StandIn.Decide = func(event *abi.Event) *abi.Decision {
		now := time.Now()
		began = cmp.Or(began, now)
		uncounted = now.Sub(began) - time.Duration(event.ElapsedMS)*time.Millisecond
		defer func() { inTool = max(inTool, time.Since(now)) }()
		return decide(event)
	}
	must(episode.Run(t.Context(), config, t.TempDir()))
	expectIn(t, r.answers()[1], "b: reward 1")
	if uncounted < inTool/2 {
		t.Errorf("the trial took %v, and the clock stood still for %v", inTool, uncounted)
	}
}
