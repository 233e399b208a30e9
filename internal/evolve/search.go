package evolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/strategy"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A Summary describes an evolution that has stopped.
type Summary struct {
	Out string `json:"out"`
	// Verdict is the result in plain words.
	Verdict string `json:"verdict"`
	// Gain is true if the winner beat the starting harness on tasks that the search never saw.
	Gain bool `json:"gain"`
	// StoppedBy names the budget that ended the proposals: iterations, trials, cost or time.
	StoppedBy string      `json:"stopped_by"`
	Spent     *budget.USD `json:"spent_usd"`
	// Advice says why a budget left no room for any proposal or for a given candidate, and what to pass. Otherwise it is empty.
	Advice string `json:"advice,omitempty"`
	// Archive holds the numbers of the candidates that can be drawn as parents.
	Archive []int `json:"archive"`
	*evolution.State
}

// Execute searches until a budget is spent or nothing is left in doubt, and then tests the best candidate. It returns a summary even
// with an error, after which the evolution can be resumed.
func (e *Evolution) Execute(ctx context.Context) (*Summary, error) {
	err := e.search(ctx)
	if err == nil {
		err = e.conclude(ctx)
	}
	s := &Summary{Out: e.Out, Spent: e.spent(), Advice: e.whyNoRoom(), Archive: e.state.Archive(), State: e.state}
	if e.state.Ended != nil {
		s.StoppedBy = e.state.Ended.By
	}
	s.Verdict, s.Gain = s.Headline()
	if err := e.pool.Err(); err != nil {
		return s, err
	}
	return s, err
}

// search runs the first seed, and then takes the strategy's steps. A search that has ended goes on only if it has been given more.
func (e *Evolution) search(ctx context.Context) error {
	if err := e.loadTrials(); err != nil {
		return err
	}
	if err := e.runSeed(ctx); errors.As(err, new(spentBudget)) {
		return fmt.Errorf("%v before the seed's own run is over; go on with --resume and a higher one", err)
	} else if err != nil {
		return err
	}
	if err := e.addSeeds(ctx); err != nil {
		return err
	}
	if was := e.state.Ended; was != nil {
		now := e.ending(was.By)
		// A first limit may be higher than the default allowance. Format 1, which has no rounds, did not record its limit on cost.
		hasFirstLimit := now.LimitsSpend() && !was.LimitsSpend() && e.state.Rounds > 0
		if !now.HasMoreThan(was) && !hasFirstLimit {
			return nil
		}
		// A budget that is raised in the middle of the final test is for that test, so the search must not spend it.
		if o := e.state.CurrentOpening(); o != nil && o.Analysis == nil && !now.HasMoreToTry(was) {
			return e.update(func(s *evolution.State) { s.Ended = now })
		}
	}
	if err := e.update(func(s *evolution.State) { s.Ended = nil }); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopTimer := e.startTimer(func() { cancel(spentBudget("time")) })
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.steer(groupCtx, &writers{group: group, finished: make(chan struct{}, 1)}) })
	err := group.Wait()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if saveErr := stopTimer(); saveErr != nil {
		return saveErr
	}
	stoppedBy, isSpent := errors.AsType[spentBudget](err)
	if !isSpent {
		return err
	}
	if _, err := e.weigh(); err != nil { // A budget may have ended the search in the middle of a round.
		return err
	}
	ending := e.ending(string(stoppedBy))
	return e.update(func(s *evolution.State) { s.Ended = ending })
}

// steer takes the strategy's steps until there is none. Trials are played here, one round at a time, while proposals are written beside
// them. It always returns an error, which is a [spentBudget] if all went well.
func (e *Evolution) steer(ctx context.Context, w *writers) error {
	for _, c := range e.state.Candidates {
		if c.Status == evolution.Proposing && (e.budget().Default || e.budget().Left() >= 1) {
			w.start(func() error { return e.write(ctx, c) })
		}
	}
	for ctx.Err() == nil {
		// With one proposal in flight, nothing runs beside it, so that the course of the search does not depend on timing.
		for e.InFlight == 1 && w.count.Load() > 0 {
			if err := w.wait(ctx); err != nil {
				return err
			}
		}
		wasWriting := w.count.Load() > 0
		step, search, err := e.nextStep()
		switch {
		case err != nil:
		case step.Round != nil:
			err = e.playRound(ctx, step.Round)
		case step.Write != nil:
			err = e.startWriting(ctx, w, step.Write)
		case wasWriting:
			err = w.wait(ctx)
		case search.Proposals() >= e.Iterations && !slices.ContainsFunc(search.State.Candidates, isUnderWay):
			err = spentBudget("iterations")
		default:
			err = spentBudget(e.budget().name)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func isUnderWay(c *evolution.Candidate) bool { return !c.Status.Settled() }

// nextStep returns the round that an earlier process left unfinished, or else the strategy's next step.
func (e *Evolution) nextStep() (strategy.Step, *strategy.Search, error) {
	if round := e.snapshot().Round; round != nil {
		return strategy.Step{Round: round}, nil, nil
	}
	search, err := e.weigh()
	if err != nil {
		return strategy.Step{}, nil, err
	}
	e.status.setPhase(phaseOf(search))
	return search.Next(), search, nil
}

func phaseOf(search *strategy.Search) Phase {
	if all := search.State.Candidates; search.Proposes() || len(all) == 1 || slices.ContainsFunc(all, isUnderWay) {
		return Searching
	}
	return Deciding
}

// weigh works out what all the trials so far say, and records it. The leader of an evolution that an earlier release stored stands
// until there is new evidence.
func (e *Evolution) weigh() (*strategy.Search, error) {
	state := e.snapshot()
	in := strategy.Inputs{
		State: state, Trials: e.trials.evidence(), Tasks: e.taskNames, Budget: e.budget().Budget,
		Iterations: e.Iterations, InFlight: e.InFlight, Jobs: e.Jobs * e.InFlight, Reps: e.Reps, Seed: e.seedFor("strategy"),
		CostLimit: float64(e.Aim.MaxMeanCost), MixesAreDear: e.Learn.On(), Applies: e.newMixer(state).applies,
	}
	search := strategy.New(in)
	if state.Rounds == 0 {
		return search, nil
	}
	return search, e.update(search.Record)
}

// ending returns a record of the search's limits, for when it ends.
func (e *Evolution) ending(by string) *evolution.Ending {
	return &evolution.Ending{
		By: by, Iterations: e.Iterations, MaxTrials: e.MaxTrials, MaxCost: e.MaxCost, MaxTimeMS: int64((e.MaxTime + time.Millisecond - 1) / time.Millisecond),
		Candidates: len(e.state.Candidates),
	}
}

// settle gives a candidate a status at which it plays no trial.
func (e *Evolution) settle(c *evolution.Candidate, status evolution.Status, reason string) error {
	spent := e.spent()
	return e.update(func(*evolution.State) { c.Status, c.Reason, c.Spent = status, e.Secrets().Redact(reason), spent })
}
