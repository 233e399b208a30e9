package evolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run"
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

// export writes the incumbent to winner/.
func (e *Evolution) export() error {
	source, err := build.Source(e.sourceDir(e.state.Incumbent))
	wasm, unread := os.ReadFile(e.moduleFile(e.state.Incumbent))
	if err = cmp.Or(err, unread); err != nil {
		return err
	}
	files := files.Tree{"winner.wasm": wasm}
	files.Add("source", source)
	if e.state.Candidates[e.state.Incumbent].MemoryDigest != "" {
		if files["memory"], err = os.ReadFile(e.path(historyDir, evolution.Label(e.state.Incumbent), "memory")); err != nil {
			return err
		}
	}
	return replaceDir(e.path("winner"), e.path("winner.part"), files.Write)
}

// conclude opens the test split, unless it has been for this winner. The opening is stored before its first trial.
func (e *Evolution) conclude(ctx context.Context) error {
	s := e.state
	winner := s.Incumbent
	if winner == 0 {
		return nil
	}
	if n := len(s.Openings); n == 0 || s.Openings[n-1].Winner != winner {
		if err := e.update(func(s *evolution.State) {
			s.Openings = append(s.Openings, &evolution.Opening{Winner: winner, At: time.Now().UTC()})
		}); err != nil {
			return err
		}
	}
	n := len(s.Openings)
	opening, name := s.Openings[n-1], fmt.Sprint("test-", n)
	if opening.Analysis != nil {
		return nil
	}
	e.note("Testing %s against the seed.", evolution.Label(winner))
	if _, err := e.play(ctx, test, name, 0, winner); err != nil {
		return err
	}
	table, err := compare.Load(e.path(runsDir, name))
	if err != nil {
		return err
	}
	analysis, err := table.Analyze(compare.Options{Baseline: evolution.Label(0)})
	if err != nil {
		return err
	}
	return e.update(func(*evolution.State) { opening.Analysis = analysis })
}
