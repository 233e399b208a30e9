package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Row is one candidate's results.
type Row struct {
	// Harness is the candidate's label.
	Harness string `json:"harness"`
	Agent   string `json:"agent,omitempty"`
	Model   string `json:"model,omitempty"`
	// Mean is the mean of TaskMeans. Low and High are its 95% interval, which is unknown after a race or for a single task.
	Mean *float64 `json:"mean"`
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	// AtWorst is the mean over all tasks with doubtful passes as 0, and with errors, missing trials and lopsided retries as the lowest
	// reward. It leaves out the trials that a race did not play.
	AtWorst *float64 `json:"at_worst"`
	// PassAt1 and PassAtK count a reward of 1 as a pass. They are known only if all rewards lie within 0 to 1.
	PassAt1 *float64 `json:"pass_at_1"`
	PassAtK *float64 `json:"pass_at_k"`
	// Tasks and Trials count the tasks and trials that have a reward. So Trials includes Faults, but not Errors or Missing.
	Tasks   int `json:"tasks"`
	Trials  int `json:"trials"`
	Faults  int `json:"faults"`
	Errors  int `json:"errors"`
	Missing int `json:"missing"`
	// Doubtful counts the rewards above 0 that an audit flag puts in doubt. Discarded counts the tries that ended in error and were
	// run again. A CSV file says neither.
	Doubtful  *int `json:"doubtful"`
	Discarded *int `json:"discarded_tries"`
	// Tokens is what the trials used. Learning is nil if the candidate spent nothing on it; Tokens, Cost and Paid leave it out.
	Tokens   *int64                   `json:"tokens"`
	Learning *runfolder.LearningSpend `json:"learning"`
	// Cost is what the trials would have cost had they shared nothing. Paid is the cost of the calls really made.
	Cost     *budget.USD `json:"cost_usd"`
	Paid     *budget.USD `json:"paid_usd"`
	Scripted bool        `json:"scripted"`
	// Raced is true if the candidate ran under --race. Partial is true if that race did not run all of the candidate's planned trials.
	Raced   bool `json:"raced"`
	Partial bool `json:"partial"`
	// TaskMeans holds the mean reward on each task, in the order of Analysis.Tasks.
	TaskMeans []*float64 `json:"task_means"`
}

// LearningText returns what the candidate's learning would have cost with nothing shared: in dollars, else in tokens, or a dash for none.
func (r Row) LearningText() string {
	if r.Learning == nil {
		return "-"
	}
	if cost := Cost(r.Learning.Usage); cost != nil {
		return cost.String()
	}
	return count(int(r.Learning.Usage.Tokens()), "token")
}

// WorstDiffers reports whether some row's AtWorst reads differently from its Mean, and so is worth a column.
func (a *Analysis) WorstDiffers() bool {
	return slices.ContainsFunc(a.Leaderboard, func(r Row) bool { return Number(r.AtWorst) != Number(r.Mean) })
}

// commonReps returns the largest k for which every candidate has k trials of at least one task.
func (t *Table) commonReps() int {
	common := math.MaxInt
	for _, c := range t.candidates {
		most := 1
		for _, cell := range c.cells {
			most = max(most, len(cell.trials))
		}
		common = min(common, most)
	}
	return common
}

// rank fills the leaderboard, and returns the candidates in its order.
func (t *Table) rank(a *Analysis) []*candidate {
	rows, tiers := map[*candidate]*Row{}, map[*candidate]int{}
	usualRate := t.lowestRetryRate()
	for _, c := range t.candidates {
		rows[c] = t.row(c, a.K)
		rows[c].AtWorst = t.atWorst(c, usualRate)
		tiers[c] = t.tier(rows[c])
	}
	bestFirst := func(x, y *float64) int {
		unknown := new(math.Inf(-1))
		return highestFirst(*cmp.Or(x, unknown), *cmp.Or(y, unknown))
	}
	ranked := slices.SortedStableFunc(slices.Values(t.candidates), func(c, d *candidate) int {
		r, s := rows[c], rows[d]
		return cmp.Or(tiers[c]-tiers[d], bestFirst(r.AtWorst, s.AtWorst), r.uncertain()-s.uncertain(), bestFirst(r.Mean, s.Mean))
	})
	for _, c := range ranked {
		a.Leaderboard = append(a.Leaderboard, *rows[c])
	}
	return ranked
}

// uncertain counts the trials and tries whose reward is unknown or in doubt. Of two rows that tie, the one with fewer comes first.
func (r *Row) uncertain() int {
	if r.Doubtful == nil {
		return r.Errors + r.Missing
	}
	return r.Errors + r.Missing + *r.Doubtful + *r.Discarded
}

// atWorst returns [Row.AtWorst], or nil if the candidate has no reward.
func (t *Table) atWorst(c *candidate, usualRate float64) *float64 {
	var means []float64
	for _, cell := range c.worstCells(usualRate) {
		if c.raced {
			cell.expected = cell.count(func(o outcome) bool { return o.state != missing })
		}
		if cell.expected > 0 {
			means = append(means, cell.assuming(t.low).mean)
		}
	}
	return ifKnown(stats.Mean(means), c.known > 0)
}

// tier says how far a candidate got in a race, where lower is further. The leaderboard sorts by tier first,
// because a candidate that was dropped early may have met only easy tasks.
func (t *Table) tier(r *Row) int {
	switch {
	case t.course != nil && slices.Contains(t.course.Leaders, r.Harness):
		return -2
	case t.course != nil && slices.Contains(t.course.In, r.Harness):
		return -1
	case r.Partial:
		return r.Missing
	}
	return 0
}

func (t *Table) row(c *candidate, k int) *Row {
	r := &Row{Harness: c.Label, Agent: c.Agent, Model: c.Model, Scripted: c.scripted, Raced: c.raced}
	r.TaskMeans = make([]*float64, len(c.cells))
	var means, pass1, passK []float64
	for i, cell := range c.cells {
		errors := cell.count(func(o outcome) bool { return o.state == failed })
		r.Trials += cell.known
		r.Faults += cell.count(func(o outcome) bool { return o.state == faulted })
		r.Errors += errors
		r.Missing += cell.expected - cell.known - errors
		if cell.known > 0 {
			passed := cell.count(func(o outcome) bool { return o.reward == 1 })
			pass1, passK = append(pass1, stats.PassAt(1, cell.known, passed)), append(passK, stats.PassAt(k, cell.known, passed))
			means = append(means, cell.mean)
			r.TaskMeans[i] = new(cell.mean)
		}
	}
	r.Partial = c.raced && r.Missing > 0
	r.Tasks, r.Mean = len(means), ifKnown(stats.Mean(means), len(means) > 0)
	if r.Tasks > 1 && !c.raced {
		low, high := stats.Interval(means, t.low, t.high)
		r.Low, r.High = &low, &high
	}
	if r.Tasks > 0 && t.low == 0 && t.high == 1 {
		r.PassAt1, r.PassAtK = new(stats.Mean(pass1)), new(stats.Mean(passK))
	}
	if !c.fromCSV {
		r.Cost, r.Paid, r.Tokens, r.Learning = Cost(c.usage), Cost(c.paid), new(c.usage.Tokens()), c.learning
		r.Doubtful, r.Discarded = new(c.doubtful), new(c.discarded)
	} else if !c.unpriced {
		r.Cost = Cost(c.usage)
	}
	return r
}

// Cost returns what some usage cost, or nil if a price is unknown.
func Cost(u budget.Usage) *budget.USD { return ifKnown(u.Cost()) }

func ifKnown[T any](v T, known bool) *T {
	if !known {
		return nil
	}
	return &v
}
