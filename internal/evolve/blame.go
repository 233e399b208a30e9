package evolve

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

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
