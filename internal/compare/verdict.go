package compare

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
)

// verdict puts a comparison's finding into words. numTested is how many comparisons the p-values were corrected for.
func (c *Comparison) verdict(numTested int) string {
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
	fewest := stats.FewestTasks(stats.Alpha / float64(numTested))
	switch {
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
	byFinding := map[Finding][]string{}
	for _, c := range a.Comparisons {
		byFinding[c.Finding] = append(byFinding[c.Finding], c.Harness)
	}
	switch {
	case a.Race != nil:
		return a.Race.verdict()
	case len(a.Comparisons) == 0:
		return "There is one candidate, and nothing to compare it with."
	case a.Course != nil:
		return a.Course.verdict()
	case len(byFinding[Raced]) == len(a.Comparisons):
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
	headings := map[Finding]string{Worse: "Shown to be worse", Unresolved: "Left open by unknown rewards", Raced: "Raced, and so not tested"}
	for _, finding := range []Finding{Worse, Unresolved, Raced} {
		if names := byFinding[finding]; names != nil {
			text += fmt.Sprintf(" %s: %s.", headings[finding], list(names))
		}
	}
	return text
}

// warnings are sentences about what a reader of the scores could otherwise overlook.
type warnings []string

func (w *warnings) addf(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

// allWarnings returns the warnings from loading and those about the analysis. pairs are in the order of a.Comparisons.
func (t *Table) allWarnings(a *Analysis, pairs []pair) warnings {
	w := append(warnings{}, t.warnings...)
	w.addForRows(a)
	for i, c := range a.Comparisons {
		p := pairs[i]
		if g := c.Gaps; g != nil && !p.raced() {
			w.addf("With %s unknown, each from %g to %g, the difference of %s from %s could be anywhere from %s to %s.",
				count(g.Trials, "reward"), t.low, t.high, c.Harness, c.Baseline, Signed(&g.Low), Signed(&g.High))
		}
		w.addForUnevenReps(p, t.tasks)
		if !p.fromCSV() && p.candidate.agentAndModel() != p.baseline.agentAndModel() {
			w.addf("%s and %s differ in agent or model, so their difference is not the harness's alone.", c.Harness, c.Baseline)
		}
	}
	if a.Race != nil && a.Race.Unknown > 0 {
		w.addf("The race asked for %s with no reward, and scored each as the lowest seen.", count(a.Race.Unknown, "trial"))
	}
	return w
}

// addForRows warns of the candidates that have errors or missing trials, or that are compared with nothing.
func (w *warnings) addForRows(a *Analysis) {
	paired := map[string]bool{}
	for _, c := range a.Comparisons {
		paired[c.Harness], paired[c.Baseline] = true, true
	}
	var partial []string
	for _, r := range a.Leaderboard {
		if r.Errors > 0 {
			w.addf("%s has %s in error, with no reward.", r.Harness, count(r.Errors, "trial"))
		}
		var unscored []string
		for i, mean := range r.TaskMeans {
			if mean == nil {
				unscored = append(unscored, a.Tasks[i])
			}
		}
		switch {
		case r.Partial:
			partial = append(partial, r.Harness)
		case r.Missing > 0 && unscored != nil:
			w.addf("%s is missing %s, and has no reward on %d of %d tasks: %s.",
				r.Harness, count(r.Missing, "trial"), len(unscored), len(a.Tasks), list(unscored))
		case r.Missing > 0:
			w.addf("%s is missing %s.", r.Harness, count(r.Missing, "trial"))
		}
		if !paired[r.Harness] && len(a.Leaderboard) > 1 {
			w.addf("%s is compared with nothing, since its agent and model have no pair with %s.", r.Harness, a.Baseline)
		}
	}
	if partial != nil {
		w.addf("These means are partial, since the race did not play all their trials: %s.", list(partial))
	}
}

// addForUnevenReps warns if a candidate and its baseline both ran a task, but with different numbers of trials.
func (w *warnings) addForUnevenReps(p pair, tasks []string) {
	var uneven int
	var example, advice string
	for i, task := range tasks {
		if x, y := len(p.candidate.cells[i].trials), len(p.baseline.cells[i].trials); x != y && min(x, y) > 0 {
			uneven++
			example = cmp.Or(example, fmt.Sprintf("%d and %d on %s", x, y, task))
		}
	}
	if p.fromCSV() {
		advice = " If the file leaves out failed trials, add their rows."
	}
	if uneven > 0 {
		w.addf("%s and %s have different numbers of repetitions on %s, such as %s.%s",
			p.candidate.Label, p.baseline.Label, count(uneven, "task"), example, advice)
	}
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
