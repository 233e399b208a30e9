package compare

import (
	"slices"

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
