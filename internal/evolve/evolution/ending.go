package evolution

import "github.com/cavesson-dev/cavesson/internal/model/budget"

// An Ending records that the search is over, and what it had been given. A limit of zero is none.
type Ending struct {
	// By names the budget that ended the proposals: iterations, trials, cost or time.
	By         string     `json:"by"`
	Iterations int        `json:"iterations"`
	MaxTrials  int        `json:"max_trials,omitempty"`
	MaxCost    budget.USD `json:"max_cost_usd,omitempty"`
	MaxTimeMS  int64      `json:"max_time_ms,omitempty"`
	Candidates int        `json:"candidates"`
}

// HasMoreThan reports whether a search with e's limits and candidates has anything that one with those of was had not. More
// iterations are of no use to one that another budget has ended.
func (e *Ending) HasMoreThan(was *Ending) bool {
	return was.By == "iterations" && e.Iterations > was.Iterations || e.Candidates > was.Candidates ||
		isRaised(was.MaxTrials, e.MaxTrials) || isRaised(was.MaxCost, e.MaxCost) || isRaised(was.MaxTimeMS, e.MaxTimeMS)
}

// HasMoreToTry reports whether e has more iterations or candidates than was.
func (e *Ending) HasMoreToTry(was *Ending) bool {
	return e.Iterations > was.Iterations || e.Candidates > was.Candidates
}

// LimitsSpend reports whether there is a limit on trials or cost. Without one, the search has a default allowance.
func (e *Ending) LimitsSpend() bool { return e.MaxTrials != 0 || e.MaxCost != 0 }

func isRaised[T ~int | ~int64](was, now T) bool { return was != 0 && (now == 0 || now > was) }
