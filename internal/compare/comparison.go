package compare

import "github.com/cavesson-dev/cavesson/internal/compare/stats"

// A Comparison sets a candidate against its baseline, on the tasks where both have a reward.
type Comparison struct {
	Harness  string `json:"harness"`
	Baseline string `json:"baseline"`
	// Diff to High are the paired t-test on per-task means. P is not corrected.
	Diff *float64 `json:"diff"`
	SE   *float64 `json:"se"`
	P    *float64 `json:"p"`
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	// PFlip is the sign-flip test's p, and PHolm the same after Holm's correction over all comparisons.
	PFlip *float64 `json:"p_flip"`
	PHolm *float64 `json:"p_holm"`
	// Detectable is the smallest true difference that this many tasks would show four times in five.
	Detectable *float64 `json:"detectable"`
	Tasks      int      `json:"tasks"`
	Won        int      `json:"won"`
	Lost       int      `json:"lost"`
	Tied       int      `json:"tied"`
	// Gaps is nil if neither side lacks a reward.
	Gaps    *Gaps   `json:"gaps"`
	Finding Finding `json:"finding"`
	Verdict string  `json:"verdict"`
}

// Interval returns Low and High as a table shows them: not at all if a difference with no spread would look certain.
func (c *Comparison) Interval() (low, high *float64) {
	if c.SE != nil && *c.SE == 0 && *c.Diff != 0 {
		return nil, nil
	}
	return c.Low, c.High
}

// Gaps says how far the unknown rewards of a comparison could move it.
type Gaps struct {
	// Trials have no reward, on either side. Tasks are those left out of Diff because one side has none at all.
	Trials int `json:"trials"`
	Tasks  int `json:"tasks"`
	// Low and High bound the difference over all tasks of either side.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A Finding is a comparison's verdict in a word.
type Finding string

// The findings.
const (
	Better     Finding = "better"
	Worse      Finding = "worse"
	Unclear    Finding = "unclear"    // the tests did not pass
	Identical  Finding = "identical"  // every task is tied
	Unresolved Finding = "unresolved" // the tests passed but the gaps could overturn that, or no task is shared
	Raced      Finding = "raced"      // no verdict is given
)

type pair struct{ candidate, baseline *candidate }

// differences holds a pair's per-task differences: as observed, and with every unknown reward against the candidate
// or for it.
type differences struct {
	observed, worst, best []float64
	unknown               int // trials
}

func (t *Table) differences(p pair) (d differences) {
	for i, c := range p.candidate.cells {
		b := p.baseline.cells[i]
		if len(c.trials)+len(b.trials) == 0 {
			continue
		}
		if c.known > 0 && b.known > 0 {
			d.observed = append(d.observed, c.minus(b))
		}
		d.unknown += c.expected - c.known + b.expected - b.known
		d.worst = append(d.worst, c.assuming(t.low).minus(b.assuming(t.high)))
		d.best = append(d.best, c.assuming(t.high).minus(b.assuming(t.low)))
	}
	return d
}

// compare tests the pairs as one family. With noVerdict it gives only the t-tests.
func (t *Table) compare(pairs []pair, noVerdict bool) []Comparison {
	all := make([]Comparison, len(pairs))
	var tested []*Comparison
	var flips, adverse []float64
	for i, p := range pairs {
		d, raced, c := t.differences(p), p.candidate.raced || p.baseline.raced, &all[i]
		e := stats.T(d.observed)
		*c = describe(p, d, e)
		if e.N > 0 && !raced {
			c.P, c.SE, c.Low, c.High = &e.P, when(e.N > 1, e.SE), when(e.N > 1, e.Low), when(e.N > 1, e.High)
		}
		switch {
		case raced || noVerdict:
			c.Finding = Raced
		case e.N == 0:
			c.Finding = Unresolved
		default:
			c.PFlip = new(stats.SignFlip(d.observed))
			if size, known := e.Detectable(stats.Alpha / float64(len(pairs))); known {
				c.Detectable = &size
			}
			tested, flips, adverse = append(tested, c), append(flips, *c.PFlip), append(adverse, max(*c.PFlip, d.adverseP(e.Mean)))
		}
	}
	flips, adverse = stats.Holm(flips), stats.Holm(adverse)
	for i, c := range tested {
		c.PHolm = &flips[i]
		c.Finding = c.find(adverse[i])
	}
	for i := range all {
		all[i].Verdict = all[i].verdict(len(tested))
	}
	return all
}

func describe(p pair, d differences, e stats.Estimate) Comparison {
	c := Comparison{Harness: p.candidate.Label, Baseline: p.baseline.Label, Diff: when(e.N > 0, e.Mean), Tasks: e.N}
	for _, diff := range d.observed {
		switch {
		case diff > 0:
			c.Won++
		case diff < 0:
			c.Lost++
		default:
			c.Tied++
		}
	}
	if d.unknown > 0 {
		c.Gaps = &Gaps{Trials: d.unknown, Tasks: len(d.worst) - e.N, Low: stats.Mean(d.worst), High: stats.Mean(d.best)}
	}
	return c
}

// adverseP returns the sign-flip p with every unknown reward set against the observed difference: 1 if the
// difference then turns or fails the t-test, and 0 if nothing is unknown.
func (d differences) adverseP(observed float64) float64 {
	if d.unknown == 0 {
		return 0
	}
	diffs := d.worst
	if observed < 0 {
		diffs = d.best
	}
	if e := stats.T(diffs); e.Mean < 0 != (observed < 0) || e.P > stats.Alpha {
		return 1
	}
	return stats.SignFlip(diffs)
}

func (c *Comparison) find(adverseHolm float64) Finding {
	switch {
	case c.Tied == c.Tasks:
		return Identical
	case *c.P > stats.Alpha || *c.PHolm > stats.Alpha:
		return Unclear
	case adverseHolm > stats.Alpha:
		return Unresolved
	case *c.Diff > 0:
		return Better
	}
	return Worse
}
