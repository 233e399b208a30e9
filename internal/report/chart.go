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

// A chart is a scatter plot of the candidates' mean rewards against their spend, in dollars if every price is known.
type chart struct {
	InDollars bool
	InPoints  bool // Whether the heights are differences in reward, in percentage points.
	X, Y      []tick
	Points    []*point
	LeftOut   int // How many candidates are not drawn, since there are more than maxPoints.
	// Numbered is true if names would not fit, so that each point shows its rank on the leaderboard instead.
	Numbered bool
}

type point struct {
	X, Y, Title string
	Partial     bool
	Rank        int
	Label       string
	Far         bool    // Whether the point is so far to the right that its label must go on its left.
	x, y        float64 // The spend and the reward, until layOut turns them into fractions of the chart's width and height.
}

// chart plots a run's rewards against the cost or the tokens of a trial. It returns nil if no candidate has a reward.
func (r *Report) chart() *chart {
	rows := slices.DeleteFunc(slices.Clone(r.analysis.Leaderboard), func(row compare.Row) bool { return row.Mean == nil })
	if len(rows) == 0 {
		return nil
	}
	c := &chart{LeftOut: max(len(rows)-maxPoints, 0)}
	c.InDollars = !slices.ContainsFunc(rows, func(row compare.Row) bool { return row.Cost == nil })
	for i, row := range r.analysis.Leaderboard {
		if row.Mean == nil || len(c.Points) == maxPoints {
			continue
		}
		p := r.point(row, c.InDollars)
		p.Rank = i + 1
		c.Points = append(c.Points, p)
	}
	c.layOut()
	c.Numbered = len(c.Points) > maxLabels || crowded(c.Points)
	slices.Reverse(c.Points) // The leaders are drawn last, so that they are on top.
	return c
}

// layOut scales the axes to fit the points, positions the points, and adds the tick marks.
func (c *chart) layOut() {
	across, up := scale{}, scale{0, 1}
	if c.InPoints {
		up = scale{0, 5}
	}
	for _, p := range c.Points {
		across, up = across.with(new(p.x*1.1)), up.with(&p.y)
	}
	across.high = cmp.Or(across.high, 1)
	for _, p := range c.Points {
		p.x, p.y = across.fraction(p.x), 1-up.fraction(p.y)
		p.X, p.Y = percent(p.x), percent(p.y)
		p.Far = p.x > 0.55
	}
	label := abbreviate
	if c.InDollars {
		label = func(v float64) string { return "$" + abbreviate(v) }
	}
	c.X = across.ticks(label)
	for _, v := range up.tickValues() {
		c.Y = append(c.Y, tick{percent(1 - up.fraction(v)), abbreviate(v)})
	}
}

func (r *Report) point(row compare.Row, inDollars bool) *point {
	tokens, usd := r.candidates[r.candidateAt[row.Harness]].perTrial()
	p := &point{Label: oneLine(r.mask(row.Harness), 24), Partial: row.Partial, x: float64(tokens), y: *row.Mean}
	spend := count(tokens, "token")
	if inDollars && usd != nil {
		p.x, spend = float64(*usd)/float64(budget.Dollar), usd.String()
	}
	p.Title = fmt.Sprintf("%s: %s for %s per trial", r.name(row.Harness), compare.Number(row.Mean), spend)
	return p
}

// crowded reports whether a name would cover another name or point, even on a narrow chart.
func crowded(points []*point) bool {
	const height, letter, dot = 0.05, 0.016, 0.02 // A label's height, a letter's width and a dot's radius, as fractions of the chart.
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
			qFrom, qTo := extent(q)
			if math.Abs(p.y-q.y) < height && pFrom < qTo && qFrom < pTo {
				return true
			}
		}
	}
	return false
}

// A scale places values along an axis.
type scale struct{ low, high float64 }

type tick struct{ At, Text string }

// with returns the scale widened to cover the values that are not nil.
func (s scale) with(values ...*float64) scale {
	for _, v := range values {
		if v != nil {
			s.low, s.high = min(s.low, *v), max(s.high, *v)
		}
	}
	return s
}

// fraction returns how far along the scale v lies, from 0 to 1. Halving keeps the largest rewards from overflowing.
func (s scale) fraction(v float64) float64 { return (v/2 - s.low/2) / (s.high/2 - s.low/2) }

func (s scale) percent(v float64) string { return percent(s.fraction(v)) }

func percent(fraction float64) string { return strconv.FormatFloat(100*fraction, 'f', 2, 64) + "%" }

// tickValues returns three to six round values on the scale.
func (s scale) tickValues() (values []float64) {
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
	for _, v := range s.tickValues() {
		ticks = append(ticks, tick{s.percent(v), text(v)})
	}
	return ticks
}

// abbreviate formats a tick's value with three significant digits, as in 1.5k.
func abbreviate(v float64) string {
	switch size := math.Abs(v); {
	case size == 0:
		return "0"
	case size >= 1e6 && size < 1e9:
		return abbreviate(v/1e6) + "M"
	case size >= 1e3 && size < 1e6:
		return abbreviate(v/1e3) + "k"
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}
