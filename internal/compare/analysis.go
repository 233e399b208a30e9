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

// Options configure an analysis. The zero value is the default.
type Options struct {
	// Baseline is a candidate's label or a harness's name. With a name, each candidate is compared with that harness on
	// the same agent and model. The default is the bare agent if the table has it, and otherwise the first candidate.
	Baseline string
	// Race replaces the verdict with a simulated race (a run that drops weak candidates early). Seed is that race's random seed.
	Race bool
	Seed uint64
}

// An Analysis holds every statistic and verdict for a table. Each number is finite, or nil if it is unknown.
type Analysis struct {
	// Verdict is the overall result in plain words.
	Verdict string `json:"verdict"`
	// Winners are the candidates shown to be better than their baselines. They were not tested against each other.
	Winners []string `json:"winners"`
	// Notice is set if any score comes from a scripted model. It must be shown wherever the scores are.
	Notice   string   `json:"notice,omitempty"`
	Warnings []string `json:"warnings"`
	Baseline string   `json:"baseline"`
	// K is the number of trials in each row's pass@k score, [Row.PassAtK].
	K int `json:"k"`
	// Leaderboard has the highest mean first, but candidates that a race dropped come last, the earliest dropped at the very end. If
	// Course is set, its leaders come first, and then the others that are still in the race.
	Leaderboard []Row `json:"leaderboard"`
	// Comparisons are in the leaderboard's order.
	Comparisons []Comparison `json:"comparisons"`
	Race        *Race        `json:"race,omitempty"`
	// Course says how the run's race went. It is set only if the sole input is a run that was made with --race.
	Course *Course  `json:"course,omitempty"`
	Tasks  []string `json:"tasks"`
}

// A Row is one candidate's results.
type Row struct {
	// Harness is the candidate's label.
	Harness string `json:"harness"`
	Agent   string `json:"agent,omitempty"`
	Model   string `json:"model,omitempty"`
	// Mean is the mean of TaskMeans. Low and High are its 95% interval, which is unknown after a race or if all TaskMeans are equal.
	Mean *float64 `json:"mean"`
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	// PassAt1 and PassAtK count a reward of 1 as a pass. They are known only if all rewards lie within 0 to 1.
	PassAt1 *float64 `json:"pass_at_1"`
	PassAtK *float64 `json:"pass_at_k"`
	// Tasks and Trials count the tasks and trials that have a reward. So Trials includes Faults, but not Errors or Missing.
	Tasks   int `json:"tasks"`
	Trials  int `json:"trials"`
	Faults  int `json:"faults"`
	Errors  int `json:"errors"`
	Missing int `json:"missing"`
	// Cost is what the trials would have cost had they shared no cached model replies. Paid is the cost of the calls really made.
	Cost     *budget.USD `json:"cost_usd"`
	Paid     *budget.USD `json:"paid_usd"`
	Scripted bool        `json:"scripted"`
	// Raced is true if the candidate ran under --race. Partial is true if that race did not run all of the candidate's planned trials.
	Raced   bool `json:"raced"`
	Partial bool `json:"partial"`
	// TaskMeans holds the mean reward on each task, in the order of Analysis.Tasks.
	TaskMeans []*float64 `json:"task_means"`
}

