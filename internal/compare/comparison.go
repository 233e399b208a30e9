package compare

import "github.com/cavesson-dev/cavesson/internal/compare/stats"

// A Comparison tests a candidate against its baseline, on the tasks where both have a reward.
type Comparison struct {
	Harness  string `json:"harness"`
	Baseline string `json:"baseline"`
	// Diff, SE, P, Low and High come from the paired t-test on per-task means. P is not corrected for multiple comparisons.
	Diff *float64 `json:"diff"`
	SE   *float64 `json:"se"`
	P    *float64 `json:"p"`
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	// PFlip is the p-value of the paired sign-flip (permutation) test. PHolm is PFlip after Holm's correction over all comparisons.
	PFlip *float64 `json:"p_flip"`
	PHolm *float64 `json:"p_holm"`
	// Detectable is the smallest true difference that a test on this many tasks would detect with 80% power.
	Detectable *float64 `json:"detectable"`
	Tasks      int      `json:"tasks"`
	Won        int      `json:"won"`
	Lost       int      `json:"lost"`
	Tied       int      `json:"tied"`
	// Gaps says how far unknown rewards could move Diff. It is nil if the candidate and the baseline have all their rewards.
	Gaps    *Gaps   `json:"gaps"`
	Finding Finding `json:"finding"`
	Verdict string  `json:"verdict"`
}

// Interval returns Low and High for display. It hides an interval of zero width around a difference, which would look certain.
func (c *Comparison) Interval() (low, high *float64) {
	if c.SE != nil && *c.SE == 0 && *c.Diff != 0 {
		return nil, nil
	}
	return c.Low, c.High
}

// Gaps says how far the unknown rewards of a comparison could move its difference.
type Gaps struct {
	// Trials counts the trials of either candidate that have no reward. Tasks counts the tasks left out of Diff for lack of rewards.
	Trials int `json:"trials"`
	Tasks  int `json:"tasks"`
	// Low and High are the least and the greatest possible mean difference, over the tasks that either candidate was given.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A Finding is a comparison's verdict in one word.
type Finding string

// These are the possible findings.
const (
	Better     Finding = "better"
	Worse      Finding = "worse"
	Unclear    Finding = "unclear"    // The t-test or the sign-flip test did not pass.
	Identical  Finding = "identical"  // Every task is a tie.
	Unresolved Finding = "unresolved" // Unknown rewards could overturn the tests, or no task has a reward on both sides.
	Raced      Finding = "raced"      // The results come from a race, which would bias a test.
)

type pair struct{ candidate, baseline *candidate }

func (p pair) raced() bool   { return p.candidate.raced || p.baseline.raced }
func (p pair) fromCSV() bool { return p.candidate.fromCSV || p.baseline.fromCSV }

// differences holds a candidate's mean reward minus its baseline's, for each task.
type differences struct {
	observed      []float64
	worst, best   []float64 // The differences if every unknown reward went against the candidate, or in its favour.
	unknownTrials int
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
		d.unknownTrials += c.expected - c.known + b.expected - b.known
		d.worst = append(d.worst, c.assuming(t.low).minus(b.assuming(t.high)))
		d.best = append(d.best, c.assuming(t.high).minus(b.assuming(t.low)))
	}
	return d
}

// compare tests each pair, and corrects the p-values for the number of tests. With noVerdict it makes only the t-tests.
func (t *Table) compare(pairs []pair, noVerdict bool) []Comparison {
	all := make([]Comparison, len(pairs))
	var tested []*Comparison
	var flipPs, adversePs []float64
	for i, p := range pairs {
		d := t.differences(p)
		e := stats.T(d.observed)
		all[i] = describe(p, d, e)
		c := &all[i]
		switch {
		case p.raced() || noVerdict:
			c.Finding = Raced
		case e.N == 0:
			c.Finding = Unresolved
		default:
			c.PFlip = new(stats.SignFlip(d.observed))
			c.Detectable = ifKnown(e.Detectable(stats.Alpha / float64(len(pairs))))
			tested = append(tested, c)
			flipPs, adversePs = append(flipPs, *c.PFlip), append(adversePs, max(*c.PFlip, d.adverseP(e.Mean)))
		}
	}
	flipPs, adversePs = stats.Holm(flipPs), stats.Holm(adversePs)
	for i, c := range tested {
		c.PHolm = &flipPs[i]
		c.Finding = c.finding(adversePs[i])
	}
	for i := range all {
		all[i].Verdict = all[i].verdict(len(tested))
	}
	return all
}

// describe returns a pair's Comparison, except for the fields that depend on the other comparisons, such as PHolm and Finding.
func describe(p pair, d differences, e stats.Estimate) Comparison {
	c := Comparison{Harness: p.candidate.Label, Baseline: p.baseline.Label, Diff: ifKnown(e.Mean, e.N > 0), Tasks: e.N}
	if !p.raced() {
		c.P = ifKnown(e.P, e.N > 0)
		c.SE, c.Low, c.High = ifKnown(e.SE, e.N > 1), ifKnown(e.Low, e.N > 1), ifKnown(e.High, e.N > 1)
	}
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
	if d.unknownTrials > 0 {
		c.Gaps = &Gaps{Trials: d.unknownTrials, Tasks: len(d.worst) - e.N, Low: stats.Mean(d.worst), High: stats.Mean(d.best)}
	}
	return c
}

// adverseP returns the sign-flip test's p-value if every unknown reward went against the observed difference. It returns
// 1 if the difference would then change sign or fail the t-test, and 0 if no reward is unknown.
func (d differences) adverseP(observed float64) float64 {
	if d.unknownTrials == 0 {
		return 0
	}
	diffs := d.worst
	if observed < 0 {
		diffs = d.best
	}
	if e := stats.T(diffs); (e.Mean < 0) != (observed < 0) || e.P > stats.Alpha {
		return 1
	}
	return stats.SignFlip(diffs)
}

func (c *Comparison) finding(adverseHolmP float64) Finding {
	switch {
	case c.Tied == c.Tasks:
		return Identical
	case *c.P > stats.Alpha || *c.PHolm > stats.Alpha:
		return Unclear
	case adverseHolmP > stats.Alpha:
		return Unresolved
	case *c.Diff > 0:
		return Better
	}
	return Worse
}
