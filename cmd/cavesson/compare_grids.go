package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A compareGrid is one of a comparison's tables, before it is formatted.
type compareGrid struct {
	nameColumns int // how many columns on the left hold names; the others hold numbers
	header      []string
	rows        [][]string
}

// compareGrids returns the leaderboard and then, except for a race, the tables that set rewards and costs against the baseline's.
func compareGrids(a *compare.Analysis) (grids []compareGrid) {
	all := []compareGrid{leaderboardGrid(a)}
	if a.Race == nil {
		all = append(all, rewardGrid(a), actedGrid(a), costGrid(a))
	}
	for _, g := range all {
		if g.rows != nil {
			grids = append(grids, g.withoutEmptyColumns())
		}
	}
	return grids
}

func leaderboardGrid(a *compare.Analysis) compareGrid {
	g := compareGrid{nameColumns: 1, header: []string{
		"harness", "mean", "95% interval", "at worst", "pass@1", fmt.Sprint("pass@", a.K), "trials", "faults", "errors", "missing",
		"doubtful", "discarded", "tokens", "cost", "paid", "learning",
	}}
	for _, r := range a.Leaderboard {
		mean := compare.Number(r.Mean)
		if r.Partial {
			mean = "partial " + mean
		}
		g.rows = append(g.rows, []string{
			r.Harness, mean, intervalText(r.Low, r.High, compare.Number), compare.Number(r.AtWorst),
			compare.Number(r.PassAt1), compare.Number(r.PassAtK),
			strconv.Itoa(r.Trials), strconv.Itoa(r.Faults), strconv.Itoa(r.Errors), strconv.Itoa(r.Missing),
			countText(r.Doubtful), countText(r.Discarded), countText(r.Tokens), costText(r.Cost), costText(r.Paid), r.LearningText(),
		})
	}
	if !slices.ContainsFunc(a.Leaderboard, func(r compare.Row) bool { return r.Cost == nil }) {
		g.removeColumn(slices.Index(g.header, "tokens"))
	}
	if a.K == 1 {
		g.removeColumn(slices.Index(g.header, "pass@1")) // pass@k repeats it
	}
	if !a.WorstDiffers() {
		g.removeColumn(slices.Index(g.header, "at worst"))
	}
	return g
}

func rewardGrid(a *compare.Analysis) compareGrid {
	g := compareGrid{nameColumns: 2, header: []string{
		"harness", "baseline", "diff", "95% interval", "p", "Holm p", "won", "lost", "tied", "detectable",
	}}
	for _, c := range a.Comparisons {
		low, high := c.Interval()
		g.rows = append(g.rows, []string{
			c.Harness, c.Baseline, compare.Signed(c.Diff), intervalText(low, high, compare.Signed),
			compare.Number(c.P), compare.Number(c.PHolm),
			strconv.Itoa(c.Won), strconv.Itoa(c.Lost), strconv.Itoa(c.Tied), compare.Number(c.Detectable),
		})
	}
	return g
}

// actedGrid has the result on the shared episodes in which each candidate acted.
func actedGrid(a *compare.Analysis) compareGrid {
	g := compareGrid{nameColumns: 2, header: []string{
		"harness", "baseline", "acted in", "on tasks", "diff there", "95% interval", "won", "lost", "tied",
	}}
	for _, c := range a.Comparisons {
		if c.Acted == nil || !c.Acted.Shared {
			continue
		}
		row := []string{c.Harness, c.Baseline, fmt.Sprintf("%d of %d", c.Acted.Episodes, c.Acted.Of)}
		if p := c.Acted.Paired; p != nil {
			row = append(row, strconv.Itoa(p.Tasks), compare.Signed(&p.Diff), intervalText(p.Low, p.High, compare.Signed),
				strconv.Itoa(p.Won), strconv.Itoa(p.Lost), strconv.Itoa(p.Tied))
		}
		g.rows = append(g.rows, append(row, slices.Repeat([]string{"-"}, len(g.header)-len(row))...))
	}
	return g
}

func costGrid(a *compare.Analysis) compareGrid {
	g := compareGrid{nameColumns: 3, header: []string{"harness", "baseline", "cost in", "ratio", "95% interval", "Holm p", "finding"}}
	for _, c := range a.Comparisons {
		if cost := c.Cost; cost != nil {
			g.rows = append(g.rows, []string{
				c.Harness, c.Baseline, string(cost.Unit), compare.Number(&cost.Ratio), intervalText(cost.Low, cost.High, compare.Number),
				compare.Number(&cost.PHolm), string(cost.Finding),
			})
		}
	}
	return g
}

// withoutEmptyColumns removes each column of numbers whose cells are all "-", which stands for an unknown value.
func (g compareGrid) withoutEmptyColumns() compareGrid {
	for i := len(g.header) - 1; i >= g.nameColumns; i-- {
		if !slices.ContainsFunc(g.rows, func(row []string) bool { return row[i] != "-" }) {
			g.removeColumn(i)
		}
	}
	return g
}

func (g *compareGrid) removeColumn(column int) {
	g.header = slices.Delete(g.header, column, column+1)
	for i, row := range g.rows {
		g.rows[i] = slices.Delete(row, column, column+1)
	}
}

func intervalText(low, high *float64, format func(*float64) string) string {
	if low == nil {
		return "-"
	}
	return format(low) + " to " + format(high)
}

func costText(cost *budget.USD) string {
	if cost == nil {
		return "-"
	}
	return cost.String()
}

func countText[N int | int64](n *N) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}
