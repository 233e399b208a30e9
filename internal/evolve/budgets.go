package evolve

import (
	"errors"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// spentBudget is the error that ends the search normally. Its value names the budget: trials, cost or time.
type spentBudget string

func (s spentBudget) Error() string { return "the search's budget of " + string(s) + " is spent" }

// trialsNeeded returns the most trials that a run of this many candidates on a split can take. For the training split, that includes
// the episodes shown to a learn hook.
func (e *Evolution) trialsNeeded(split task.Split, candidates int) int {
	trials := candidates * e.taskCounts[split] * e.Reps
	if split == task.Train && e.Learn.Episodes {
		trials += e.taskCounts[task.Train]
	}
	return trials
}

// reserveTrials counts the named run's trials against --max-trials. It fails if too few would be left for the final test.
func (e *Evolution) reserveTrials(split task.Split, name string, trials int) error {
	var fits bool
	err := e.update(func(s *evolution.State) {
		total := trials - s.Trials[name]
		for _, n := range s.Trials {
			total += n
		}
		if split != task.Test {
			total += e.trialsNeeded(task.Test, 2)
		}
		fits = e.MaxTrials == 0 || total <= e.MaxTrials || s.Trials[name] == trials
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

// searchCostLimit returns what the search may spend: --max-cost, less 1.5 times the likely cost of the final test.
func (e *Evolution) searchCostLimit() budget.USD {
	if e.MaxCost == 0 {
		return 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var reserve float64
	for _, n := range []int{0, e.state.Incumbent} {
		if t := e.state.Candidates[n].Training; t != nil {
			cost, _ := t.Usage.Cost() // The cost is known, since --max-cost is refused without prices.
			reserve += 1.5 * float64(cost) / float64(t.Trials) * float64(e.trialsNeeded(task.Test, 1))
		}
	}
	return budget.USD(max(float64(e.MaxCost)-reserve, 1)) // At least 1, since zero would mean no limit.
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
