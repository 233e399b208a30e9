package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// search returns the name of the budget that ended it.
func (e *Evolution) search(ctx context.Context) (stoppedBy string, err error) {
	if err = e.plant(ctx); errors.As(err, new(spentBudget)) {
		return "", fmt.Errorf("%v before the seed's own run is over; go on with --resume and a higher one", err)
	} else if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := e.keepTime(func() { cancel(spentBudget("time")) })
	if err = e.work(ctx); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	unsaved := stop()
	if spent, ok := errors.AsType[spentBudget](err); ok {
		return string(spent), unsaved
	}
	return "iterations", cmp.Or(err, unsaved)
}

// plant runs the seed on the training tasks. On a resume, that run refuses any change that could alter a result.
func (e *Evolution) plant(ctx context.Context) error {
	seed := e.state.Candidates[0]
	if seed.Status == evolution.Proposing {
		if err := e.admit(ctx, seed, e.seed); err != nil {
			return err
		}
	}
	if seed.Status == evolution.Refused {
		return fmt.Errorf("%s\nmend the seed, which `cavesson check` tries, and give --out a new folder", seed.Reason)
	}
	if _, err := e.play(ctx, training, trainingRun(seed), 0); err != nil || seed.Status == evolution.Seed {
		return err
	}
	return e.settle(seed, evolution.Seed, "")
}

// work finishes the candidates that are under way, and then proposes more. A spent budget lets those in flight go on.
func (e *Evolution) work(ctx context.Context) error {
	open := slices.DeleteFunc(slices.Clone(e.state.Candidates), func(c *evolution.Candidate) bool { return c.Status.Settled() })
	// One that has begun its challenge goes first, while its rival is still the incumbent.
	if i := slices.IndexFunc(open, func(c *evolution.Candidate) bool { return c.Status == evolution.Challenging }); i >= 0 {
		if err := e.advance(ctx, open[i]); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	var spent atomic.Value
	for range e.InFlight {
		group.Go(func() error {
			for spent.Load() == nil {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				c, err := e.next(&open)
				if c != nil && err == nil {
					err = e.advance(ctx, c)
				}
				if budget, ok := errors.AsType[spentBudget](err); ok {
					spent.CompareAndSwap(nil, budget)
				} else if c == nil || err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	budget, _ := spent.Load().(error)
	return cmp.Or(err, budget)
}

// next returns nil once there are as many as were asked for.
func (e *Evolution) next(open *[]*evolution.Candidate) (c *evolution.Candidate, err error) {
	err = e.update(func(s *evolution.State) {
		if n := len(s.Candidates); len(*open) > 0 {
			c, *open = (*open)[0], (*open)[1:]
		} else if n <= e.Iterations {
			c = &evolution.Candidate{Number: n, Parent: new(s.DrawParent(e.draw(evolution.Label(n)))), Status: evolution.Proposing}
			s.Candidates = append(s.Candidates, c)
		}
	})
	return c, err
}

// advance takes a candidate on from wherever it is. Only its caller writes the candidate.
func (e *Evolution) advance(ctx context.Context, c *evolution.Candidate) (err error) {
	for !c.Status.Settled() && err == nil {
		switch c.Status {
		case evolution.Proposing:
			err = e.propose(ctx, c)
		case evolution.Racing:
			err = e.race(ctx, c)
		default:
			err = e.challenge(ctx, c)
		}
	}
	return err
}

// settle publishes a candidate before it stores its status, so that a resume finds the one done or does both again.
func (e *Evolution) settle(c *evolution.Candidate, status evolution.Status, reason string) error {
	settled := *c
	settled.Status, settled.Reason, settled.Spent = status, e.Secrets().Redact(reason), e.spent()
	if err := e.publish(&settled); err != nil {
		return fmt.Errorf("adding %s to the history: %w", c.Label(), err)
	}
	e.note("%s: %s", c.Label(), settled.Outcome())
	return e.update(func(s *evolution.State) {
		*c = settled
		if status == evolution.Promoted {
			s.Incumbent = c.Number
		}
	})
}
