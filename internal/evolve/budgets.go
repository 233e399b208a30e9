package evolve

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/strategy"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// spentBudget is the error that ends the search normally. Its value names the budget: trials, cost or time.
type spentBudget string

func (s spentBudget) Error() string { return "the search's budget of " + string(s) + " is spent" }

// trialsNeeded returns the trials of this many candidates that each play all of a split. For the training split, that includes the
// episodes shown to a learn hook.
func (e *Evolution) trialsNeeded(split task.Split, candidates int) int {
	if split == task.Test {
		return candidates * e.taskCounts[split] * e.testReps()
	}
	trials := candidates * e.taskCounts[split] * e.Reps
	if split == task.Train && e.Learn.Episodes {
		trials += e.taskCounts[task.Train]
	}
	return trials
}

func (e *Evolution) testReps() int { return cmp.Or(e.TestReps, e.Reps) }

// A namedBudget is a limit of the search, with its name in a [spentBudget].
type namedBudget struct {
	strategy.Budget
	name string
}

// budget returns the limit that has the fewest trials left. Dollars and time are turned into trials at the mean rate so far.
func (e *Evolution) budget() namedBudget {
	state, trials := e.snapshot(), e.trials.list()
	var cost, took, paidFor float64
	for _, t := range trials {
		dollars, _ := t.usage.Cost() // The cost is known if there is a --max-cost, which is refused without prices.
		cost += float64(dollars) / float64(len(trials))
		took += float64(t.took) / float64(len(trials)) / float64(e.Jobs*e.InFlight)
		// A shared trial counts a little too, since it takes time and room.
		paidFor += max(1-float64(t.usage.SharedCalls)/float64(max(t.usage.ModelCalls, 1)), 0.1)
	}
	var limits []namedBudget
	if e.MaxTrials > 0 {
		total := e.MaxTrials - e.trialsNeeded(task.Test, 2) - e.trialsNeeded(task.Train, 0)
		limits = append(limits, namedBudget{strategy.Budget{Used: float64(state.TrialsUsed()), Total: float64(total)}, "trials"})
	}
	// The strategy gets a little less than there is of the next two, so that dear trials at the end do not cut its last round short.
	const nearlyAll = 0.98
	if spent := e.spent(); spent != nil && e.MaxCost > 0 && cost > 0 {
		limits = append(limits, namedBudget{strategy.Budget{Used: float64(*spent) / cost, Total: nearlyAll * float64(e.searchCostLimit()) / cost}, "cost"})
	}
	if limits == nil {
		limits = append(limits, namedBudget{strategy.Budget{Used: paidFor, Total: float64(e.defaultTrials()), Default: true}, "iterations"})
	}
	if e.MaxTime > 0 && took > 0 {
		elapsed := time.Duration(state.ElapsedMS) * time.Millisecond
		limits = append(limits, namedBudget{strategy.Budget{Used: float64(elapsed) / took, Total: nearlyAll * float64(e.MaxTime) / took}, "time"})
	}
	return slices.MinFunc(limits, func(a, b namedBudget) int { return cmp.Compare(a.Left(), b.Left()) })
}

// defaultTrials returns how many trials the search may pay for if neither their number nor their cost is limited.
func (e *Evolution) defaultTrials() int {
	perCandidate := (e.taskCounts[task.Train] + 2*e.taskCounts[task.Validation]) * e.Reps
	return e.taskCounts[task.Train]*e.Reps + (e.Iterations+len(e.otherSeeds))*perCandidate
}

// reserveTrials counts the named run's trials against --max-trials. It fails if too few would be left for the final test.
func (e *Evolution) reserveTrials(split task.Split, name string, trials int) error {
	var fits bool
	err := e.update(func(s *evolution.State) {
		total := s.TrialsUsed() - s.Trials[name] + trials
		if split != task.Test {
			total += e.trialsNeeded(task.Test, 2)
		}
		fits = e.MaxTrials == 0 || total <= e.MaxTrials || s.Trials[name] >= trials
		if fits {
			s.Trials[name] = trials
		}
	})
	switch {
	case err != nil || fits:
		return err
	case split == task.Test:
		return errors.New("--max-trials leaves too few for the final test; go on with --resume and a higher one")
	}
	return spentBudget("trials")
}

// spent returns what the whole evolution has spent, or nil if a price is unknown.
func (e *Evolution) spent() *budget.USD {
	if spent, known := e.pool.Spent(); known {
		return &spent
	}
	return nil
}

// searchCostLimit returns what the search may spend: --max-cost, less what is set aside for the final test.
func (e *Evolution) searchCostLimit() budget.USD {
	if e.MaxCost == 0 {
		return 0
	}
	return max(e.MaxCost-e.testReserve(), 1) // At least 1, since zero would mean no limit.
}

// testReserve returns 1.5 times the likely cost of the final test.
func (e *Evolution) testReserve() budget.USD {
	pair := 2.0
	e.mu.Lock()
	if leader := e.state.Candidates[e.state.Incumbent].Standing; leader != nil {
		pair += max(leader.Cost.Mean, 0)
	}
	e.mu.Unlock()
	return budget.USD(1.5 * pair * float64(e.seedTrialCost()) * float64(e.trialsNeeded(task.Test, 1)))
}

// seedTrialCost returns the mean cost of the seed's training trials. It is zero if there are none yet, or if a price is unknown.
func (e *Evolution) seedTrialCost() budget.USD {
	e.mu.Lock()
	defer e.mu.Unlock()
	seed := e.state.Candidates[0].Training
	if seed == nil || seed.Trials == 0 {
		return 0
	}
	cost, known := seed.Usage.Cost()
	if !known {
		return 0
	}
	return cost / budget.USD(seed.Trials)
}

// searchClock returns a time that stands still while the process is suspended or waits out an outage.
func (e *Evolution) searchClock() time.Time { return awake.Now().Add(-e.Retry.Outages.Waited()) }

// startTimer starts counting the search's time, and saves the count often enough that a kill loses little of it.
// It calls timeIsUp once MaxTime is spent, and does so before it returns if an earlier process spent it all.
func (e *Evolution) startTimer(timeIsUp func()) (stop func() error) {
	const saveEvery = 5 * time.Second
	e.countedUntil = e.searchClock()
	checkLimit := func() (untilNextCheck time.Duration) {
		if e.MaxTime == 0 {
			return saveEvery
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		left := e.MaxTime - time.Duration(e.state.ElapsedMS)*time.Millisecond
		if left <= 0 {
			timeIsUp()
			return saveEvery
		}
		return min(max(left, saveEvery/50), saveEvery)
	}
	wait := checkLimit()
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(wait):
				_ = e.update(func(*evolution.State) {}) // If saving keeps failing, the returned stop function reports it.
				wait = checkLimit()
			case <-done:
				return
			}
		}
	}()
	return func() error {
		done <- struct{}{}
		err := e.update(func(*evolution.State) {})
		e.countedUntil = time.Time{}
		return err
	}
}
