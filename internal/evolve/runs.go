package evolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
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

// ungradable holds the first error of a candidate that brings errors on itself, such as by a request that the provider
// always fails on.
type ungradable string

func (u ungradable) Error() string {
	return "it keeps ending in error where the incumbent does not: " + string(u)
}

// contest plays a candidate and its rival. In an outage too only the candidate may fail, since the rival's replies are
// shared. So it is ungradable only if it fails both before and after a control.
func (e *Evolution) contest(ctx context.Context, at stage, name string, c *evolution.Candidate) (*run.Summary, error) {
	s, err := e.play(ctx, at, name, c.Rival, c.Number)
	own := e.ownError(err, c)
	if own == nil || ctx.Err() != nil {
		return s, err
	}
	if failed := e.control(ctx, at, name, c.Rival, own.task); errors.As(failed, new(*trialErrors)) {
		return nil, err
	} else if failed != nil {
		return nil, failed
	}
	s, err = e.play(ctx, at, name, c.Rival, c.Number)
	if own = e.ownError(err, c); own != nil && ctx.Err() == nil {
		return nil, ungradable(own.reason)
	}
	return s, err
}

type ownError struct {
	task   string // empty if it was in learning
	reason string
}

// ownError returns the first error of a run in which c alone has any, and else nil.
func (e *Evolution) ownError(err error, c *evolution.Candidate) (first *ownError) {
	if learning, ok := errors.AsType[*run.LearningError](err); ok && learning.Label == c.Label() {
		return &ownError{reason: learning.Error()}
	}
	failed, ok := errors.AsType[*trialErrors](err)
	if !ok {
		return nil
	}
	stored, err := runfolder.Open(e.path(runsDir, failed.run))
	if err != nil {
		return nil
	}
	for r, err := range stored.Results() {
		if err != nil || r.Status == trial.Error && r.Harness != c.Label() {
			return nil
		} else if r.Status == trial.Error && first == nil {
			first = &ownError{r.Task, r.Reason}
		}
	}
	return first
}

// control makes one new trial of the rival, with fresh replies, on this task or else on any.
func (e *Evolution) control(ctx context.Context, at stage, of string, rival int, task string) error {
	name := e.newRunName(of + "-control-") // an earlier one says nothing of the present
	o := e.options(at, name, rival)
	o.ShareReplies, o.Reps, o.Sample = false, 1, 1
	if task != "" {
		o.Only = []string{task}
	}
	if err := e.claim(at, name, 1); err != nil {
		return err
	}
	_, err := e.execute(ctx, at, o)
	return err
}

func (e *Evolution) newRunName(stem string) string {
	for n := 1; ; n++ {
		if _, err := os.Stat(e.path(runsDir, fmt.Sprint(stem, n))); err != nil {
			return fmt.Sprint(stem, n)
		}
	}
}
