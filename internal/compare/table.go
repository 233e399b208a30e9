// Package compare says which candidates beat a baseline, and how certain that is. [Load] reads results into a [Table],
// and [Table.Analyze] turns that into plain data. The names in both are untrusted text, which must be escaped for display.
package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Table holds the rewards of candidates on tasks.
type Table struct {
	candidates []*candidate
	tasks      []string  // Sorted by name.
	low, high  float64   // An unknown reward is assumed to lie in this range: 0 to 1, widened to cover every known reward.
	csvReps    [][]int32 // For each task, the sorted repetition numbers that CSV files use for it.
	course     *Course   // Set only if the sole input is a raced run.
	repriced   bool      // Whether two runs gave one model different prices, so that their dollars cannot be compared.
	pool       *Pool     // Set only if all the input is one pool.
	// pooled is true if any input is the many runs of a search, and searched if an evolution chose some of the trials.
	pooled, searched bool
	warnings         warnings
}

// span returns the width of the rewards' range, and so the greatest possible difference.
func (t *Table) span() float64 { return stats.Finite(t.high - t.low) }

func (t *Table) labels() (labels []string) {
	for _, c := range t.candidates {
		labels = append(labels, c.Label)
	}
	return labels
}

type candidate struct {
	runfolder.Candidate
	source          string // The first run folder or CSV file that has this candidate.
	fromCSV         bool
	scripted, raced bool
	usage, paid     budget.Usage
	learning        *runfolder.LearningSpend // Nil if it spent nothing on learning.
	unpriced        bool                     // Whether the cost of its learning, or of some trial with a reward, is unknown.

	known, doubtful int // How many of its trials have a reward, and how many have a doubtful one.
	// discarded counts all its discarded tries, and retries those that a graded try replaced.
	discarded, retries int

	byTask map[string][]outcome // Holds the trials during loading, until makeCells moves them into cells.
	cells  []cell               // One for each of the table's tasks.
}

func (c *candidate) agentAndModel() [2]string { return [2]string{c.Agent, c.Model} }

// An outcome is the result of one trial. Its zero value is a missing trial.
type outcome struct {
	reward     float64
	used, paid spend // As a result's Usage and Paid.
	discarded  int   // How many earlier tries ended in error.
	rep        int32 // Set only for a row of a CSV file.
	draw       draw  // Set only for a trial of a run.
	state      state
	doubtful   bool
	// keptFailing is true if the reward is the 0 that an error gets when it repeats while a control works.
	keptFailing bool
}

type state uint8

const (
	missing state = iota
	failed        // The trial ended in error, and has no reward.
	graded
	faulted // The harness faulted, which counts as a reward of 0.
)

func (o outcome) known() bool { return o.state >= graded }

// retries returns the discarded tries that may have changed the trial's reward. They tell against nobody if the candidate was then
// found to be at fault, and given 0.
func (o outcome) retries() int {
	if o.state != graded || o.keptFailing {
		return 0
	}
	return o.discarded
}

// A cell holds one candidate's trials of one task.
type cell struct {
	trials          []outcome // In order of repetition. It is empty if the candidate was never given the task.
	known, expected int       // How many trials have a reward, and how many should have one.
	mean            float64   // The mean of the known rewards.
	magnitude       float64   // The largest absolute value among the known rewards.
}

func newCell(trials []outcome, expected int) cell {
	c := cell{trials: trials, expected: expected}
	rewards := make([]float64, 0, 16)
	for _, o := range trials {
		if o.known() {
			rewards = append(rewards, o.reward)
			c.magnitude = max(c.magnitude, math.Abs(o.reward))
		}
	}
	c.known, c.mean = len(rewards), stats.Mean(rewards)
	return c
}

func (c cell) count(matches func(outcome) bool) (n int) {
	for _, o := range c.trials {
		if matches(o) {
			n++
		}
	}
	return n
}

// assuming returns the cell as it would be if every unknown reward had the given value.
func (c cell) assuming(reward float64) cell {
	if share := float64(c.known) / float64(c.expected); share < 1 {
		c.mean = stats.Finite(c.mean*share + reward*(1-share))
		c.magnitude = max(c.magnitude, math.Abs(reward))
	}
	return c
}

