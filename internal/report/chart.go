package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const (
	maxPoints = 99
	maxLabels = 10
)

// A chart sets reward against what a trial costs: in dollars if that is known for all, and else in tokens.
type chart struct {
	InDollars bool
	X, Y      []tick
	Points    []*point
	LeftOut   int
	// Numbered points show their place on the leaderboard, since names would not fit.
	Numbered bool
}

type point struct {
	X, Y, Title string
	Partial     bool
	Rank        int
	// Label stands on the left of a point that is Far to the right.
	Label string
	Far   bool
	x, y  float64
}

func (r *Report) chart() *chart {
	rows := slices.DeleteFunc(slices.Clone(r.analysis.Leaderboard), func(row compare.Row) bool { return row.Mean == nil })
	if len(rows) == 0 {
		return nil
	}
	c := &chart{InDollars: !slices.ContainsFunc(rows, func(row compare.Row) bool { return row.Cost == nil }), LeftOut: max(len(rows)-maxPoints, 0)}
	across, up := scale{}, scale{0, 1}
	for i, row := range r.analysis.Leaderboard {
		if row.Mean == nil || len(c.Points) == maxPoints {
			continue
		}
		p := r.point(row, c.InDollars)
		p.Rank = i + 1
		across, up, c.Points = across.with(new(p.x*1.1)), up.with(row.Mean), append(c.Points, p)
	}
	c.place(across, up)
	c.Numbered = len(c.Points) > maxLabels || crowded(c.Points)
	slices.Reverse(c.Points) // the leaders are drawn on top
	return c
}

// place turns the points' values into places, and marks the axes.
func (c *chart) place(across, up scale) {
	across.high = cmp.Or(across.high, 1)
	for _, p := range c.Points {
		p.x, p.y = across.share(p.x), 1-up.share(p.y)
		p.X, p.Y, p.Far = percent(p.x), percent(p.y), p.x > 0.55
	}
	label := short
	if c.InDollars {
		label = func(v float64) string { return "$" + short(v) }
	}
	c.X = across.ticks(label)
	for _, v := range up.round() {
		c.Y = append(c.Y, tick{percent(1 - up.share(v)), short(v)})
	}
}

func (r *Report) point(row compare.Row, inDollars bool) *point {
	tokens, usd := r.candidates[r.candidateAt[row.Harness]].perTrial()
	p, spend := &point{Label: line(r.mask(row.Harness), 24), Partial: row.Partial, x: float64(tokens), y: *row.Mean}, count(tokens, "token")
	if inDollars && usd != nil {
		p.x, spend = float64(*usd)/float64(budget.Dollar), usd.String()
	}
	p.Title = fmt.Sprintf("%s: %s for %s per trial", r.name(row.Harness), compare.Number(row.Mean), spend)
	return p
}

// crowded reports whether a name would cover another name or point, even on a narrow chart.
func crowded(points []*point) bool {
	const height, letter, dot = 0.05, 0.016, 0.02 // as shares of the chart
	extent := func(p *point) (from, to float64) {
		width := dot + letter*float64(len(p.Label))
		if p.Far {
			return p.x - width, p.x + dot
		}
		return p.x - dot, p.x + width
	}
	for i, p := range points {
		for _, q := range points[:i] {
			pFrom, pTo := extent(p)
			if qFrom, qTo := extent(q); math.Abs(p.y-q.y) < height && pFrom < qTo && qFrom < pTo {
				return true
			}
		}
	}
	return false
}

// A scale places values along an axis.
type scale struct{ low, high float64 }

type tick struct{ At, Text string }

func (s scale) with(values ...*float64) scale {
	for _, v := range values {
		if v != nil {
			s.low, s.high = min(s.low, *v), max(s.high, *v)
		}
	}
	return s
}

// share is from 0 to 1. Halving keeps the largest rewards from overflowing.
func (s scale) share(v float64) float64 { return (v/2 - s.low/2) / (s.high/2 - s.low/2) }

func (s scale) percent(v float64) string { return percent(s.share(v)) }

func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 2, 64) + "%" }

// round returns three to six round values on the scale.
func (s scale) round() (values []float64) {
	rough := s.high/4.5 - s.low/4.5
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, times := range []float64{1, 2.5, 5, 10} {
		if step*times >= rough {
			step *= times
			break
		}
	}
	for n := math.Ceil(s.low / step); n*step <= s.high && len(values) < 8; n++ {
		values = append(values, n*step)
	}
	return values
}

func (s scale) ticks(text func(float64) string) (ticks []tick) {
	for _, v := range s.round() {
		ticks = append(ticks, tick{s.percent(v), text(v)})
	}
	return ticks
}

func short(v float64) string {
	switch size := math.Abs(v); {
	case size == 0:
		return "0"
	case size >= 1e6 && size < 1e9:
		return short(v/1e6) + "M"
	case size >= 1e3 && size < 1e6:
		return short(v/1e3) + "k"
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}
