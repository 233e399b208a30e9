package evolve

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/planning"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// An Outlook is an evolution's plan, with its budgets and what it has used of them.
type Outlook struct {
	*planning.Plan
	Aim evolution.Aim `json:"aim"`
	// MaxTrials and MaxCost are zero if there is no such limit.
	MaxTrials int        `json:"max_trials,omitempty"`
	MaxCost   budget.USD `json:"max_cost_usd,omitempty"`
	// Resumed is nil for a new evolution.
	Resumed *Resumed `json:"resumed"`
}

// Resumed says what earlier processes did.
type Resumed struct {
	Proposals int `json:"proposals"`
	// Trials counts all the trials of a run that was interrupted.
	Trials int              `json:"trials"`
	Spent  *budget.USD      `json:"spent_usd"`
	State  *evolution.State `json:"-"`
}

// Preview returns the outlook of an evolution without opening it. It builds nothing, writes nothing and calls no model, so unlike [Open]
// it tries no harness, image or oracle. o.Out may be empty.
func Preview(ctx context.Context, o Options) (*Outlook, error) {
	o.Out = cmp.Or(o.Out, filepath.Join(os.TempDir(), "cavesson-"+rand.Text())) // The checks need a name, and nothing is put there.
	e, fresh, err := check(ctx, o, true)
	if err != nil {
		return nil, err
	}
	if e.state, err = e.loadState(fresh); err != nil {
		return nil, err
	}
	return e.Outlook()
}

func (e *Evolution) planSplit(ctx context.Context, o run.Options) (*run.Plan, error) {
	if e.dryRun {
		return run.NewDryPlan(o)
	}
	return run.NewPlan(ctx, o)
}

// Outlook says what the evolution's final test could show, and how to improve on that.
func (e *Evolution) Outlook() (*Outlook, error) {
	s := e.snapshot()
	o := &Outlook{Aim: e.Aim, MaxTrials: e.MaxTrials, MaxCost: e.MaxCost}
	if s.Candidates[0].Status != evolution.Proposing {
		o.Resumed = &Resumed{Trials: s.TrialsUsed(), Spent: e.spent(), State: s}
		for _, c := range s.Candidates {
			if c.Origin == evolution.Proposed && c.Status != evolution.Proposing {
				o.Resumed.Proposals++
			}
		}
	}
	setup := planning.Setup{
		Tasks: planning.Counts{Train: e.taskCounts[task.Train], Validation: e.taskCounts[task.Validation], Test: e.taskCounts[task.Test]},
		Reps:  e.Reps, TestReps: e.testReps(), Iterations: e.Iterations, LowestCost: e.Aim.LowestCost, NoHoldout: e.NoHoldout,
		MaxTrials: e.MaxTrials, MaxCost: e.MaxCost, TrialCost: e.seedTrialCost(), Begun: o.Resumed != nil, Tested: len(s.Openings) > 0,
	}
	setup.Trials = e.likelyTrials(setup)
	var err error
	if setup.Division, err = e.division(); err != nil {
		return nil, err
	}
	o.Plan = planning.New(setup)
	return o, nil
}

// likelyTrials returns what the evolution will play, unless a limit on cost or time decides that.
func (e *Evolution) likelyTrials(s planning.Setup) planning.Trials {
	t := planning.Trials{Seed: e.trialsNeeded(task.Train, 1), Test: 2 * s.Tasks.Test * s.TestReps}
	t.Search = e.defaultTrials() - s.Tasks.Train*e.Reps
	if e.MaxTrials > 0 {
		t.Search = max(0, e.MaxTrials-t.Seed-t.Test)
	}
	return t
}

// division returns how the tasks are split, or nil if the test is not one of those splits.
func (e *Evolution) division() (*planning.Division, error) {
	if e.NoHoldout || e.TestTasks != "" {
		return nil, nil
	}
	d := &planning.Division{Chosen: slices.Concat(e.taskNames[task.Train], e.taskNames[task.Validation], e.taskNames[task.Test])}
	if !task.HasSplitsFile(e.Tasks) {
		return d, nil
	}
	all, err := task.Find(e.Tasks)
	if err != nil {
		return nil, err
	}
	d.Listed, err = task.Splits(e.Tasks, namesOf(all), e.SplitSeed)
	return d, err
}

// checkNoSplitIsEmpty refuses a --split-seed that leaves a needed split empty, and names one that does not. It leaves every other
// problem with the tasks to the checks of each split.
func (e *Evolution) checkNoSplitIsEmpty() error {
	if e.NoHoldout || task.HasSplitsFile(e.Tasks) {
		return nil
	}
	dirs, _ := task.Find(e.Tasks)
	dirs, _ = task.Select(dirs, e.Only, e.Exclude)
	filled := map[task.Split]bool{task.Test: e.TestTasks != ""}
	for _, name := range namesOf(dirs) {
		filled[task.SeededSplit(name, e.SplitSeed)] = true
	}
	for _, split := range []task.Split{task.Train, task.Validation, task.Test} {
		if filled[split] || len(dirs) == 0 {
			continue
		}
		if seed, counts, ok := planning.SeedWithNoEmptySplit(namesOf(dirs)); ok {
			return fmt.Errorf("no task is left in the split %q; --split-seed %d gives %v", split, seed, counts)
		}
		return fmt.Errorf("no task is left in the split %q; add tasks, or pass --no-holdout", split)
	}
	return nil
}

func namesOf(dirs []string) (names []string) {
	for _, dir := range dirs {
		names = append(names, task.Name(dir))
	}
	return names
}