// minus returns the difference of two cells' means, or 0 if rounding could explain it, so that equal rewards in any order tie.
func (c cell) minus(other cell) float64 {
	d := stats.Finite(c.mean - other.mean)
	if math.Abs(d) <= 0x1p-52*float64(c.known+other.known)*max(c.magnitude, other.magnitude) {
		return 0
	}
	return d
}

// makeCells groups the loaded trials by candidate and task. A run's plan says how many trials a cell should have, but for a CSV file
// the number is inferred from the other cells, as docs/reference/statistics.md describes. Counts of trials take precedence over
// repetition numbers, since one tool may count from 0 and another from 1.
func (t *Table) makeCells() {
	mostTrials := make([]int, len(t.tasks)) // For each task, the most trials that any one candidate has.
	taskReps, allReps := make([]repSet, len(t.tasks)), repSet{}
	for i, task := range t.tasks {
		taskReps[i] = repSet{}
		for _, c := range t.candidates {
			mostTrials[i] = max(mostTrials[i], len(c.byTask[task]))
			taskReps[i].add(c, task)
		}
		maps.Copy(allReps, taskReps[i])
		t.csvReps = append(t.csvReps, slices.Sorted(maps.Keys(taskReps[i])))
	}
	sortedReps := slices.Sorted(maps.Keys(allReps))
	for _, c := range t.candidates {
		intended, ownReps := c.intendedReps(sortedReps)
		c.cells = make([]cell, len(t.tasks))
		for i, task := range t.tasks {
			trials := c.byTask[task]
			expected := len(trials)
			if c.fromCSV || expected == 0 {
				slices.SortFunc(trials, func(a, b outcome) int { return cmp.Compare(a.rep, b.rep) })
				expected = max(1, min(intended, mostTrials[i]), ownReps.countShared(taskReps[i]))
			}
			c.cells[i] = newCell(trials, expected)
			c.tally(c.cells[i])
		}
		c.byTask = nil
	}
}

// tally adds a cell's trials to the candidate's counts.
func (c *candidate) tally(cell cell) {
	c.known += cell.known
	c.doubtful += cell.count(func(o outcome) bool { return o.doubtful })
	for _, o := range cell.trials {
		c.discarded += o.discarded
		c.retries += o.retries()
	}
}

// intendedReps returns how many repetitions a candidate was meant to have, and the repetition numbers that it has. If its CSV rows
// skip a number that other candidates use, rows were left out and the count cannot be known, so it is math.MaxInt.
func (c *candidate) intendedReps(allReps []int32) (intended int, own repSet) {
	own = repSet{}
	for task, trials := range c.byTask {
		intended = max(intended, len(trials))
		own.add(c, task)
	}
	if c.fromCSV { // The candidate skips a number if some repetition number below its highest is not among its own.
		if below, _ := slices.BinarySearch(allReps, slices.Max(slices.Collect(maps.Keys(own)))); below >= len(own) {
			return math.MaxInt, own
		}
	}
	return max(intended, len(own)), own
}

// A repSet is a set of repetition numbers from CSV files.
type repSet map[int32]bool

// add adds the numbers of a candidate's trials of a task, if the candidate comes from a CSV file.
func (s repSet) add(c *candidate, task string) {
	if c.fromCSV {
		for _, o := range c.byTask[task] {
			s[o.rep] = true
		}
	}
}

func (s repSet) countShared(other repSet) (count int) {
	if len(other) < len(s) {
		s, other = other, s
	}
	for rep := range s {
		if other[rep] {
			count++
		}
	}
	return count
}

// trial returns the nth trial in a candidate's cell for a task, counting from 1. If the repetition numbers show which row a CSV file
// has left out, that trial is the missing one. Otherwise the missing trials come last.
func (t *Table) trial(c *candidate, cell cell, task, n int) outcome {
	at, found := n-1, true
	if reps := t.csvReps[task]; c.fromCSV && len(reps) == cell.expected {
		at, found = slices.BinarySearchFunc(cell.trials, reps[at], func(o outcome, rep int32) int { return cmp.Compare(o.rep, rep) })
	}
	if !found || at >= len(cell.trials) {
		return outcome{}
	}
	return cell.trials[at]
}