// Analyze ranks the candidates, and tests each against its baseline. It fails only if the options do not fit the table.
func (t *Table) Analyze(o Options) (*Analysis, error) {
	baseline, baselineOf, err := t.chooseBaselines(o.Baseline)
	if err != nil {
		return nil, err
	}
	a := &Analysis{Baseline: baseline, Tasks: t.tasks, Course: t.course, K: t.commonReps(), Winners: []string{}}
	var pairs []pair
	for _, c := range t.rank(a) {
		if b := baselineOf[c]; b != nil && b != c {
			pairs = append(pairs, pair{c, b})
		}
		if c.scripted {
			a.Notice = runfolder.ScriptedNotice
		}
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
	a.Warnings = t.allWarnings(a, pairs)
	a.Verdict = a.verdict()
	return a, nil
}

// A baselineMap maps each candidate that has a baseline to that baseline. A baseline maps to itself.
type baselineMap map[*candidate]*candidate

// chooseBaselines finds each candidate's baseline from Options.Baseline. name is given, or the default baseline if given is empty.
func (t *Table) chooseBaselines(given string) (name string, baselineOf baselineMap, err error) {
	names := []string{given}
	if given == "" {
		names = []string{runfolder.Bare, t.candidates[0].Harness, t.candidates[0].Label}
	}
	for _, name = range names {
		if baselineOf, err = t.baselinesNamed(name, given != ""); err == nil {
			break
		}
	}
	return name, baselineOf, err
}

// baselinesNamed finds each candidate's baseline, trying name as a label and then as a harness. If several versions of that harness
// ran on one agent and model, the first is the baseline, unless strict makes that an error.
func (t *Table) baselinesNamed(name string, strict bool) (baselineMap, error) {
	baselineOf := baselineMap{}
	if i := slices.Index(t.labels(), name); i >= 0 {
		for _, c := range t.candidates {
			baselineOf[c] = t.candidates[i]
		}
		return baselineOf, nil
	}
	baselineOn := map[[2]string]*candidate{} // The key is an agent and a model.
	var exampleLabel string
	for _, c := range t.candidates {
		if c.Harness != name {
			continue
		}
		if other := baselineOn[c.agentAndModel()]; other == nil {
			baselineOn[c.agentAndModel()], exampleLabel = c, c.Label
		} else if strict {
			return nil, fmt.Errorf("the baseline %q could be %q or %q; give one of those in full", name, other.Label, c.Label)
		}
	}
	if len(baselineOn) == 0 {
		return nil, t.unknownBaseline(name)
	}
	for _, c := range t.candidates {
		if b := baselineOn[c.agentAndModel()]; b != nil {
			baselineOf[c] = b
		}
	}
	if len(baselineOf) == len(baselineOn) && len(t.candidates) > 1 {
		return nil, fmt.Errorf("no other harness ran on the agent and model of the baseline %q; give a label in full, such as %q", name, exampleLabel)
	}
	return baselineOf, nil
}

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

// commonReps returns the largest k for which every candidate has k trials of at least one task.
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
	rows, tiers := map[*candidate]*Row{}, map[*candidate]int{}
	for _, c := range t.candidates {
		rows[c] = t.row(c, a.K)
		tiers[c] = t.tier(rows[c])
	}
	mean := func(c *candidate) float64 { return *cmp.Or(rows[c].Mean, new(math.Inf(-1))) }
	ranked := slices.SortedStableFunc(slices.Values(t.candidates), func(c, d *candidate) int {
		return cmp.Or(cmp.Compare(tiers[c], tiers[d]), cmp.Compare(mean(d), mean(c)))
	})
	for _, c := range ranked {
		a.Leaderboard = append(a.Leaderboard, *rows[c])
	}
	return ranked
}

// tier says how far a candidate got in a race, where lower is further. The leaderboard sorts by tier before mean,
// because a candidate that was dropped early may have met only easy tasks.
func (t *Table) tier(r *Row) int {
	switch {
	case t.course != nil && slices.Contains(t.course.Leaders, r.Harness):
		return -2
	case t.course != nil && slices.Contains(t.course.In, r.Harness):
		return -1
	case r.Partial:
		return r.Missing
	}
	return 0
}

func (t *Table) row(c *candidate, k int) *Row {
	r := &Row{Harness: c.Label, Agent: c.Agent, Model: c.Model, Scripted: c.scripted, Raced: c.raced, TaskMeans: make([]*float64, len(c.cells))}
	var means, pass1, passK []float64
	for i, cell := range c.cells {
		errors := cell.count(func(o outcome) bool { return o.state == failed })
		r.Trials += cell.known
		r.Faults += cell.count(func(o outcome) bool { return o.state == faulted })
		r.Errors += errors
		r.Missing += cell.expected - cell.known - errors
		if cell.known > 0 {
			passed := cell.count(func(o outcome) bool { return o.reward == 1 })
			pass1, passK = append(pass1, stats.PassAt(1, cell.known, passed)), append(passK, stats.PassAt(k, cell.known, passed))
			means = append(means, cell.mean)
			r.TaskMeans[i] = new(cell.mean)
		}
	}
	r.Partial = c.raced && r.Missing > 0
	e := stats.T(means)
	r.Tasks, r.Mean = e.N, ifKnown(e.Mean, e.N > 0)
	if e.SE > 0 && !c.raced {
		r.Low, r.High = &e.Low, &e.High
	}
	if e.N > 0 && t.low == 0 && t.high == 1 {
		r.PassAt1, r.PassAtK = new(stats.Mean(pass1)), new(stats.Mean(passK))
	}
	if !c.fromCSV {
		r.Cost, r.Paid = Cost(c.usage), Cost(c.paid)
	}
	return r
}

// Cost returns what some usage cost, or nil if a price is unknown.
func Cost(u budget.Usage) *budget.USD { return ifKnown(u.Cost()) }

func ifKnown[T any](v T, known bool) *T {
	if !known {
		return nil
	}
	return &v
}
