package evolution

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Headline returns the evolution's result in plain words, with both reward and cost. gain is true if the best candidate met the aim on
// tasks that the search never saw. Only then may it be called a winner.
func (s *State) Headline() (verdict string, gain bool) {
	if s.Incumbent == 0 {
		return s.seedStays(), false
	}
	opening := s.CurrentOpening()
	if opening == nil || opening.Analysis == nil || len(opening.Analysis.Comparisons) == 0 {
		verdict = Label(s.Incumbent) + " leads, and has not been tested yet."
		if standing := s.Candidates[s.Incumbent].Standing; standing != nil {
			verdict += fmt.Sprintf(" The search's own estimate against the seed, which tends to flatter it: %v.", standing)
		}
		return verdict, false
	}
	test := finalTestOf(opening.Analysis)
	if s.NoHoldout {
		return "On the tasks that were searched on, which overstates any gain: " + test.Verdict + test.means(), false
	}
	remark, gain := test.judge(s.Aim)
	verdict = "On the test split: " + test.Verdict + test.means() + remark
	if n := len(s.Openings); n > 1 {
		verdict += fmt.Sprintf(" The test split has now been opened %d times, which makes a false gain more likely.", n)
	}
	return verdict, gain
}

// seedStays is the verdict if no candidate leads the seed.
func (s *State) seedStays() string {
	verdict := "No candidate beat the seed"
	switch {
	case len(s.Candidates) == 1:
		verdict = "No candidate has been tried"
	case s.Aim.LowestCost:
		verdict += " on cost at no worse a reward"
	case s.Aim.MaxMeanCost > 0:
		verdict += " within the limit on cost"
	}
	verdict += ", so the test split was not opened."
	t := s.Candidates[0].Training
	if t == nil || t.Trials == 0 {
		return verdict
	}
	cost := meanCostOf(compare.Cost(t.Usage), new(t.Usage.Tokens()), t.Trials)
	verdict += fmt.Sprintf(" On the training tasks, the seed has a mean reward of %s, at %v a trial.", compare.Number(&t.Mean), cost)
	if cost.exceeds(s.Aim.MaxMeanCost) {
		verdict += fmt.Sprintf(" That is over the limit of %v, so there is no harness to use within it.", s.Aim.MaxMeanCost)
	}
	return verdict
}

// A finalTest is the comparison of the best candidate with the seed.
type finalTest struct {
	compare.Comparison
	leader, seed compare.Row
	winsOnCost   bool
}

func finalTestOf(a *compare.Analysis) finalTest {
	t := finalTest{Comparison: a.Comparisons[0]}
	t.winsOnCost = slices.Contains(a.CostWinners, t.Harness)
	for _, row := range a.Leaderboard {
		switch row.Harness {
		case t.Harness:
			t.leader = row
		case t.Baseline:
			t.seed = row
		}
	}
	return t
}

func (t finalTest) means() string {
	return fmt.Sprintf(" Its mean reward is %s against the seed's %s, at %v a trial against %v.",
		compare.Number(t.leader.Mean), compare.Number(t.seed.Mean), rowCost(t.leader), rowCost(t.seed))
}

// judge reports whether the test met the aim. remark says what the comparison's own verdict does not, and starts with a space.
func (t finalTest) judge(aim Aim) (remark string, gain bool) {
	gain = t.Finding == compare.Better
	if aim.LowestCost {
		remark, gain = t.onCost(), t.winsOnCost
	}
	limit, cost := aim.MaxMeanCost, rowCost(t.leader)
	switch {
	case limit == 0:
		return remark, gain
	case cost.dollars == nil:
		return fmt.Sprintf(" Its cost is unknown, so it is not shown to be within the limit of %v, and is no gain.", limit), false
	case cost.exceeds(limit) && rowCost(t.seed).exceeds(limit):
		return fmt.Sprintf(" Both are over the limit of %v a trial, so this is no gain.", limit), false
	case cost.exceeds(limit):
		return fmt.Sprintf(" That is over the limit of %v a trial, so this is no gain.", limit), false
	case !rowCost(t.seed).exceeds(limit):
		return remark + fmt.Sprintf(" It is within the limit of %v a trial.", limit), gain
	}
	// Any harness that does nothing is within the limit, so to get there counts only if little or no reward was given up.
	remark += fmt.Sprintf(" It is within the limit of %v a trial, and the seed is not.", limit)
	if gain || aim.LowestCost {
		return remark, gain
	}
	return remark + t.onCost(), t.winsOnCost
}

func (t finalTest) onCost() string {
	switch {
	case t.winsOnCost:
		return " It is shown to be cheaper at no worse a reward."
	case t.Cost == nil || t.Cost.Finding != compare.Cheaper:
		return " It is not shown to be cheaper, so this is no gain."
	case t.Finding != compare.Better && (t.Finding == compare.Worse || t.Finding == compare.Unresolved || *t.NoWorseWithin > compare.CostMargin):
		return fmt.Sprintf(" It is cheaper, but not shown to be no worse within %.0f%% of the rewards' range, so this is no gain.",
			100*compare.CostMargin)
	}
	return " It is cheaper in these trials, but they are too few to rule out a rare, very costly one, so this is no gain."
}

// A meanCost is what a trial uses on average. A field is nil if it is unknown.
type meanCost struct {
	dollars *budget.USD
	tokens  *int64
}

func rowCost(r compare.Row) meanCost { return meanCostOf(r.Cost, r.Tokens, r.Trials) }

func meanCostOf(dollars *budget.USD, tokens *int64, trials int) (m meanCost) {
	if dollars != nil && trials > 0 {
		m.dollars = new(*dollars / budget.USD(trials))
	}
	if tokens != nil && trials > 0 {
		m.tokens = new(*tokens / int64(trials))
	}
	return m
}

func (m meanCost) exceeds(limit budget.USD) bool {
	return limit > 0 && m.dollars != nil && *m.dollars > limit
}

func (m meanCost) String() string {
	switch {
	case m.dollars != nil && (*m.dollars > 0 || m.tokens == nil):
		return m.dollars.String()
	case m.tokens != nil:
		return humanize.Comma(*m.tokens) + " tokens"
	}
	return "an unknown cost"
}
