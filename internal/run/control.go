package run

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A control is a trial that shows whether a task works now. Failed trials that have the same control share one run of it.
type control struct {
	// failure is what it is a control for, and step is where in the task that came, counted from 0.
	failure trial.Failure
	step    int
	// source is the trial to play again or, for a failed grading, the one whose passing work to grade again.
	source cell
	// bare leaves out source's harness. solution runs the reference solution in place of source.
	bare, solution bool
	// replay plays source again for a failed grading too, and asks that it pass.
	replay bool
}

// controlFor returns the control for a trial in error. found is false if it has none, or if none is due yet.
func (r *Run) controlFor(c cell) (_ control, found bool) {
	last := r.failed[c]
	if last == nil || !r.plan.mayBeOwn(last) {
		return control{}, false
	}
	failure, result := last.failure, last.Result
	isBeside := r.plan.Sandboxes.Modes.GradeInPlace || !r.plan.gradings[r.plan.tasks[c.Task]].AllFresh()
	needsEpisode := failure == trial.EpisodeFailed || isBeside
	switch {
	case needsEpisode && !r.isWorthAnEpisode(result):
		return control{}, false
	case failure == trial.GradingFailed:
		// Only a pass shows that tests work, since broken ones can still give 0 to work that fails early.
		// Work whose services have ended must be made again, which the reference solution does for free.
		canSolve := r.plan.tasks[c.Task].CanSolve()
		if passed, found := r.findPass(c.Task); found && (!isBeside || !canSolve) {
			return control{failure: failure, step: len(result.Steps), source: passed, replay: isBeside}, true
		}
		return control{failure: failure, source: cell{Task: c.Task, Rep: 1}, solution: true}, canSolve
	case r.plan.candidates[c.Candidate].harness.Harness != nil:
		c.Rep = 1 // so that the repetitions share one control
		return control{failure: failure, step: len(result.Steps), source: c, bare: true}, true
	}
	own := r.plan.candidates[c.Candidate]
	for i, other := range r.plan.candidates {
		at := cell{Candidate: i, Task: c.Task, Rep: c.Rep}
		if _, graded := r.rewards[at]; graded && other.Agent == own.Agent && other.Model == own.Model {
			return control{failure: failure, step: len(result.Steps), source: at}, true
		}
	}
	return control{}, false
}

// findPass returns a trial of the task that has the full reward, with no doubt about it.
func (r *Run) findPass(task int) (_ cell, found bool) {
	for rep := 1; rep <= r.plan.Reps; rep++ {
		for i := range r.plan.candidates {
			if c := (cell{Candidate: i, Task: task, Rep: rep}); r.rewards[c] >= oracle.Full {
				return c, true
			}
		}
	}
	return cell{}, false
}

// A controlRun says whether a control worked, and on which machine.
type controlRun struct {
	worked  bool
	machine string
}

// runControl runs c once. Nothing of it is stored but its cost.
func (r *Run) runControl(ctx context.Context, c control) (controlRun, error) {
	dir, err := r.scratch.Make()
	if err != nil {
		return controlRun{}, err
	}
	defer func() { _ = files.RemoveAll(dir) }() // anything left is removed with the whole scratch folder
	out, logs := filepath.Join(dir, "trial"), filepath.Join(dir, "oracle")

	if c.solution {
		t := r.plan.trialOf(r.plan.tasks[c.source.Task], r.grader)
		t.Episode.Model, t.AdjustEpisode, t.Throwaway = model.Silent(), t.Solve, true
		t.Begin()
		err := t.Run(ctx, out, logs)
		return controlRun{t.Result.Reward != nil && *t.Result.Reward >= oracle.Full, t.Result.Grader}, err
	}
	t := r.newTrial(c.source)
	if c.failure == trial.GradingFailed && !c.replay {
		passed := t.Passes(ctx, c.step, r.folder.TrialDir(t.Candidate.Label, t.Task.Name, t.Rep), logs)
		return controlRun{passed, t.Result.Grader}, nil
	}
	book := &ledgerBook{Book: r.account.Book(), enter: func(u budget.Usage) error { return r.folder.AddControlSpend(t.Candidate.Label, u) }}
	t.Episode.Limits.Account = budget.AccountIn(book, r.plan.MaxCost)
	t.Throwaway, t.Order.Key = true, ""
	if c.bare {
		t.Episode.Harness, t.Episode.Memory, t.Order.Harness = nil, "", nil
	}
	if err := t.Run(ctx, out, logs); err != nil {
		return controlRun{}, err
	}
	result := &t.Result
	if c.replay {
		return controlRun{result.Reward != nil && *result.Reward >= oracle.Full, result.Grader}, book.err
	}
	reachedStep := c.step == 0 || len(result.Steps) > c.step
	usedModel := result.Usage.ModelCalls > 0 || c.bare // the bare agent may be a command that needs none
	return controlRun{result.Status == trial.Graded && !result.AgentFailed && reachedStep && usedModel, result.Worker}, book.err
}

// evidence returns the reason for the zero of a trial that has failed after each run of c.
func (r *Run) evidence(c control) string {
	what := r.plan.candidates[c.source.Candidate].Label + " ran"
	switch {
	case c.solution:
		what = "the reference solution passed"
	case c.failure == trial.GradingFailed:
		what = "other work passed"
	case c.bare:
		what = "the bare agent ran"
	}
	return fmt.Sprintf("the %s kept failing, while %s on this task %d times in between, so the failure is the candidate's own",
		c.failure, what, blameRounds)
}
