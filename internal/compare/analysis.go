package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// Options steer an analysis. The zero value is the default.
type Options struct {
	// Baseline is a candidate's label, or a harness's name: each candidate then meets that harness on its own agent
	// and model. The default is the bare agent if it is there, and else the first.
	Baseline string
	// Race plays the racing rule with Seed, and gives its outcome in place of a verdict.
	Race bool
	Seed uint64
}

// An Analysis is all that a table shows. Every number is finite, and nil where it is not known.
type Analysis struct {
	// Verdict sums up in plain words.
	Verdict string `json:"verdict"`
	// Winners are the candidates shown to be better than their baselines. They were not tested against each other.
	Winners []string `json:"winners"`
	// Notice must be shown with the scores, if there is one.
	Notice   string   `json:"notice,omitempty"`
	Warnings []string `json:"warnings"`
	Baseline string   `json:"baseline"`
	// K is the k of each row's PassAtK.
	K int `json:"k"`
	// Leaderboard has the highest mean first. Rows that a race cut short follow the others, the longest-lived first.
	// With a Course, its leaders come first, and then the others still in.
	Leaderboard []Row `json:"leaderboard"`
	// Comparisons follow the leaderboard's order.
	Comparisons []Comparison `json:"comparisons"`
	Race        *Race        `json:"race,omitempty"`
	// Course is there if the only input is a raced run.
	Course *Course  `json:"course,omitempty"`
	Tasks  []string `json:"tasks"`
}

// A Row is one candidate's results.
type Row struct {
	// Harness is the candidate's label.
	Harness string `json:"harness"`
	Agent   string `json:"agent,omitempty"`
	Model   string `json:"model,omitempty"`
	// Mean is the mean of TaskMeans. Low and High, its 95% interval, need two that differ, and no race.
	Mean *float64 `json:"mean"`
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	// A pass is a reward of 1. These are known only if all rewards lie within 0 to 1.
	PassAt1 *float64 `json:"pass_at_1"`
	PassAtK *float64 `json:"pass_at_k"`
	// Tasks and Trials count those with a reward. Faults are among them, and Errors and Missing are not.
	Tasks   int `json:"tasks"`
	Trials  int `json:"trials"`
	Faults  int `json:"faults"`
	Errors  int `json:"errors"`
	Missing int `json:"missing"`
	// Cost is what the trials would have cost alone, and Paid what the provider was asked for.
	Cost     *budget.USD `json:"cost_usd"`
	Paid     *budget.USD `json:"paid_usd"`
	Scripted bool        `json:"scripted"`
	// Raced says that it ran in a race, and Partial that it did not play the whole plan there.
	Raced   bool `json:"raced"`
	Partial bool `json:"partial"`
	// TaskMeans follows Analysis.Tasks.
	TaskMeans []*float64 `json:"task_means"`
}

// Analyze fails only if the options do not fit the table.
func (t *Table) Analyze(o Options) (*Analysis, error) {
	a := &Analysis{Tasks: t.tasks, Course: t.course, K: t.commonReps(), Winners: []string{}, Warnings: append([]string{}, t.warnings...)}
	baselines, err := t.baselines(o.Baseline, a)
	if err != nil {
		return nil, err
	}
	var pairs []pair
	for _, c := range t.rank(a) {
		if b := baselines[c]; b != nil && b != c {
			pairs = append(pairs, pair{c, b})
		}
	}
	if slices.ContainsFunc(a.Leaderboard, func(r Row) bool { return r.Scripted }) {
		a.Notice = runfolder.ScriptedNotice
	}
	a.Comparisons = t.compare(pairs, o.Race)
	for _, c := range a.Comparisons {
		if c.Finding == Better {
			a.Winners = append(a.Winners, c.Harness)
		}
	}
	if o.Race {
		if a.Race, err = t.race(o.Seed); err != nil {
			return nil, err
		}
	}
	a.Warnings = append(a.Warnings, t.warn(a, pairs)...)
	a.Verdict = a.verdict()
	return a, nil
}

// baselines maps each candidate to its baseline, if it has one, and sets a.Baseline. A baseline maps to itself.
func (t *Table) baselines(name string, a *Analysis) (map[*candidate]*candidate, error) {
	if name != "" {
		a.Baseline = name
		return t.against(name, true)
	}
	first := t.candidates[0]
	for _, name := range []string{runfolder.Bare, first.Harness} {
		if found, err := t.against(name, false); err == nil {
			a.Baseline = name
			return found, nil
		}
	}
	a.Baseline = first.Label
	return t.against(first.Label, false)
}

