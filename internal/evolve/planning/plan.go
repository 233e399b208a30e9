// Package planning says, before an evolution spends anything, what its final test could show, and how to improve on that.
package planning

import (
	"cmp"
	"fmt"
	"math"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Counts holds the number of tasks in each split.
type Counts struct {
	Train      int `json:"train"`
	Validation int `json:"validation"`
	Test       int `json:"test"`
}

func (c Counts) String() string {
	return fmt.Sprintf("%d to train on, %d to select on and %d to test on", c.Train, c.Validation, c.Test)
}

// A Setup is what a plan depends on.
type Setup struct {
	Tasks                      Counts
	Reps, TestReps, Iterations int
	// LowestCost is true if the test must show that the reward is no worse, and not that it is better.
	LowestCost bool
	NoHoldout  bool
	// Trials is what the evolution is likely to play.
	Trials Trials
	// MaxTrials and MaxCost are zero if there is no such limit. TrialCost is the mean cost of the seed's trials, or zero until that is known.
	MaxTrials          int
	MaxCost, TrialCost budget.USD
	// Division is nil if the tasks cannot be divided anew, as when the test has a folder of its own.
	Division *Division
	// Begun is true for a stored evolution, whose tasks cannot change. Tested is true if it has opened the test split.
	Begun, Tested bool
}

// Trials counts an evolution's trials by phase, over all of its resumes.
type Trials struct {
	Seed   int `json:"seed"`
	Search int `json:"search"`
	Test   int `json:"test"`
}

// Total returns the trials of all phases.
func (t Trials) Total() int { return t.Seed + t.Search + t.Test }

// A Plan says what an evolution could show.
type Plan struct {
	Tasks      Counts `json:"tasks"`
	Reps       int    `json:"reps"`
	TestReps   int    `json:"test_reps"`
	Iterations int    `json:"iterations"`
	Trials     Trials `json:"likely_trials"`
	// Shows is the smallest true gain that the final test would probably show. If the aim is cost, it is the margin within which an
	// equal reward would probably be shown to be no worse. It is nil if the test can hardly show anything.
	Shows *float64 `json:"shows"`
	// Hopeless is true if the test is unlikely to confirm what an evolution usually finds.
	Hopeless bool `json:"hopeless"`
	// Summary says in words what the test could show, and Budget how many trials there will be.
	Summary  string   `json:"summary"`
	Budget   string   `json:"budget"`
	Warnings []string `json:"warnings"`
	Advice   []Advice `json:"advice"`
}

// Advice is one way to improve a plan.
type Advice struct {
	// Flags are to be added to the command. SplitsFile is the text of a new splits.yaml. Both are empty if more tasks are needed.
	Flags      string `json:"flags,omitempty"`
	SplitsFile string `json:"splits_file,omitempty"`
	// Text says what the change does and what it costs.
	Text string `json:"text"`
}

const (
	// hopefulGain is a large gain for an evolution to find. A test that needs more than that is hopeless.
	hopefulGain = 0.2
	// fewestValidationTasks is the least with which a change that only fits the training tasks is likely to stand out.
	fewestValidationTasks = 8
)

// New makes the plan for a setup.
func New(s Setup) *Plan {
	p := &Plan{
		Tasks: s.Tasks, Reps: s.Reps, TestReps: s.TestReps, Iterations: s.Iterations, Trials: s.Trials,
		Warnings: []string{}, Advice: []Advice{},
	}
	if s.NoHoldout {
		p.Summary = fmt.Sprintf("Tasks: %d, all used at every stage. With --no-holdout, no result counts as a gain.", s.Tasks.Train)
	} else {
		s.judgeSplits(p)
	}
	s.judgeBudget(p)
	return p
}

func (s Setup) judgeSplits(p *Plan) {
	p.Summary = fmt.Sprintf("Tasks: %v. With %s, the test %s.",
		s.Tasks, english.Plural(s.TestReps, "repetition", ""), s.describe(s.Tasks.Test, s.TestReps))
	if shows := s.shows(s.Tasks.Test, s.TestReps); shows < 1 {
		p.Shows = &shows
	}
	p.Hopeless = !s.suffices(s.Tasks.Test, s.TestReps)
	if p.Hopeless {
		p.Warnings = append(p.Warnings, s.whyHopeless())
	}
	fewToSelectOn := s.Tasks.Validation < fewestValidationTasks
	if fewToSelectOn {
		p.Warnings = append(p.Warnings, fmt.Sprintf("With %s, the search can hardly tell a real gain from one that only fits the "+
			"training tasks. It needs about %d.", english.Plural(s.Tasks.Validation, "validation task", ""), fewestValidationTasks))
	}
	if p.Hopeless || fewToSelectOn {
		p.Advice = append(p.Advice, s.betterSplit()...)
	}
	if p.Hopeless {
		p.Advice = append(p.Advice, s.moreReps()...)
		p.Advice = append(p.Advice, s.moreTasks())
	}
}

func (s Setup) whyHopeless() string {
	switch fewest := stats.FewestTasks(stats.Alpha); {
	case s.Tasks.Test < fewest:
		return fmt.Sprintf("With fewer than %d test tasks, no gain can be shown.", fewest)
	case s.LowestCost:
		return fmt.Sprintf("A saving counts only if the reward is shown to be no worse within %s, so the test is unlikely to confirm one.",
			points(compare.CostMargin))
	}
	return "The test could show only a very large gain, so it is unlikely to confirm what the search finds."
}

// shows returns the figure of [Plan.Shows] for a test of this size, or 1 if it can hardly show anything.
func (s Setup) shows(tasks, reps int) float64 {
	if !s.LowestCost {
		return smallestGain(tasks, reps)
	}
	if margin := noWorseWithin(tasks, reps); margin <= greatestGain {
		return margin
	}
	return 1
}

func (s Setup) suffices(tasks, reps int) bool {
	if s.LowestCost {
		return s.shows(tasks, reps) <= compare.CostMargin
	}
	return s.shows(tasks, reps) <= hopefulGain
}

// describe completes the sentence "the test ...".
func (s Setup) describe(tasks, reps int) string {
	shows := s.shows(tasks, reps)
	switch {
	case shows >= 1 && s.LowestCost:
		return "can hardly show that the reward is no worse"
	case shows >= 1:
		return "can hardly show any gain"
	case s.LowestCost:
		return "would probably show an equal reward to be no worse within " + points(shows)
	}
	return fmt.Sprintf("would probably show a true gain of %s or more", points(shows))
}

func points(share float64) string {
	return english.Plural(cmp.Or(int(math.Round(100*share)), 1), "point", "")
}
