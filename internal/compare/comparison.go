package compare

import (
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
)

// A Comparison tests a candidate against its baseline, on the tasks where both have a reward.
type Comparison struct {
	Harness  string `json:"harness"`
	Baseline string `json:"baseline"`
	// Diff, SE, P, Low and High come from the paired t-test on per-task means. P is not corrected for multiple comparisons.
	// The interval is cut off at the greatest possible difference.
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
	// Acted is nil if the results do not say where the candidate acted.
	Acted *Acted `json:"acted"`
	// Gaps says how far unknown rewards could move Diff. It is nil if the candidate and the baseline have all their rewards.
	Gaps *Gaps `json:"gaps"`
	// DiffAtWorst is the mean difference if the candidate's doubtful passes were 0, and unknown rewards and lopsided retries went against
	// it. NoWorseWithin bounds how far the true difference could then lie below 0. It holds for all comparisons at once.
	DiffAtWorst   *float64 `json:"diff_at_worst"`
	NoWorseWithin *float64 `json:"no_worse_within"`
	// Cost is nil after a race, or if the two have no measure of cost in common.
	Cost    *CostComparison `json:"cost"`
	Finding Finding         `json:"finding"`
	// LeftOpenBy lists what was set against a finding that is Unresolved.
	LeftOpenBy []Cause `json:"left_open_by,omitempty"`
	Verdict    string  `json:"verdict"`
}

// Interval returns Low and High for display. It hides an interval that would look more certain than it is: one of zero width, or one
// from a few differences among many ties, which is what a harness that seldom acts gives.
func (c *Comparison) Interval() (low, high *float64) {
	differing := c.Won + c.Lost
	if c.SE != nil && *c.SE == 0 || differing < min(c.Tied, stats.FewestTasks(stats.Alpha)) {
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
	Unresolved Finding = "unresolved" // Some [Cause] could overturn the tests, or no task has a reward on both sides.
	Raced      Finding = "raced"      // The results come from a race, which would bias a test.
	Cheaper    Finding = "cheaper"    // Only for a cost.
	Dearer     Finding = "dearer"     // Only for a cost.
)

type pair struct{ candidate, baseline *candidate }

func (p pair) raced() bool   { return p.candidate.raced || p.baseline.raced }
func (p pair) fromCSV() bool { return p.candidate.fromCSV || p.baseline.fromCSV }

// differences returns the candidate's mean reward less the baseline's, for each task where both have one.
func (p pair) differences() (diffs []float64) {
	for i, c := range p.candidate.cells {
		if b := p.baseline.cells[i]; c.known > 0 && b.known > 0 {
			diffs = append(diffs, c.minus(b))
		}
	}
	return diffs
}

// A rewardTest is a Comparison that awaits the correction for multiple comparisons.
type rewardTest struct {
	*Comparison
	worst worstCase // For whichever side is ahead.
}

// compare tests each pair, and corrects the p-values for the number of tests. With noVerdict it makes only the t-tests.
func (t *Table) compare(pairs []pair, noVerdict bool) []Comparison {
	all := make([]Comparison, len(pairs))
	var rewards []rewardTest
	var costs []*costTest
	for i, p := range pairs {
		diffs := p.differences()
		e := stats.T(diffs)
		all[i] = t.describe(p, diffs, e)
		c := &all[i]
		if raced := p.raced() || noVerdict; raced || c.Tasks == 0 {
			c.leaveUntested(raced)
			if raced && t.searched && c.Tasks > 0 {
				c.Verdict = fmt.Sprintf("%s gets no verdict against %s, since these tasks were searched on.", c.Harness, c.Baseline)
			}
			continue
		}
		alpha, worst := stats.Alpha/float64(len(pairs)), t.worstCase(p.candidate, p.baseline)
		c.PFlip = new(stats.SignFlip(diffs))
		if c.Won+c.Lost >= stats.FewestTasks(alpha) { // With fewer, the noise seen is so small that it promises what no test could find.
			c.Detectable = ifKnown(e.Detectable(alpha))
		}
		c.DiffAtWorst, c.NoWorseWithin = new(stats.Mean(worst.diffs)), new(max(0, -stats.Bound(worst.diffs, -t.span(), alpha/2)))
		if cost := t.testCost(p, worst); cost != nil {
			c.Cost, costs = cost.CostComparison, append(costs, cost)
		}
		if e.Mean < 0 {
			worst = t.worstCase(p.baseline, p.candidate)
		}
		rewards = append(rewards, rewardTest{c, worst})
	}
	decideRewards(rewards)
	decideCosts(costs)
	for _, test := range rewards {
		test.Verdict = t.verdictOf(test, len(rewards)) + test.whereItActed()
	}
	return all
}

func (c *Comparison) leaveUntested(raced bool) {
	c.Finding, c.Verdict = Raced, fmt.Sprintf("%s gets no verdict against %s, since a race is not a test.", c.Harness, c.Baseline)
	if c.Tasks == 0 {
		c.Verdict = fmt.Sprintf("%s and %s have no task with a reward for both, so they cannot be compared.", c.Harness, c.Baseline)
	}
	if !raced {
		c.Finding = Unresolved
	}
}

// describe returns the figures of a pair's Comparison that need no other comparison. e is the estimate from diffs.
func (t *Table) describe(p pair, diffs []float64, e stats.Estimate) Comparison {
	c := Comparison{Harness: p.candidate.Label, Baseline: p.baseline.Label, Diff: ifKnown(e.Mean, e.N > 0), Tasks: e.N}
	if !p.raced() {
		c.P, c.SE = ifKnown(e.P, e.N > 0), ifKnown(e.SE, e.N > 1)
		c.Low, c.High = ifKnown(max(e.Low, -t.span()), e.N > 1), ifKnown(min(e.High, t.span()), e.N > 1)
	}
	c.Won, c.Lost, c.Tied = countSigns(diffs)
	c.Acted = t.acted(p)
	if least, unknown := t.leastLead(p.candidate.cells, p.baseline.cells); unknown > 0 {
		baselinesLeast, _ := t.leastLead(p.baseline.cells, p.candidate.cells)
		c.Gaps = &Gaps{Trials: unknown, Tasks: len(least) - e.N, Low: stats.Mean(least), High: 0 - stats.Mean(baselinesLeast)}
	}
	return c
}

func countSigns(diffs []float64) (won, lost, tied int) {
	for _, diff := range diffs {
		switch {
		case diff > 0:
			won++
		case diff < 0:
			lost++
		default:
			tied++
		}
	}
	return won, lost, tied
}

// decideRewards corrects the tests for their number, and gives each its finding. A lead must pass as observed and again in its worst
// case, so the worst case can take a win away and never make one.
func decideRewards(tests []rewardTest) {
	var ps, worstPs []float64
	for _, test := range tests {
		ps, worstPs = append(ps, *test.PFlip), append(worstPs, max(*test.PFlip, test.worst.p()))
	}
	ps, worstPs = stats.Holm(ps), stats.Holm(worstPs)
	for i, c := range tests {
		c.PHolm = &ps[i]
		switch {
		case c.Tied == c.Tasks:
			c.Finding = Identical
		case *c.P > stats.Alpha || *c.PHolm > stats.Alpha:
			c.Finding = Unclear
		case worstPs[i] > stats.Alpha:
			c.Finding, c.LeftOpenBy = Unresolved, c.worst.causes
		case *c.Diff > 0:
			c.Finding = Better
		default:
			c.Finding = Worse
		}
	}
}
