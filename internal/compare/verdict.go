package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// verdictOf puts a comparison's findings into words. numTested is how many comparisons the p-values were corrected for.
func (t *Table) verdictOf(c rewardTest, numTested int) string {
	switch c.Finding {
	case Identical:
		return fmt.Sprintf("%s scored the same as %s on every task compared (%d). %s", c.Harness, c.Baseline, c.Tasks, t.bound(c.Comparison))
	case Unresolved:
		return fmt.Sprintf("%s differs from %s by %s, but %s.", c.Harness, c.Baseline, Signed(c.Diff), c.worst.objection())
	case Better, Worse:
		return fmt.Sprintf("%s is %s than %s, by %s on %s%s.",
			c.Harness, c.Finding, c.Baseline, Number(new(math.Abs(*c.Diff))), count(c.Tasks, "task"), c.Cost.clause())
	}
	text := fmt.Sprintf("%s is not shown to differ from %s%s.", c.Harness, c.Baseline, c.whyUnclear(numTested))
	if c.Cost != nil {
		text += " " + t.bound(c.Comparison)
	}
	return text
}

func (c *Comparison) whyUnclear(numTested int) string {
	fewest := stats.FewestTasks(stats.Alpha / float64(numTested))
	switch {
	case c.Won+c.Lost < fewest:
		text := fmt.Sprintf(": they differ on %s, and a verdict needs about %d or more", count(c.Won+c.Lost, "task"), fewest)
		if c.Acted != nil && c.Acted.Shared && c.Tied > 0 {
			text += fmt.Sprintf(", which at this rate takes at least %d tasks", (fewest*c.Tasks-1)/(c.Won+c.Lost)+1)
		}
		return text
	case *c.P <= stats.Alpha:
		return ": the t-test passes, but the corrected sign-flip test does not"
	case c.Detectable != nil:
		return fmt.Sprintf(": a true difference under %s could well go unseen here", Number(c.Detectable))
	}
	return ""
}

// objection says why a lead that passed the tests is not a finding.
func (w worstCase) objection() string {
	if len(w.causes) == 0 {
		return "that passes Holm's correction only together with another comparison, which is left open"
	}
	if slices.Equal(w.causes, []Cause{UnknownRewards}) {
		return "unknown rewards could overturn that; resolve them first"
	}
	steps := map[Cause]string{
		DoubtfulPasses:  fmt.Sprintf("counting %s's %s as 0", w.ahead.Label, count(w.ahead.doubtful, "doubtful pass")),
		UnknownRewards:  "setting the unknown rewards against it",
		LopsidedRetries: "setting the lopsided retries against it",
	}
	var taken []string
	for _, cause := range w.causes {
		taken = append(taken, steps[cause])
	}
	text := "that does not survive " + english.WordSeries(taken, "and")
	if slices.Equal(w.causes, []Cause{LopsidedRetries}) {
		text += "; a new run can settle it"
	}
	return text
}

// bound says how much worse than its baseline a candidate could be, and at what cost.
func (t *Table) bound(c *Comparison) string {
	if *c.DiffAtWorst < 0 && *c.NoWorseWithin > CostMargin*t.span() {
		return fmt.Sprintf("It could be worse by up to %s%s.", t.points(*c.NoWorseWithin), c.Cost.clause())
	}
	return fmt.Sprintf("It is no worse%s%s.", t.within(c), c.Cost.clause())
}

func (t *Table) within(c *Comparison) string {
	if *c.NoWorseWithin == 0 {
		return ""
	}
	return " within " + t.points(*c.NoWorseWithin)
}

// points gives a bound on a difference in percentage points, rounded up, or as it is if some reward lies outside 0 to 1.
func (t *Table) points(bound float64) string {
	if t.span() != 1 {
		return Number(&bound)
	}
	return count(int(math.Ceil(100*bound)), "point")
}

// clause returns the words that add a cost to a sentence, such as ", at half the cost". It is empty for a nil c.
func (c *CostComparison) clause() string {
	if c == nil {
		return ""
	}
	noun := map[Unit]string{Dollars: "cost", Tokens: "token cost"}[c.Unit]
	if c.withLearning {
		noun += " (learning included)"
	}
	text := fmt.Sprintf(", at %s %s", ratioWords(c.Ratio), noun)
	switch c.Finding {
	case Unresolved:
		return text + ", but that saving may come from trials that scored nothing, are in doubt or met errors"
	case Unclear:
		return text + " in these trials"
	}
	return text
}

