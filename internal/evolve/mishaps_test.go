//go:build tools

// These need only Go, but each runs whole evolutions, which is too slow for `make test`.

package evolve

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

func TestAResumeRepeatsTheVerdictOrSaysWhatChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.Resume = true
	r.expect("iterations", evolution.Seed, evolution.Promoted)
	paid := len(r.worker.requests) + len(r.proposer.requests)
	s := r.expect("iterations", evolution.Seed, evolution.Promoted)
	if now := len(r.worker.requests) + len(r.proposer.requests); now != paid || len(s.Openings) != 1 || !s.Gain {
		t.Errorf("%d requests, and then %d: %s", paid, now, s.Verdict)
	}
	r.TestReps = 2
	if s = r.expect("iterations", evolution.Seed, evolution.Promoted); s.Trials["test-2"] != 24 || !strings.Contains(s.Verdict, "opened 2 times") {
		t.Errorf("got %q after the trials %v", s.Verdict, s.Trials)
	}

	twin := t.TempDir()
	must(0, files.Tree{"task.toml": nil, "instruction.md": []byte(instruction + "Seen a\n"), "tests/test.sh": []byte("other")}.Write(twin))
	for want, change := range map[string]func(*Options){
		"go on with it by --resume":            func(o *Options) { o.Resume = false },
		"--max-model-calls was 10":             func(o *Options) { o.Budget.MaxModelCalls++ },
		"the test split has changed":           func(o *Options) { o.NoHoldout = true },
		"--aim or --max-mean-cost has changed": func(o *Options) { o.Aim.LowestCost = true },
		"one in the train split":               func(o *Options) { o.TestTasks = twin },
		"a folder of its own":                  func(o *Options) { o.Harnesses = []string{filepath.Dir(o.Tasks)} },
	} {
		changed := &rig{Options: r.Options}
		change(&changed.Options)
		if _, err := changed.try(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestBudgetsLeaveRoomForTheTest(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful, fitted)
	r.Resume, r.MaxCost = true, must(budget.ParseUSD("0.001"))
	s := r.expect("cost", evolution.Seed)
	if len(r.proposer.requests) > 0 || !strings.Contains(s.Advice, "no room for the 2 proposals") || !strings.Contains(s.Advice, "Resume with --max-cost 1,") {
		t.Errorf("the proposer got %d requests, and the advice is %q", len(r.proposer.requests), s.Advice)
	}
	// That is the seed's run, one first look, one confirmation and the final test.
	r.MaxCost, r.MaxTrials = must(budget.ParseUSD("100")), 2+2+2+12
	if s := r.expect("trials", evolution.Seed, evolution.Promoted); !s.Gain || s.TrialsUsed() != r.MaxTrials {
		t.Errorf("got %q after the trials %v", s.Verdict, s.Trials)
	}
	r.MaxTrials = 0
	r.expect("trials", evolution.Seed, evolution.Promoted)
	r.MaxTrials, r.MaxTime = 42, time.Nanosecond
	r.expect("time", evolution.Seed, evolution.Promoted)
	r.MaxTime = 0
	if s := r.expect("iterations", evolution.Seed, evolution.Promoted, evolution.Lost); len(s.Openings) != 1 || s.TrialsUsed() > r.MaxTrials {
		t.Errorf("got %q after the trials %v", s.Verdict, s.Trials)
	}
}

func TestAResumeAfterABudgetCutARoundOfTheSeedShort(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.Resume, r.MaxCost = true, must(budget.ParseUSD("0.001"))
	s := r.expect("cost", evolution.Seed)
	s.Round = &evolution.Round{Split: task.Train, Arms: []evolution.Arm{{}}, Slots: []evolution.Slot{{Task: "a", Rep: 2}}}
	for _, s.Ended = range []*evolution.Ending{s.Ended, nil} { // It has no ending if it was killed.
		must(0, s.Save(r.Out))
		r.expect("cost", evolution.Seed)
	}
}

func TestABudgetThatIsRaisedForTheFinalTestGoesToIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful, fitted)
	r.Resume, r.MaxTrials = true, 2+2+2+12
	r.worker.down = func(request string) bool { return strings.Contains(request, "HELD-OUT i") }
	if _, err := r.try(t.Context()); err == nil {
		t.Fatal("the test was finished")
	}
	r.worker.down, r.MaxTrials = nil, 100
	for range 2 {
		if s := r.expect("trials", evolution.Seed, evolution.Promoted); s.TrialsUsed() != 18 || s.CurrentOpening().Analysis == nil {
			t.Errorf("got %q after the trials %v", s.Verdict, s.Trials)
		}
	}
}

func TestABudgetThatEndsTheSeedsRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "") // The proposal is the seed's own source.
	r.Resume, r.Jobs, r.Iterations = true, 1, 0
	for want, change := range map[string]func(*Options){
		"budget of cost is spent before the seed's own run is over; go on with --resume and a higher one": func(o *Options) { o.MaxCost = 1 },
		"the seed's training and the final test alone take 14 trials; raise --max-trials":                 func(o *Options) { o.MaxTrials = 13 },
	} {
		poor := &rig{Options: r.Options}
		change(&poor.Options)
		if _, err := poor.try(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	r.MaxCost = budget.Dollar
	s := r.expect("iterations", evolution.Seed)
	if !s.Candidates[0].Training.Whole || len(r.worker.requests) != 2 {
		t.Errorf("got %+v after %d requests", s.Candidates[0].Training, len(r.worker.requests))
	}

	// The same source is a duplicate even after an upgrade, when it builds to another module.
	s.Candidates[0].Digest = "sha256:built-by-an-earlier-release"
	must(0, s.Save(r.Out))
	r.Iterations = 1
	r.expect("iterations", evolution.Seed, evolution.Duplicate)
}

func TestProposalsInFlight(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.Iterations, r.InFlight = 3, 3
	s, count := must(r.try(t.Context())), map[evolution.Status]int{}
	for _, c := range s.Candidates {
		count[c.Status]++
	}
	if count[evolution.Promoted] != 1 || count[evolution.Duplicate] != 2 || !s.Gain {
		t.Errorf("got %v", count)
	}
}

func TestAnOutageIsNobodysLoss(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.Resume, r.worker.down = true, func(string) bool { return len(r.worker.requests) > 2 }
	for range 3 {
		if s, err := r.try(t.Context()); err == nil || s.Candidates[1].Status != evolution.Racing {
			t.Fatalf("got %v and %+v", err, s.Candidates[1])
		}
	}
	r.worker.down = nil
	r.expect("iterations", evolution.Seed, evolution.Promoted)
}

func TestAnEvolutionWaitsAnOutageOutWithItsClockStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.Retry.Outage, r.Retry.Outages = time.Hour, new(gateway.Outages)
	r.worker.status = 529
	r.worker.down = func(string) bool { return len(r.worker.requests) > 2 && r.Retry.Outages.Waited() < 3*time.Second }
	began := time.Now()
	s := r.expect("iterations", evolution.Seed, evolution.Promoted)
	if counted := time.Duration(s.ElapsedMS) * time.Millisecond; r.Retry.Outages.Waited() == 0 || counted+r.Retry.Outages.Waited() > time.Since(began) {
		t.Errorf("of %v, %v were counted and %v were an outage", time.Since(began), counted, r.Retry.Outages.Waited())
	}
}

func TestAProposalThatBringsErrorsOnItselfIsDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, `s.AppendSystem("Poison.")`, careful+`; if !strings.Contains(s.Instruction, "Seen") { s.AppendSystem("Poison.") }`)
	r.worker.down = func(request string) bool { return strings.Contains(request, "Poison.") }
	s := r.expect("iterations", evolution.Seed, evolution.Refused, evolution.NotPromoted)
	if reason := s.Candidates[1].Reason; !strings.Contains(reason, "keeps ending in error") || !strings.Contains(reason, "401") || s.Trials["c1-train-control-1"] != 1 {
		t.Errorf("got %q, after the trials %v", reason, s.Trials)
	}
	if c := s.Candidates[2]; !strings.Contains(c.ValidationFault, "401") || strings.Contains(c.Reason, "401") {
		t.Errorf("the proposer is told %q, and the operator %q", c.Reason, c.ValidationFault)
	}
	r.expectShown("Be bold.")
}

func TestNoProposalHaltsTheSearch(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	lines := []string{"mkdir go.mod; echo > go.mod/a", "rm main.go; mkdir src; echo > src/lib.rs", "mkfifo pipe; ln -s /etc/passwd x.go", "true"}
	r.proposer.rules = func(string) []any {
		return []any{map[string]any{"replies": []any{map[string]any{"bash": lines[(len(r.proposer.requests)-1)/2]}}}}
	}
	r.Iterations = len(lines)
	r.expect("iterations", evolution.Seed, evolution.Refused, evolution.Refused, evolution.Refused, evolution.Duplicate)
}
