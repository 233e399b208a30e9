package compare

import (
	"fmt"
	"math"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
)

// verdict words one comparison of a family of that many.
func (c *Comparison) verdict(family int) string {
	switch {
	case c.Tasks == 0:
		return fmt.Sprintf("%s and %s have no task with a reward for both, so they cannot be compared.", c.Harness, c.Baseline)
	case c.Finding == Raced:
		return fmt.Sprintf("%s gets no verdict against %s, since a race is not a test.", c.Harness, c.Baseline)
	case c.Finding == Identical:
		return fmt.Sprintf("%s scored the same as %s on every task compared (%d). That does not show them equal on others.", c.Harness, c.Baseline, c.Tasks)
	case c.Finding == Unresolved:
		return fmt.Sprintf("%s differs from %s by %s, but unknown rewards could overturn that; resolve them first.", c.Harness, c.Baseline, Signed(c.Diff))
	case c.Finding != Unclear:
		return fmt.Sprintf("%s is %s than %s, by %s on %s.", c.Harness, c.Finding, c.Baseline, Number(new(math.Abs(*c.Diff))), count(c.Tasks, "task"))
	}
	text := fmt.Sprintf("%s is not shown to differ from %s", c.Harness, c.Baseline)
	switch fewest := stats.FewestTasks(stats.Alpha / float64(family)); {
	case c.Won+c.Lost < fewest:
		return fmt.Sprintf("%s: they differ on %s, and a verdict needs about %d or more.", text, count(c.Won+c.Lost, "task"), fewest)
	case *c.P <= stats.Alpha:
		return text + ": the t-test passes, but the corrected sign-flip test does not."
	case c.Detectable != nil:
		return fmt.Sprintf("%s: a true difference under %s could well go unseen here.", text, Number(c.Detectable))
	}
	return text + "."
}

func (a *Analysis) verdict() string {
	found := map[Finding][]string{}
	for _, c := range a.Comparisons {
		found[c.Finding] = append(found[c.Finding], c.Harness)
	}
	switch r := a.Race; {
	case r != nil:
		return fmt.Sprintf("The race %s, using %d of %d trials (%.1f%%). A race gives no significance verdict.",
			pick(r.Leaders), r.TrialsUsed, r.TrialsTotal, 100*float64(r.TrialsUsed)/float64(r.TrialsTotal))
	case len(a.Comparisons) == 0:
		return "There is one candidate, and nothing to compare it with."
	case a.Course != nil:
		return a.Course.verdict()
	case len(found[Raced]) == len(a.Comparisons):
		return "These results were raced, so they get no significance verdict. To test the leader, run it and the baseline afresh without --race."
	}
	text := fmt.Sprintf("No winner: no candidate is shown to be better than %s.", a.Baseline)
	if len(a.Winners) == 1 {
		text = fmt.Sprintf("Winner: %s is better than %s.", a.Winners[0], a.Baseline)
	} else if len(a.Winners) > 1 {
		text = fmt.Sprintf("Winners: %s are better than %s.", list(a.Winners), a.Baseline)
	}
	if len(a.Winners) > 0 && len(a.Comparisons) > 1 {
		text += " Candidates were tested against the baseline, not against each other."
	}
	for _, more := range []struct {
		Finding
		words string
	}{{Worse, "Shown to be worse"}, {Unresolved, "Left open by unknown rewards"}, {Raced, "Raced, and so not tested"}} {
		if names := found[more.Finding]; names != nil {
			text += fmt.Sprintf(" %s: %s.", more.words, list(names))
		}
	}
	return text
}
