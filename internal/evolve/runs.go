package evolve

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// runsDir holds a run folder for each training, validation and test run.
const runsDir = evolution.RunsDir

func trainingRun(c *evolution.Candidate) string { return c.Label() + "-train" }

// runOptions returns the options for the named run of the numbered candidates. All training runs use one random seed, so they share
// episodes and pay only for what is new. Every other run has its own seed.
func (e *Evolution) runOptions(split task.Split, name string, numbers ...int) run.Options {
	o := e.Options.Options
	o.Out, o.Resume = e.path(runsDir, name), true
	o.Pool = &run.Pool{Dir: e.Out, Book: e.pool, RunsOwnControls: split != task.Test}
	o.Split, o.ShareReplies = split, split != task.Test
	o.Harnesses, o.Note, o.MaxTrials = nil, nil, 0
	o.Sandboxes.Hide = slices.Concat(e.Sandboxes.Hide, e.hidden)
	for _, n := range numbers {
		o.Harnesses = append(o.Harnesses, e.moduleFile(n))
	}
	if split != task.Train {
		o.Seed = e.seedFor(name)
	}
	o.Learn.Only, o.Learn.ShareReplies = e.Only, true
	if e.NoHoldout {
		o.Split, o.Learn.Split = "", ""
	}
	if split == task.Test && e.TestTasks != "" {
		o.Tasks, o.Only, o.Exclude, o.Split = e.TestTasks, nil, nil, ""
	}
	return o
}

// seedFor derives a random seed from --seed and a purpose, so that a resumed evolution makes the same choices.
func (e *Evolution) seedFor(purpose string) uint64 {
	sum := sha256.Sum256(fmt.Appendln(nil, e.Seed, purpose))
	return binary.LittleEndian.Uint64(sum[:])
}

// runCandidates starts or resumes the named run of the numbered candidates, and charges its trials to --max-trials.
// It fails unless every trial that the run needs has a reward.
func (e *Evolution) runCandidates(ctx context.Context, split task.Split, name string, numbers ...int) (*run.Summary, error) {
	o := e.runOptions(split, name, numbers...)
	o.Race = split == task.Train && len(numbers) > 1
	if err := e.reserveTrials(split, name, e.trialsNeeded(split, len(numbers))); err != nil {
		return nil, err
	}
	s, err := e.executeRun(ctx, split, o)
	if s == nil {
		return nil, err
	}
	used := s.Planned - s.Left
	if s.Race != nil {
		used = s.Race.TrialsUsed
	}
	if e.memoryOf(name, numbers[len(numbers)-1]) != nil {
		used += e.trialsNeeded(split, 0) // Add the training episodes that the learn hook was shown.
	}
	return s, errors.Join(err, e.update(func(state *evolution.State) { state.Trials[name] = used }))
}

// executeRun plans and executes a run. It returns an error unless the run is complete, and a summary if the run started at all.
func (e *Evolution) executeRun(ctx context.Context, split task.Split, o run.Options) (*run.Summary, error) {
	if split != task.Test {
		o.MaxCost = e.searchCostLimit()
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
	err = errors.Join(err, r.Close())
	// Even a finished race is incomplete if it had errors: an outage hits only the candidate whose episodes are new.
	complete := s.Errors() == 0 && (s.Left == 0 || s.Race != nil && s.Race.Over)
	switch {
	case err != nil || complete:
		return s, err
	case s.MaxCostReached && split == task.Test:
		return s, errors.New("--max-cost was reached during the final test; go on with --resume and a higher one")
	case s.MaxCostReached:
		return s, spentBudget("cost")
	case s.Stopped != "": // The model is down, which is not a candidate's fault.
		return s, fmt.Errorf("%s; --resume tries again", s.Stopped)
	}
	return s, &trialErrors{filepath.Base(o.Out), s.FirstError}
}

// trialErrors is the error for a run in which some trials ended in error.
type trialErrors struct{ run, first string }

func (t *trialErrors) Error() string {
	return fmt.Sprintf("trials of the run %s ended in error; --resume tries again. The first: %s", t.run, t.first)
}

// memoryOf returns the named run's record of what a candidate learnt, or nil if it has none.
func (e *Evolution) memoryOf(name string, number int) *runfolder.MemoryRecord {
	stored, err := runfolder.Open(e.path(runsDir, name))
	if err != nil {
		return nil
	}
	return stored.MemoryOf(evolution.Label(number))
}

// ungradable is the error for a candidate that causes its own trials to end in error, for example with a request that
// the provider always fails on. Its value is the first trial's reason.
type ungradable string

func (u ungradable) Error() string {
	return "it keeps ending in error where the incumbent does not: " + string(u)
}

// runAgainstRival runs c together with c.Rival, the best candidate so far. If only c has errors, an outage may be the cause, since
// the rival's episodes are shared. So the rival runs one fresh trial, and c is [ungradable] only if that trial works and c then
// fails again.
func (e *Evolution) runAgainstRival(ctx context.Context, split task.Split, name string, c *evolution.Candidate) (*run.Summary, error) {
	s, runErr := e.runCandidates(ctx, split, name, c.Rival, c.Number)
	failure := e.ownFailure(runErr, c)
	if failure == nil || ctx.Err() != nil {
		return s, runErr
	}
	if err := e.runControl(ctx, split, name, c.Rival, failure.task); errors.As(err, new(*trialErrors)) {
		return nil, runErr
	} else if err != nil {
		return nil, err
	}
	s, runErr = e.runCandidates(ctx, split, name, c.Rival, c.Number)
	if failure := e.ownFailure(runErr, c); failure != nil && ctx.Err() == nil {
		return nil, ungradable(failure.reason)
	}
	return s, runErr
}

// A failure is a trial that ended in error. Its task is empty if the error came while the candidate was learning.
type failure struct{ task, reason string }

// ownFailure returns the first failure behind a run's error if all of the failures are the candidate's, and otherwise nil.
func (e *Evolution) ownFailure(runErr error, c *evolution.Candidate) (first *failure) {
	if learning, ok := errors.AsType[*run.LearningError](runErr); ok && learning.Label == c.Label() {
		return &failure{reason: learning.Error()}
	}
	failed, ok := errors.AsType[*trialErrors](runErr)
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
		}
		if r.Status == trial.Error && first == nil {
			first = &failure{r.Task, r.Reason}
		}
	}
	return first
}

// runControl tests whether the provider works, with one fresh trial of the candidate rival, on taskName or else on any task. It
// always starts a new run, because an earlier success says nothing about the present.
func (e *Evolution) runControl(ctx context.Context, split task.Split, failedRun string, rival int, taskName string) error {
	name := failedRun + "-control-1"
	for n := 2; files.Exists(e.path(runsDir, name)); n++ {
		name = fmt.Sprint(failedRun, "-control-", n)
	}
	o := e.runOptions(split, name, rival)
	o.ShareReplies, o.Reps, o.Sample = false, 1, 1
	if taskName != "" {
		o.Only = []string{taskName}
	}
	if err := e.reserveTrials(split, name, 1); err != nil {
		return err
	}
	_, err := e.executeRun(ctx, split, o)
	return err
}
