package evolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Summary describes an evolution that has stopped.
type Summary struct {
	Out string `json:"out"`
	// Verdict is the result in plain words.
	Verdict string `json:"verdict"`
	// Gain is true if the winner beat the starting harness on tasks that the search never saw.
	Gain bool `json:"gain"`
	// StoppedBy names the budget that ended the search: iterations, trials, cost or time.
	StoppedBy string      `json:"stopped_by"`
	Spent     *budget.USD `json:"spent_usd"`
	// Archive holds the numbers of the candidates that can be drawn as parents.
	Archive []int `json:"archive"`
	*evolution.State
}

// Execute searches until a budget is spent, and then tests the winner. It returns a summary even with an error, after
// which the evolution can be resumed.
func (e *Evolution) Execute(ctx context.Context) (*Summary, error) {
	stoppedBy, err := e.search(ctx)
	if err == nil {
		err = e.conclude(ctx)
	}
	s := &Summary{Out: e.Out, StoppedBy: stoppedBy, Spent: e.spent(), Archive: e.state.Archive(), State: e.state}
	s.Verdict, s.Gain = s.Headline()
	if err := e.pool.Err(); err != nil {
		return s, err
	}
	return s, err
}

// search runs the starting harness and then the proposed candidates. It returns the name of the budget that ended it.
func (e *Evolution) search(ctx context.Context) (stoppedBy string, err error) {
	if err := e.runSeed(ctx); errors.As(err, new(spentBudget)) {
		return "", fmt.Errorf("%v before the seed's own run is over; go on with --resume and a higher one", err)
	} else if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopTimer := e.startTimer(func() { cancel(spentBudget("time")) })
	err = e.runProposals(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	saveErr := stopTimer()
	if spent, ok := errors.AsType[spentBudget](err); ok {
		return string(spent), saveErr
	}
	return "iterations", errors.Join(err, saveErr)
}

// runSeed builds the starting harness and runs it on the training tasks. Every resume reopens that run, even a finished one, because
// resuming a run is what detects a changed setting that could alter a result.
func (e *Evolution) runSeed(ctx context.Context) error {
	seed := e.state.Candidates[0]
	if seed.Status == evolution.Proposing {
		if err := e.admit(ctx, seed, e.seedSource); err != nil {
			return err
		}
	}
	if seed.Status == evolution.Refused {
		return fmt.Errorf("%s\nmend the seed, which `cavesson check` tries, and give --out a new folder", seed.Reason)
	}
	if _, err := e.runCandidates(ctx, task.Train, trainingRun(seed), seed.Number); err != nil || seed.Status == evolution.Seed {
		return err
	}
	return e.settle(seed, evolution.Seed, "")
}

// runProposals finishes the candidates that an earlier process left under way, and then proposes new ones, InFlight at
// a time. When one candidate finds a budget spent, no new candidate starts, but those in flight go on.
func (e *Evolution) runProposals(ctx context.Context) error {
	pending := slices.DeleteFunc(slices.Clone(e.state.Candidates), func(c *evolution.Candidate) bool { return c.Status.Settled() })
	// First finish a candidate whose validation run was interrupted, before another can replace the candidate that it runs against.
	if i := slices.IndexFunc(pending, func(c *evolution.Candidate) bool { return c.Status == evolution.Challenging }); i >= 0 {
		if err := e.advance(ctx, pending[i]); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	var firstSpent atomic.Value // The first [spentBudget] error that any goroutine meets.
	for range e.InFlight {
		group.Go(func() error {
			for firstSpent.Load() == nil {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				c, err := e.nextCandidate(&pending)
				if c == nil || err != nil {
					return err
				}
				err = e.advance(ctx, c)
				if spent, ok := errors.AsType[spentBudget](err); ok {
					firstSpent.CompareAndSwap(nil, spent)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	spent, _ := firstSpent.Load().(error)
	return spent
}

// nextCandidate takes the first pending candidate, or else adds a new one. It returns nil once Iterations is reached.
func (e *Evolution) nextCandidate(pending *[]*evolution.Candidate) (c *evolution.Candidate, err error) {
	err = e.update(func(s *evolution.State) {
		if len(*pending) > 0 {
			c, *pending = (*pending)[0], (*pending)[1:]
		} else if n := len(s.Candidates); n <= e.Iterations {
			c = &evolution.Candidate{Number: n, Parent: new(s.DrawParent(e.seedFor(evolution.Label(n)))), Status: evolution.Proposing}
			s.Candidates = append(s.Candidates, c)
		}
	})
	return c, err
}

// advance takes a candidate through proposal, training and validation to its final status. No other goroutine writes the candidate.
func (e *Evolution) advance(ctx context.Context, c *evolution.Candidate) (err error) {
	for !c.Status.Settled() && err == nil {
		switch c.Status {
		case evolution.Proposing:
			if err = e.updateHistory(); err == nil {
				err = e.propose(ctx, c)
			}
		case evolution.Racing:
			err = e.race(ctx, c)
		default:
			err = e.challenge(ctx, c)
		}
	}
	return err
}

// race races c against the best candidate so far, on the training tasks. A tie lets c go on, since validation may separate the two.
func (e *Evolution) race(ctx context.Context, c *evolution.Candidate) error {
	s, err := e.runAgainstRival(ctx, task.Train, trainingRun(c), c)
	if errors.As(err, new(run.Refusal)) || errors.As(err, new(ungradable)) {
		return e.settle(c, evolution.Refused, err.Error())
	} else if err != nil {
		return err
	}
	// Refuse a candidate whose learn hook faulted. A later run could learn again, and score a memory that was never raced.
	if memory := e.memoryOf(trainingRun(c), c.Number); memory != nil && memory.Fault != nil {
		return e.settle(c, evolution.Refused, memory.Fault.Error())
	}
	if !slices.Contains(s.Race.Leaders, c.Label()) {
		reason := "it fell behind " + evolution.Label(c.Rival) + " on the training tasks"
		return e.settle(c, evolution.Lost, reason+withDoubts(s.Harnesses[1].Doubtful))
	}
	return e.update(func(*evolution.State) { c.Status = evolution.Waiting })
}

// settle gives a candidate its final status. It calls addToHistory before it saves the status, so a resume after a kill repeats both.
func (e *Evolution) settle(c *evolution.Candidate, status evolution.Status, reason string) error {
	settled := *c
	settled.Status, settled.Reason = status, e.Secrets().Redact(reason)
	settled.Spent = e.spent()
	if status != evolution.Refused && status != evolution.Duplicate {
		result, err := e.trainingResult(c)
		if err != nil {
			return err
		}
		if settled.Training, err = trainingOf(result); err != nil {
			return err
		}
		settled.MemoryDigest = result.MemoryDigest
	}
	e.note("%s: %s", c.Label(), settled.Outcome())
	return e.update(func(s *evolution.State) {
		*c = settled
		if status == evolution.Promoted {
			s.Incumbent = c.Number
		}
	})
}

// conclude exports the winner and compares it with the starting harness on the test split, unless that was done for this winner. The
// use of the test split is recorded before its first trial, so that an interrupted test counts too.
func (e *Evolution) conclude(ctx context.Context) error {
	s, winner := e.state, e.state.Incumbent
	if err := e.updateHistory(); err != nil {
		return err
	}
	if err := e.exportWinner(ctx); err != nil || winner == 0 {
		return err
	}
	if s.CurrentOpening() == nil {
		opening := &evolution.Opening{Winner: winner, At: time.Now().UTC()}
		if err := e.update(func(s *evolution.State) { s.Openings = append(s.Openings, opening) }); err != nil {
			return err
		}
	}
	if s.CurrentOpening().Analysis != nil {
		return nil
	}
	e.note("Testing %s against the seed.", evolution.Label(winner))
	if _, err := e.runCandidates(ctx, task.Test, evolution.TestRun(len(s.Openings)), 0, winner); err != nil {
		return err
	}
	analysis, err := evolution.AnalyzeTest(e.path(), len(s.Openings))
	if err != nil {
		return err
	}
	return e.update(func(s *evolution.State) { s.CurrentOpening().Analysis = analysis })
}
