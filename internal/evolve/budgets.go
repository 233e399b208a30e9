package evolve

import (
	"cmp"
	"errors"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A spent budget ends the search, and is no failure.
type spentBudget string

func (s spentBudget) Error() string { return "the search's budget of " + string(s) + " is spent" }

// need returns the most trials that a run takes. A candidate's training episodes count with its first run.
func (e *Evolution) need(at stage, candidates int) int {
	trials := candidates * e.sizes[at] * e.Reps
	if at == training && e.Learn.Episodes {
		trials += e.sizes[training]
	}
	return trials
}

// claim sets a run's trials aside, and leaves enough for the final test.
func (e *Evolution) claim(at stage, name string, trials int) (err error) {
	failed := e.update(func(s *evolution.State) {
		total := trials
		if at != test {
			total += 2 * e.sizes[test] * e.Reps
		}
		for other, n := range s.Trials {
			if other != name {
				total += n
			}
		}
		switch {
		case e.MaxTrials == 0 || total <= e.MaxTrials || s.Trials[name] == trials:
			s.Trials[name] = trials
		case at == test:
			err = errors.New("--max-trials leaves too few for the final test; go on with --resume and a higher one")
		default:
			err = spentBudget("trials")
		}
	})
	return cmp.Or(failed, err)
}

// searchCost is the limit on cost, less half as much again as the final test is likely to need.
func (e *Evolution) searchCost() budget.USD {
	if e.MaxCost == 0 {
		return 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var reserve float64
	for _, n := range []int{0, e.state.Incumbent} {
		if t := e.state.Candidates[n].Training; t != nil {
			cost, _ := t.Usage.Cost() // a limit needs prices
			reserve += 1.5 * float64(cost) / float64(t.Trials) * float64(e.sizes[test]*e.Reps)
		}
	}
	return budget.USD(max(float64(e.MaxCost)-reserve, 1))
}

// searchClock returns a time that stands still while the process is suspended or waits out an outage.
func (e *Evolution) searchClock() time.Time { return awake.Now().Add(-e.Retry.Outages.Waited()) }

// keepTime counts the search's time, and stores it often enough that a kill loses little. It calls timeIsUp once
// MaxTime is spent.
func (e *Evolution) keepTime(timeIsUp func()) (stop func() error) {
	const storeEvery = 5 * time.Second
	e.counted = e.searchClock()
	// nextLook also ends the search if it is time to.
	nextLook := func() time.Duration {
		e.mu.Lock()
		defer e.mu.Unlock()
		left := e.MaxTime - time.Duration(e.state.ElapsedMS)*time.Millisecond
		if e.MaxTime == 0 {
			return storeEvery
		}
		if left <= 0 {
			timeIsUp()
			return storeEvery
		}
		return min(max(left, storeEvery/50), storeEvery)
	}
	wait := nextLook()
	done, stopped := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-time.After(wait):
				_ = e.update(func(*evolution.State) {}) // the last one reports a failure
				wait = nextLook()
			case <-done:
				stopped <- e.update(func(*evolution.State) {})
				return
			}
		}
	}()
	return func() error {
		close(done)
		err := <-stopped
		e.counted = time.Time{}
		return err
	}
}