func ratioWords(ratio float64) string {
	switch {
	case math.Abs(ratio-1) < 0.005:
		return "the same"
	case math.Abs(ratio-0.5) < 0.015:
		return "half the"
	case ratio < 0.01:
		return "under 1% of the"
	case ratio < 1:
		return fmt.Sprintf("%.0f%% of the", 100*ratio)
	case ratio < 1.95:
		return fmt.Sprintf("%.3g times the", ratio)
	case ratio < 10:
		return fmt.Sprintf("%.2g times the", ratio)
	}
	return fmt.Sprintf("%.0f times the", ratio)
}

// verdict returns the overall result in words.
func (t *Table) verdict(a *Analysis) string {
	switch {
	case a.Race != nil:
		return a.Race.verdict()
	case t.searched:
		return "An evolution searched on these tasks, and chose these trials by their results, so they get no verdict. Only its final test gives one."
	case len(a.Comparisons) == 0:
		return "There is one candidate, and nothing to compare it with."
	case a.Course != nil:
		return a.Course.verdict() + t.doubtOfLeaders()
	case !slices.ContainsFunc(a.Comparisons, func(c Comparison) bool { return c.Finding != Raced }):
		return "These results were raced, so they get no significance verdict. To test the leader, run it and the baseline afresh without --race."
	}
	text := a.winnersOnReward() + t.winnersOnCost(a)
	if len(a.Winners)+len(a.CostWinners) > 0 && len(a.Comparisons) > 1 {
		text += " Candidates were tested against the baseline, not against each other."
	}
	under := map[string][]string{}
	for _, c := range a.Comparisons {
		if heading := c.heading(); heading != "" {
			under[heading] = append(under[heading], c.Harness)
		}
	}
	for _, heading := range slices.Sorted(maps.Keys(under)) {
		text += fmt.Sprintf(" %s: %s.", heading, list(under[heading]))
	}
	return text
}

func (a *Analysis) comparisonOf(label string) *Comparison {
	return &a.Comparisons[slices.IndexFunc(a.Comparisons, func(c Comparison) bool { return c.Harness == label })]
}

func (a *Analysis) winnersOnReward() string {
	switch {
	case len(a.Winners) > 1:
		return fmt.Sprintf("Winners: %s are better than %s.", list(a.Winners), a.Baseline)
	case len(a.Winners) == 1:
		return fmt.Sprintf("Winner: %s is better than %s%s.", a.Winners[0], a.Baseline, a.comparisonOf(a.Winners[0]).Cost.clause())
	}
	heading, baseline := "No winner", a.Baseline
	if len(a.CostWinners) > 0 {
		heading += " on reward"
	}
	if baseline == runfolder.Bare {
		baseline = "the bare agent"
	}
	return fmt.Sprintf("%s: no candidate clearly beats %s.", heading, baseline)
}

// winnersOnCost names the winners on cost that do not also win on reward.
func (t *Table) winnersOnCost(a *Analysis) string {
	names := slices.DeleteFunc(slices.Clone(a.CostWinners), func(name string) bool { return slices.Contains(a.Winners, name) })
	switch len(names) {
	case 0:
		return ""
	case 1:
		c := a.comparisonOf(names[0])
		return fmt.Sprintf(" Winner on cost: %s is no worse%s%s.", c.Harness, t.within(c), c.Cost.clause())
	}
	return fmt.Sprintf(" Winners on cost: %s are cheaper, and no worse within %s.", list(names), t.points(CostMargin*t.span()))
}

// heading returns the words under which the overall verdict lists a candidate that did not win, or "" if it is not listed.
func (c *Comparison) heading() string {
	switch {
	case c.Finding == Worse:
		return "Shown to be worse"
	case c.Finding == Raced:
		return "Raced, and so not tested"
	case c.Finding == Identical && c.neverActed():
		return "Never acted differently from the baseline"
	case c.Finding != Unresolved:
		return ""
	case c.Tasks == 0:
		return "Left open by unknown rewards"
	case len(c.LeftOpenBy) == 0:
		return "Left open by another comparison"
	}
	var causes []string
	for _, cause := range c.LeftOpenBy {
		causes = append(causes, strings.ReplaceAll(string(cause), "_", " "))
	}
	return "Left open by " + english.WordSeries(causes, "and")
}

// Number formats a reward with three decimals, or with three significant digits if it is tiny or huge. Nil gives a dash.
func Number(v *float64) string {
	if v == nil {
		return "-"
	}
	if size := math.Abs(*v); size >= 1e9 || size > 0 && size < 0.001 {
		return strconv.FormatFloat(*v, 'g', 3, 64)
	}
	return strconv.FormatFloat(*v, 'f', 3, 64)
}

// Signed is like [Number], but puts a plus sign before a positive number.
func Signed(v *float64) string {
	if v != nil && *v > 0 {
		return "+" + Number(v)
	}
	return Number(v)
}

func count(n int, noun string) string { return fmt.Sprint(n, " ", english.PluralWord(n, noun, "")) }

// list joins the first few names with commas, and says how many more there are.
func list(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
