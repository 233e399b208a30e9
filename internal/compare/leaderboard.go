package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// commonReps returns the most repetitions that every candidate has of some task.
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
	rows := map[*candidate]*Row{}
	for _, c := range t.candidates {
		rows[c] = t.row(c, a.K)
	}
	ranked := slices.Clone(t.candidates)
	slices.SortStableFunc(ranked, func(c, d *candidate) int {
		x, y := rows[c], rows[d]
		return cmp.Or(cmp.Compare(t.tier(x), t.tier(y)), cmp.Compare(or(y.Mean, math.Inf(-1)), or(x.Mean, math.Inf(-1))))
	})
	for _, c := range ranked {
		a.Leaderboard = append(a.Leaderboard, *rows[c])
	}
	return ranked
}

// tier ranks before the mean does, the lowest first: one that was dropped early may have met only easy tasks.
func (t *Table) tier(r *Row) int {
	if s := t.course.standing(r.Harness); s != behind {
		return int(s)
	}
	if r.Partial {
		return r.Missing
	}
	return 0
}

func (t *Table) row(c *candidate, k int) *Row {
	r := &Row{Harness: c.Label, Agent: c.Agent, Model: c.Model, Scripted: c.scripted, Raced: c.raced, TaskMeans: make([]*float64, len(c.cells))}
	var means, pass1, passK []float64
	for i, cell := range c.cells {
		errors := cell.count(func(o outcome) bool { return o.state == failed })
		r.Faults += cell.count(func(o outcome) bool { return o.state == faulted })
		r.Trials, r.Errors, r.Missing = r.Trials+cell.known, r.Errors+errors, r.Missing+cell.expected-cell.known-errors
		if cell.known > 0 {
			passed := cell.count(func(o outcome) bool { return o.reward == 1 })
			pass1, passK = append(pass1, stats.PassAt(1, cell.known, passed)), append(passK, stats.PassAt(k, cell.known, passed))
			means, r.TaskMeans[i] = append(means, cell.mean), new(cell.mean)
		}
	}
	e := stats.T(means)
	r.Tasks, r.Partial = e.N, c.raced && r.Missing > 0
	r.Mean = when(e.N > 0, e.Mean)
	r.Low, r.High = when(e.SE > 0 && !c.raced, e.Low), when(e.SE > 0 && !c.raced, e.High)
	if e.N > 0 && t.low == 0 && t.high == 1 {
		r.PassAt1, r.PassAtK = new(stats.Mean(pass1)), new(stats.Mean(passK))
	}
	if !c.fromCSV {
		r.Cost, r.Paid = cost(c.usage), cost(c.paid)
	}
	return r
}

func cost(u budget.Usage) *budget.USD {
	usd, known := u.Cost()
	return when(known, usd)
}

func when[T any](known bool, v T) *T {
	if !known {
		return nil
	}
	return &v
}

func or(v *float64, otherwise float64) float64 {
	if v == nil {
		return otherwise
	}
	return *v
}
