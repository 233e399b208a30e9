package report

import (
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// standingChart plots what each candidate is believed to add to the seed, against the spend when it was settled, or against its number
// if a price is unknown. An evolution that has no such estimates, as those of release 1.0.0, gets its training rewards instead.
func standingChart(s *evolution.State, rows []candidateRow) *chart {
	c := &chart{InPoints: slices.ContainsFunc(rows, func(row candidateRow) bool { return row.Standing != nil })}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row candidateRow) bool {
		return c.InPoints && row.Standing == nil && row.Number > 0 || !c.InPoints && row.Training == nil
	})
	if len(rows) == 0 {
		return nil
	}
	var spent budget.USD
	for _, row := range rows {
		if row.Spent != nil {
			spent = max(spent, *row.Spent)
		}
	}
	c.InDollars = spent > 0
	for _, row := range rows {
		p := &point{x: float64(row.Number), Title: row.Label(), Partial: !row.Kept && row.Number != 0 && row.Number != s.Incumbent}
		if !c.InPoints {
			p.y = row.Training.Mean
			p.Title += ": " + compare.Number(&p.y)
		} else if row.Standing != nil {
			p.y = 100 * row.Standing.Reward.Mean
			p.Title += ": " + row.Standing.Reward.Points()
		}
		p.Label = row.Label()
		if c.InDollars {
			p.x = float64(spent) / float64(budget.Dollar) // A candidate that is still under way goes at the end.
			if row.Spent != nil {
				p.x = float64(*row.Spent) / float64(budget.Dollar)
			}
		}
		c.Points = append(c.Points, p)
	}
	c.layOut()
	if crowded(c.Points) {
		for i, row := range rows {
			if row.Number != 0 && row.Number != s.Incumbent {
				c.Points[i].Label = ""
			}
		}
	}
	return c
}