// against takes name for a label, or else for a harness. Unless strict, the first of a harness's versions stands for it.
func (t *Table) against(name string, strict bool) (map[*candidate]*candidate, error) {
	found := map[*candidate]*candidate{}
	if i := slices.IndexFunc(t.candidates, func(c *candidate) bool { return c.Label == name }); i >= 0 {
		for _, c := range t.candidates {
			found[c] = t.candidates[i]
		}
		return found, nil
	}
	on, example := map[[2]string]*candidate{}, ""
	for _, c := range t.candidates {
		if c.Harness != name {
			continue
		}
		if other := on[c.setting()]; other == nil {
			on[c.setting()], example = c, c.Label
		} else if strict {
			return nil, fmt.Errorf("the baseline %q could be %q or %q; give one of those in full", name, other.Label, c.Label)
		}
	}
	if len(on) == 0 {
		return nil, t.unknownBaseline(name)
	}
	for _, c := range t.candidates {
		if b := on[c.setting()]; b != nil {
			found[c] = b
		}
	}
	if len(found) == len(on) && len(t.candidates) > 1 {
		return nil, fmt.Errorf("no other harness ran on the agent and model of the baseline %q; give a label in full, such as %q", name, example)
	}
	return found, nil
}

func (c *candidate) setting() [2]string { return [2]string{c.Agent, c.Model} }

func (t *Table) unknownBaseline(name string) error {
	var harnesses []string
	for _, c := range t.candidates {
		harnesses = append(harnesses, c.Harness)
	}
	if near := text.Nearest(name, append(harnesses, t.labels()...)); near != "" {
		return fmt.Errorf("the baseline %q is not among the results; did you mean %q?", name, near)
	}
	return fmt.Errorf("the baseline %q is not among the results; choose from %s", name, list(t.labels()))
}

// commonReps returns the most repetitions that every candidate has of some task.
func (t *Table) commonReps() int {
	common := math.MaxInt
	for _, c := range t.candidates {
		most := 1
		for _, cell := range c.cells {
			most = max(most, len(cell.trials))
		}
		common = min(common, most)
	}
	return common
}

// rank fills the leaderboard, and returns the candidates in its order.
func (t *Table) rank(a *Analysis) []*candidate {
	rows := map[*candidate]*Row{}
	for _, c := range t.candidates {
		rows[c] = t.row(c, a.K)
	}
	ranked := slices.Clone(t.candidates)
	slices.SortStableFunc(ranked, func(c, d *candidate) int {
		x, y := rows[c], rows[d]
		return cmp.Or(cmp.Compare(t.tier(x), t.tier(y)), cmp.Compare(or(y.Mean, math.Inf(-1)), or(x.Mean, math.Inf(-1))))
	})
	for _, c := range ranked {
		a.Leaderboard = append(a.Leaderboard, *rows[c])
	}
	return ranked
}

// tier ranks before the mean does, the lowest first: one that was dropped early may have met only easy tasks.
func (t *Table) tier(r *Row) int {
	if s := t.course.standing(r.Harness); s != behind {
		return int(s)
	}
	if r.Partial {
		return r.Missing
	}
	return 0
}

func (t *Table) row(c *candidate, k int) *Row {
	r := &Row{Harness: c.Label, Agent: c.Agent, Model: c.Model, Scripted: c.scripted, Raced: c.raced, TaskMeans: make([]*float64, len(c.cells))}
	var means, pass1, passK []float64
	for i, cell := range c.cells {
		errors := cell.count(func(o outcome) bool { return o.state == failed })
		r.Faults += cell.count(func(o outcome) bool { return o.state == faulted })
		r.Trials, r.Errors, r.Missing = r.Trials+cell.known, r.Errors+errors, r.Missing+cell.expected-cell.known-errors
		if cell.known > 0 {
			passed := cell.count(func(o outcome) bool { return o.reward == 1 })
			pass1, passK = append(pass1, stats.PassAt(1, cell.known, passed)), append(passK, stats.PassAt(k, cell.known, passed))
			means, r.TaskMeans[i] = append(means, cell.mean), new(cell.mean)
		}
	}
	e := stats.T(means)
	r.Tasks, r.Partial = e.N, c.raced && r.Missing > 0
	r.Mean = when(e.N > 0, e.Mean)
	r.Low, r.High = when(e.SE > 0 && !c.raced, e.Low), when(e.SE > 0 && !c.raced, e.High)
	if e.N > 0 && t.low == 0 && t.high == 1 {
		r.PassAt1, r.PassAtK = new(stats.Mean(pass1)), new(stats.Mean(passK))
	}
	if !c.fromCSV {
		r.Cost, r.Paid = cost(c.usage), cost(c.paid)
	}
	return r
}

func cost(u budget.Usage) *budget.USD {
	usd, known := u.Cost()
	return when(known, usd)
}

func when[T any](known bool, v T) *T {
	if !known {
		return nil
	}
	return &v
}

func or(v *float64, otherwise float64) float64 {
	if v == nil {
		return otherwise
	}
	return *v
}
