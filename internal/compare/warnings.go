package compare

import (
	"cmp"
	"fmt"
	"slices"
)

// warnings are sentences about what a reader of the scores could otherwise overlook.
type warnings []string

func (w *warnings) addf(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

// allWarnings returns the warnings from loading and those about the analysis. pairs are in the order of a.Comparisons.
func (t *Table) allWarnings(a *Analysis, pairs []pair) warnings {
	w := append(warnings{}, t.warnings...)
	w.addForRows(a)
	if t.pooled {
		w.addForPool(a, t.searched)
	} else {
		w.addForMissing(a)
	}
	for i, c := range a.Comparisons {
		p := pairs[i]
		if g := c.Gaps; g != nil && !p.raced() && !t.pooled {
			w.addf("With %s unknown, each from %g to %g, the difference of %s from %s could be anywhere from %s to %s.",
				count(g.Trials, "reward"), t.low, t.high, c.Harness, c.Baseline, Signed(&g.Low), Signed(&g.High))
		}
		if p.lopsided() {
			w.addf("%s has %s, against %d for %s. In the worst case, the excess counts as unknown rewards.",
				c.Harness, count(p.candidate.retries, "discarded try"), p.baseline.retries, c.Baseline)
		}
		if !t.pooled {
			w.addForUnevenReps(p, t.tasks)
		}
		if !p.fromCSV() && p.candidate.agentAndModel() != p.baseline.agentAndModel() {
			w.addf("%s and %s differ in agent or model, so their difference is not the harness's alone.", c.Harness, c.Baseline)
		}
	}
	if a.Race != nil && a.Race.Unknown > 0 {
		w.addf("The race asked for %s with no reward, and scored each as the lowest.", count(a.Race.Unknown, "trial"))
	}
	if slices.ContainsFunc(a.Comparisons, func(c Comparison) bool { return c.Cost != nil && c.Cost.Unit == Tokens }) {
		why := "a price is unknown or zero"
		if t.repriced {
			why = "the runs priced a model differently"
		}
		w.addf("Cost is compared in tokens, since %s.", why)
	}
	return w
}

// addForRows warns of the candidates that have doubtful passes or errors, or that are compared with nothing.
func (w *warnings) addForRows(a *Analysis) {
	paired := map[string]bool{}
	for _, c := range a.Comparisons {
		paired[c.Harness], paired[c.Baseline] = true, true
	}
	for _, r := range a.Leaderboard {
		if r.Doubtful != nil && *r.Doubtful > 0 {
			w.addf("%s has %s; cavesson report shows why.", r.Harness, count(*r.Doubtful, "doubtful pass"))
		}
		if r.Errors > 0 {
			w.addf("%s has %s in error, with no reward.", r.Harness, count(r.Errors, "trial"))
		}
		if !paired[r.Harness] && len(a.Leaderboard) > 1 {
			w.addf("%s is compared with nothing, since its agent and model have no pair with %s.", r.Harness, a.Baseline)
		}
	}
}

// addForPool says once what is true of most candidates of a search, which may be hundreds.
func (w *warnings) addForPool(a *Analysis, searched bool) {
	var partial []string
	for _, r := range a.Leaderboard {
		if r.Missing > 0 {
			partial = append(partial, r.Harness)
		}
	}
	if partial != nil {
		w.addf("These lack trials of some of the %s, so their means cannot be set side by side: %s. Each difference is on the tasks that both sides have.",
			count(len(a.Tasks), "task"), list(partial))
	}
	if !searched && len(a.Winners)+len(a.CostWinners) > 0 {
		w.addf("If a loop tuned or chose these candidates on these tasks, their lead is overstated. Confirm it on tasks that the loop never saw.")
	}
}

// addForMissing warns of each candidate that has missing trials.
func (w *warnings) addForMissing(a *Analysis) {
	var partial []string
	for _, r := range a.Leaderboard {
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
