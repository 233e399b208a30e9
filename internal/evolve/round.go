package evolve

import (
	"context"
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// playRound stores a round, builds its mixes, and plays its arms one after the other, so that the second can follow the first's episodes.
func (e *Evolution) playRound(ctx context.Context, round *evolution.Round) error {
	if err := e.update(func(s *evolution.State) { s.Round = round }); err != nil {
		return err
	}
	for i, arm := range round.Arms {
		if len(arm.Toggles) == 0 {
			continue
		}
		if err := e.buildArm(ctx, i); errors.Is(err, errBadMix) {
			return e.update(func(s *evolution.State) { s.Round, s.Rounds = nil, s.Rounds+1 })
		} else if err != nil {
			return err
		}
	}
	var players []*evolution.Candidate
	for _, arm := range e.state.Round.Arms {
		players = append(players, e.state.Candidates[arm.Base])
	}
	for _, c := range players {
		if err := e.playOrBar(ctx, c, round.Split, round.Slots); err != nil {
			return err
		}
	}
	spent := e.spent()
	return e.update(func(s *evolution.State) {
		for i, c := range players {
			if round.Split == task.Validation && len(players) == 2 {
				c.Rival = players[1-i].Number
				c.Validation = e.trials.validationOf(c.Number, c.Rival)
			}
			if c.Status == evolution.Racing {
				c.Status, c.Spent = evolution.NotPromoted, spent
			}
		}
		s.Round, s.Rounds = nil, s.Rounds+1
	})
}

// playOrBar plays a candidate's trials. If it turns out that they cannot be graded, and that the candidate is to blame, it is barred
// and the search goes on.
func (e *Evolution) playOrBar(ctx context.Context, c *evolution.Candidate, split task.Split, slots []evolution.Slot) error {
	if c.Status == evolution.Refused || c.Ungradable { // An earlier process got this far.
		return nil
	}
	if c.Number == 0 {
		return e.play(ctx, c, split, slots)
	}
	err := e.playWithControl(ctx, c, split, slots)
	if memory := e.memoryOf(c, split); err == nil && memory != nil && memory.Fault != nil {
		err = ungradable(memory.Fault.Error()) // A later run could learn again, and score a memory that was never tried.
	}
	if !errors.As(err, new(run.Refusal)) && !errors.As(err, new(ungradable)) {
		return err
	}
	cause, spent := e.Secrets().Redact(err.Error()), e.spent()
	return e.update(func(*evolution.State) {
		c.Ungradable, c.Archived, c.Spent = true, false, spent
		c.Status, c.Reason = evolution.Refused, cause
		if split == task.Validation { // The cause may quote a validation task, so the proposer must not see it.
			c.Status, c.Reason, c.ValidationFault = evolution.NotPromoted, "it could not be judged", cause
		}
	})
}

// ungradable is the error for a candidate that causes its own trials to end in error, for example with a request that the provider
// always fails on.
type ungradable string

func (u ungradable) Error() string { return string(u) }

// playWithControl is [Evolution.play]. If trials end in error, an outage may be the cause. So the seed runs one fresh trial, and c is
// [ungradable] only if that trial works and c then fails again.
func (e *Evolution) playWithControl(ctx context.Context, c *evolution.Candidate, split task.Split, slots []evolution.Slot) error {
	runErr := e.play(ctx, c, split, slots)
	failure := e.failureOf(runErr)
	if failure == nil || ctx.Err() != nil {
		return runErr
	}
	if err := e.runControl(ctx, split, e.runName(c, split), failure.task); errors.As(err, new(*trialErrors)) {
		return runErr
	} else if err != nil {
		return err
	}
	runErr = e.play(ctx, c, split, slots)
	if failure := e.failureOf(runErr); failure != nil && ctx.Err() == nil {
		return ungradable("it keeps ending in error where the seed does not: " + failure.reason)
	}
	return runErr
}

// A failure is a trial that ended in error. Its task is empty if the error came while the candidate was learning.
type failure struct{ task, reason string }

// failureOf returns the first failure behind the error of a candidate's run, or nil if the error is of another kind.
func (e *Evolution) failureOf(runErr error) *failure {
	if learning, ok := errors.AsType[*run.LearningError](runErr); ok {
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
		if err == nil && r.Status == trial.Error {
			return &failure{r.Task, r.Reason}
		}
	}
	return nil
}

// runControl tests whether the provider works, with one fresh trial of the seed, on taskName or else on any task. It always starts a
// new run, because an earlier success says nothing about the present.
func (e *Evolution) runControl(ctx context.Context, split task.Split, failedRun, taskName string) error {
	name := failedRun + "-control-1"
	for n := 2; files.Exists(e.path(runsDir, name)); n++ {
		name = fmt.Sprint(failedRun, "-control-", n)
	}
	o := e.runOptions(split, name, 0)
	o.ShareReplies, o.Reps, o.Sample, o.Seed = false, 1, 1, e.seedFor(name)
	if taskName != "" {
		o.Only = []string{taskName}
	}
	_, err := e.runCounted(ctx, split, o, 1)
	return err
}
