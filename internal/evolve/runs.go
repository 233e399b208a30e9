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

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// runsDir holds a run for each candidate and split that it has played, and those of the final tests.
const runsDir = evolution.RunsDir

// runName returns the name of the run that takes a candidate's trials on a split. An evolution of format 1 may have a race under the
// usual name, to which nothing can be added.
func (e *Evolution) runName(c *evolution.Candidate, split task.Split) string {
	name := c.Label() + "-" + string(split)
	if stored, err := runfolder.Open(e.path(runsDir, name)); err == nil && stored.Race {
		return name + "-more"
	}
	return name
}

// runOptions returns the options for the named run of the numbered candidates. All training runs use one random seed, and all validation
// runs another, so they share episodes and pay only for what is new. Each final test has its own.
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
	switch split {
	case task.Validation:
		o.Seed = e.seedFor(string(split))
	case task.Test:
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

// play adds to a candidate's run the slots that it has not played, and takes the run's trials as evidence. It fails unless each of them
// has a reward.
func (e *Evolution) play(ctx context.Context, c *evolution.Candidate, split task.Split, slots []evolution.Slot) error {
	name := e.runName(c, split)
	o := e.runOptions(split, name, c.Number)
	o.Jobs *= e.InFlight
	if stored, err := runfolder.Open(o.Out); err == nil {
		o.Reps = stored.Reps // It may only grow.
	}
	wanted := e.trials.slotsIn(name)
	had := len(wanted)
	for _, slot := range slots {
		wanted[slot], o.Reps = true, max(o.Reps, slot.Rep)
	}
	o.Slots = func(task string, rep int) bool { return wanted[evolution.Slot{Task: task, Rep: rep}] }
	e.status.setDoing("%s plays %s", c.Label(), english.Plural(len(wanted)-had, splitWords[split]+" trial", ""))
	if err := e.reserveLearning(c); err != nil {
		return err
	}
	s, runErr := e.runCounted(ctx, split, o, len(wanted))
	if s == nil {
		return runErr
	}
	if err := e.readRun(name, split); err != nil {
		return err
	}
	memory := e.memoryOf(c, split)
	return errors.Join(runErr, e.update(func(state *evolution.State) {
		c.Training = e.trials.trainingOf(c.Number, e.taskCounts[task.Train])
		c.ValidationFault = cmp.Or(c.ValidationFault, e.trials.validationFaultOf(c.Number))
		if memory != nil {
			c.MemoryDigest = memory.Digest
		} else if runErr == nil {
			delete(state.Trials, learningOf(c)) // It has no learn hook.
		}
	}))
}

var splitWords = map[task.Split]string{task.Train: "training", task.Validation: "validation"}

// learningOf is the key of [evolution.State.Trials] for the episodes that a candidate's learn hook is shown.
func learningOf(c *evolution.Candidate) string { return c.Label() + "-learning" }

// reserveLearning counts those episodes before the candidate's first trial.
func (e *Evolution) reserveLearning(c *evolution.Candidate) error {
	if !e.Learn.Episodes || e.trials.has(c.Number) {
		return nil
	}
	return e.reserveTrials(task.Train, learningOf(c), e.taskCounts[task.Train])
}

// runCounted is [Evolution.executeRun] for a run of this many trials in all, which it charges to --max-trials.
func (e *Evolution) runCounted(ctx context.Context, split task.Split, o run.Options, trials int) (*run.Summary, error) {
	name := filepath.Base(o.Out)
	had := e.snapshot().Trials[name]
	e.status.setUnfinished(name, trials-had)
	defer e.status.setUnfinished(name, 0)
	if err := e.reserveTrials(split, name, trials); err != nil {
		return nil, err
	}
	s, err := e.executeRun(ctx, split, o)
	if s != nil {
		had = s.Planned - s.Left
	}
	return s, errors.Join(err, e.update(func(state *evolution.State) { state.Trials[name] = had }))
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
	name, unfinished := filepath.Base(o.Out), plan.Trials()-r.Done()
	e.status.setUnfinished(name, unfinished)
	defer e.status.setUnfinished(name, 0)
	s, err := r.Execute(ctx, func(result *trial.Result) {
		if result.Reward != nil {
			unfinished--
		}
		e.status.setUnfinished(name, unfinished)
		e.report()
	})
	err = errors.Join(err, r.Close())
	switch {
	case err != nil || s.Errors() == 0 && s.Left == 0:
		return s, err
	case s.MaxCostReached && split == task.Test:
		return s, errors.New("--max-cost was reached during the final test; go on with --resume and a higher one")
	case s.MaxCostReached:
		return s, spentBudget("cost")
	case s.Stopped != "": // The model is down, which is not a candidate's fault.
		return s, fmt.Errorf("%s; --resume tries again", s.Stopped)
	}
	return s, &trialErrors{name, s.FirstError}
}

// trialErrors is the error for a run in which some trials ended in error.
type trialErrors struct{ run, first string }

func (t *trialErrors) Error() string {
	return fmt.Sprintf("trials of the run %s ended in error; --resume tries again. The first: %s", t.run, t.first)
}

// memoryOf returns the record of what a candidate learnt for its run on a split, or nil if it has none.
func (e *Evolution) memoryOf(c *evolution.Candidate, split task.Split) *runfolder.MemoryRecord {
	stored, err := runfolder.Open(e.path(runsDir, e.runName(c, split)))
	if err != nil {
		return nil
	}
	return stored.MemoryOf(c.Label())
}
