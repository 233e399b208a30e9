package evolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

const runsDir = "runs"

// A stage is a use of one split.
type stage = task.Split

const (
	training   = task.Train
	validation = task.Validation
	test       = task.Test
)

// options are those of one run of these candidates. All training runs have one seed, so a race pays only for what is
// new in it. Every other run has its own, and so meets fresh luck.
func (e *Evolution) options(at stage, name string, numbers ...int) run.Options {
	o := e.Options.Options
	o.Out, o.Pool, o.Split, o.Note = e.path(runsDir, name), &run.Pool{Dir: e.Out, Book: e.pool}, at, nil
	o.Resume, o.ShareReplies, o.MaxTrials = true, at != test, 0
	o.Harnesses, o.Sandboxes.Hide = nil, slices.Concat(e.Sandboxes.Hide, e.hide)
	for _, n := range numbers {
		o.Harnesses = append(o.Harnesses, e.moduleFile(n))
	}
	if at != training {
		o.Seed = e.draw(name)
	}
	o.Learn.Only, o.Learn.ShareReplies = e.Only, true
	if e.NoHoldout {
		o.Split, o.Learn.Split = "", ""
	}
	if at == test && e.TestTasks != "" {
		o.Tasks, o.Only, o.Split = e.TestTasks, nil, ""
	}
	return o
}

// draw is the same for one purpose of one evolution, whenever it is resumed.
func (e *Evolution) draw(purpose string) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, e.Seed, purpose))
	return binary.LittleEndian.Uint64(sum[:])
}

// play makes or finishes a run of these candidates. It returns a summary only if each trial that it needs has a reward.
func (e *Evolution) play(ctx context.Context, at stage, name string, numbers ...int) (*run.Summary, error) {
	o := e.options(at, name, numbers...)
	o.Race = at == training && len(numbers) > 1
	if err := e.claim(at, name, e.need(at, len(numbers))); err != nil {
		return nil, err
	}
	s, err := e.execute(ctx, at, o)
	if s == nil {
		return nil, err
	}
	used := s.Planned - s.Left
	if s.Race != nil {
		used = s.Race.TrialsUsed
	}
	if e.memoryOf(name, numbers[len(numbers)-1]) != nil {
		used += e.need(at, 0)
	}
	if err = cmp.Or(err, e.update(func(state *evolution.State) { state.Trials[name] = used })); err != nil {
		return nil, err
	}
	return s, nil
}

// execute returns an error unless the run is over, and a summary if it began.
func (e *Evolution) execute(ctx context.Context, at stage, o run.Options) (*run.Summary, error) {
	if at != test {
		o.MaxCost = e.searchCost()
	}
	plan, err := run.NewPlan(ctx, o)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	r, err := plan.Create()
	if err != nil {
		return nil, err
	}
	s, err := r.Execute(ctx, func(*trial.Result) {})
	over := s.Errors() == 0 && (s.Left == 0 || s.Race != nil && s.Race.Over) // an outage hits only the one whose replies are new
	switch err = cmp.Or(err, r.Close()); {
	case err != nil || over:
		return s, err
	case s.MaxCostReached && at == test:
		return s, errors.New("--max-cost was reached during the final test; go on with --resume and a higher one")
	case s.MaxCostReached:
		return s, spentBudget("cost")
	case s.Stopped != "": // which is no candidate's doing
		return s, fmt.Errorf("%s; --resume tries again", s.Stopped)
	}
	return s, &trialErrors{filepath.Base(o.Out), s.FirstError}
}

// trialErrors says that a run has left some.
type trialErrors struct{ run, first string }

func (t *trialErrors) Error() string {
	return fmt.Sprintf("trials of the run %s ended in error; --resume tries again. The first: %s", t.run, t.first)
}

// memoryOf returns what a run has settled of a candidate's memory, or nil.
func (e *Evolution) memoryOf(name string, number int) *runfolder.MemoryRecord {
	stored, err := runfolder.Open(e.path(runsDir, name))
	if err != nil {
		return nil
	}
	return stored.MemoryOf(evolution.Label(number))
}
