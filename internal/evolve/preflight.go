package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
)

// preflight returns the state that a new evolution would have.
func (e *Evolution) preflight(ctx context.Context) (_ *evolution.State, err error) {
	s := &evolution.State{
		Format: evolution.Format, NoHoldout: e.NoHoldout, Scripted: e.Models[0].Scripted, Candidates: []*evolution.Candidate{{Status: evolution.Proposing}},
		Trials: map[string]int{}, MaxTrials: e.MaxTrials, Openings: []*evolution.Opening{},
	}
	if err := e.guard(e.Harnesses[0]); err != nil {
		return nil, errors.New("--from overlaps the tasks, --out or your home, and the proposer sees all of it; give the seed a folder of its own")
	}
	if e.seed, err = build.Source(e.Harnesses[0]); err != nil {
		return nil, err
	} else if e.seed == nil {
		return nil, errors.New("--from must name a harness's source, for the proposer to change; `cavesson new` writes one")
	}
	if err := e.checkProposer(); err != nil {
		return nil, err
	}
	s.Identity, e.sizes = map[string]string{"the seed": e.seed.Digest(), "--seed": fmt.Sprint(e.Seed), "--reps": fmt.Sprint(e.Reps)}, map[stage]int{}
	seen := map[string]stage{}
	for _, at := range []stage{training, validation, test} {
		if s.Identity["the "+string(at)+" split"], err = e.survey(ctx, at, seen); err != nil {
			return nil, fmt.Errorf("the %s split: %w", at, err)
		}
	}
	if least := e.need(training, 1) + e.need(test, 2); e.MaxTrials > 0 && e.MaxTrials < least {
		return nil, fmt.Errorf("the seed's training and the final test alone take %d trials; raise --max-trials", least)
	}
	_, err = e.takeUp(s)
	return s, err
}

func (e *Evolution) checkProposer() (err error) {
	p := &e.Proposer
	if p.Model, err = p.Agent.Bind(p.Model); err != nil {
		return fmt.Errorf("the proposer: %w", err)
	} else if e.MaxCost > 0 && p.Model.Price == nil && !p.Model.ReportsCost() {
		return fmt.Errorf("--max-cost needs the price of %s, which is unknown; pass it with --prices FILE", p.Model.Ref)
	}
	if err := sandbox.CheckKeys(p.Model.Secrets(), e.Sandboxes.Agent.Env, e.Sandboxes.Oracle.Env); err != nil {
		return err
	}
	for _, m := range p.Agent.Mounts() {
		if err := e.guard(m.Source); err != nil {
			return fmt.Errorf("the proposer: %w", err)
		}
	}
	return nil
}

// guard refuses a path that the proposer may not see.
func (e *Evolution) guard(path string) error {
	path, err := filepath.Abs(path)
	return cmp.Or(err, run.GuardMount(path, e.Tasks, e.Out), run.GuardMount(path, cmp.Or(e.TestTasks, e.Tasks), e.Out))
}

// survey makes a stage's whole preflight, and returns the digest of its tasks.
func (e *Evolution) survey(ctx context.Context, at stage, seen map[string]stage) (string, error) {
	o := e.options(at, "preflight")
	o.Harnesses, o.Note = []string{runfolder.Bare}, e.Note
	if at == training { // what is asked of the seed is the same at every stage
		o.Harnesses = e.Harnesses
	}
	plan, err := run.NewPlan(ctx, o)
	if err != nil {
		return "", err
	}
	defer plan.Close()
	var parts []string
	for _, t := range plan.Chosen() {
		face := t.Face()
		if other := seen[face]; other != "" && other != at && !e.NoHoldout {
			return "", fmt.Errorf("the task %s has the instruction and the files of one in the %s split; take it out, or pass --no-holdout", t.Name, other)
		}
		seen[face], parts = at, append(parts, t.Name, t.Digest)
		if at == training {
			for _, step := range t.Steps {
				e.phrases.add(step.Instruction)
			}
		}
	}
	e.sizes[at], e.Sandboxes.Backend = len(plan.Chosen()), plan.Sandboxes.Backend
	e.hide = slices.Compact(slices.Sorted(slices.Values(plan.Hidden())))
	e.Builder.Backend, e.Builder.Hide = e.Sandboxes.Backend, e.hide
	return digest.Of(parts...), nil
}

// takeUp returns the stored state if it may go on, and else fresh.
func (e *Evolution) takeUp(fresh *evolution.State) (*evolution.State, error) {
	was, err := evolution.Read(e.Out)
	if err != nil {
		return nil, err
	} else if _, absent := os.Stat(e.path(runsDir)); was == nil && absent == nil {
		return nil, fmt.Errorf("%s holds the runs of eval; give --out a new folder", e.Out)
	} else if was == nil {
		return fresh, nil
	} else if !e.Resume {
		return nil, fmt.Errorf("%s already holds an evolution; give --out a new folder, or go on with it by --resume", e.Out)
	}
	var changes []error
	for _, what := range slices.Sorted(maps.Keys(fresh.Identity)) {
		if was.Identity[what] != fresh.Identity[what] {
			changes = append(changes, fmt.Errorf("  %s has changed", what))
		}
	}
	if changes != nil {
		return nil, fmt.Errorf("the evolution in %s cannot be resumed:\n%w\nundo that, or give --out a new folder", e.Out, errors.Join(changes...))
	}
	e.MaxTrials = cmp.Or(e.MaxTrials, was.MaxTrials)
	was.MaxTrials = e.MaxTrials
	return was, nil
}

// Outlook says what the final test will be able to show.
func (e *Evolution) Outlook() string {
	// A pass has a variance of 1/6 if the tasks' pass rates are spread evenly.
	n := e.sizes[test]
	line := fmt.Sprintf("Tasks: %d to train on, %d to select on and %d to test on. With --reps %d, the test gives a gain to about ±%.0f points.",
		e.sizes[training], e.sizes[validation], n, e.Reps, min(100, 196*math.Sqrt(2.0/6/float64(n*e.Reps))))
	if fewest := stats.FewestTasks(stats.Alpha); n < fewest {
		line += fmt.Sprintf(" With fewer than %d test tasks, no gain can be shown.", fewest)
	}
	return line
}
