package compare

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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

// warn lists what a reader could otherwise overlook. The pairs are those of a.Comparisons.
func (t *Table) warn(a *Analysis, pairs []pair) (warnings []string) {
	add := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	paired := map[string]bool{}
	for _, c := range a.Comparisons {
		paired[c.Harness], paired[c.Baseline] = true, true
	}
	var partial []string
	for _, r := range a.Leaderboard {
		if r.Errors > 0 {
			add("%s has %s in error, with no reward.", r.Harness, count(r.Errors, "trial"))
		}
		if r.Partial {
			partial = append(partial, r.Harness)
		} else if absent := t.absent(r); absent != nil {
			add("%s is missing %s, and has no reward on %d of %d tasks: %s.", r.Harness, count(r.Missing, "trial"), len(absent), len(t.tasks), list(absent))
		} else if r.Missing > 0 {
			add("%s is missing %s.", r.Harness, count(r.Missing, "trial"))
		}
		if !paired[r.Harness] && len(a.Leaderboard) > 1 {
			add("%s is compared with nothing, since its agent and model have no pair with %s.", r.Harness, a.Baseline)
		}
	}
	if partial != nil {
		add("These means are partial, since the race did not play all their trials: %s.", list(partial))
	}
	for i, c := range a.Comparisons {
		x, y := pairs[i].candidate, pairs[i].baseline
		if g := c.Gaps; g != nil && !x.raced && !y.raced {
			add("With %s unknown, each from %g to %g, the difference of %s from %s could be anywhere from %s to %s.",
				count(g.Trials, "reward"), t.low, t.high, c.Harness, c.Baseline, Signed(&g.Low), Signed(&g.High))
		}
		if tasks, first := pairs[i].uneven(); tasks > 0 {
			add("%s and %s have different numbers of repetitions on %s, such as %d and %d on %s.%s", c.Harness, c.Baseline, count(tasks, "task"),
				len(x.cells[first].trials), len(y.cells[first].trials), t.tasks[first], pairs[i].advice())
		}
		if !x.fromCSV && !y.fromCSV && x.setting() != y.setting() {
			add("%s and %s differ in agent or model, so their difference is not the harness's alone.", c.Harness, c.Baseline)
		}
	}
	if a.Race != nil && a.Race.Unknown > 0 {
		add("The race asked for %s with no reward, and scored each as the lowest seen.", count(a.Race.Unknown, "trial"))
	}
	return warnings
}

// uneven counts the tasks that both sides have, but not equally often.
func (p pair) uneven() (tasks, first int) {
	for i, c := range slices.Backward(p.candidate.cells) {
		if x, y := len(c.trials), len(p.baseline.cells[i].trials); x != y && min(x, y) > 0 {
			tasks, first = tasks+1, i
		}
	}
	return tasks, first
}

func (p pair) advice() string {
	if p.candidate.fromCSV || p.baseline.fromCSV {
		return " If the file leaves out failed trials, add their rows."
	}
	return ""
}

// absent lists the tasks without a reward, for a row that is missing trials.
func (t *Table) absent(r Row) (tasks []string) {
	for i, mean := range r.TaskMeans {
		if mean == nil && r.Missing > 0 {
			tasks = append(tasks, t.tasks[i])
		}
	}
	return tasks
}

// Number writes a reward with three decimals, or with three digits where those would hide it. Unknown is a dash.
func Number(v *float64) string {
	if v == nil {
		return "-"
	}
	if size := math.Abs(*v); size >= 1e9 || size > 0 && size < 0.001 {
		return strconv.FormatFloat(*v, 'g', 3, 64)
	}
	return strconv.FormatFloat(*v, 'f', 3, 64)
}

// Signed is Number for a difference.
func Signed(v *float64) string {
	if v != nil && *v > 0 {
		return "+" + Number(v)
	}
	return Number(v)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// list names the first few.
func list(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
