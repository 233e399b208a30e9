package evolve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run"
)

func trainingRun(c *evolution.Candidate) string { return c.Label() + "-train" }

// race lets a tie go on, since the validation tasks may tell the two apart.
func (e *Evolution) race(ctx context.Context, c *evolution.Candidate) error {
	s, err := e.contest(ctx, training, trainingRun(c), c)
	switch memory := e.memoryOf(trainingRun(c), c.Number); {
	case errors.As(err, new(run.Refusal)) || errors.As(err, new(ungradable)):
		return e.settle(c, evolution.Refused, err.Error())
	case err != nil:
		return err
	case memory != nil && memory.Fault != nil: // a later run could learn anew, and so judge a memory that was never raced
		return e.settle(c, evolution.Refused, memory.Fault.Error())
	case !slices.Contains(s.Race.Leaders, c.Label()):
		return e.settle(c, evolution.Lost, fmt.Sprintf("it fell behind %s on the training tasks", evolution.Label(c.Rival)))
	}
	return e.update(func(*evolution.State) { c.Status = evolution.Waiting })
}

// challenge runs the incumbent again too, so that its earlier luck counts for nothing.
func (e *Evolution) challenge(ctx context.Context, c *evolution.Candidate) error {
	e.promoting.Lock()
	defer e.promoting.Unlock()
	if err := e.update(func(s *evolution.State) { c.Status, c.Rival = evolution.Challenging, s.Incumbent }); err != nil {
		return err
	}
	s, err := e.contest(ctx, validation, c.Label()+"-validation-"+evolution.Label(c.Rival), c)
	if errors.As(err, new(ungradable)) { // whose text may quote a validation task
		return e.settle(c, evolution.NotPromoted, "its trials on the validation tasks kept ending in error")
	} else if err != nil {
		return err
	}
	duel := &evolution.Duel{Rival: *s.Harnesses[0].Reward, Mean: *s.Harnesses[1].Reward}
	if err := e.update(func(*evolution.State) { c.Validation = duel }); err != nil {
		return err
	} else if !duel.Won() {
		return e.settle(c, evolution.NotPromoted, fmt.Sprintf("it did not beat %s on the validation tasks", evolution.Label(c.Rival)))
	}
	return e.settle(c, evolution.Promoted, "")
}
