// Package compare says which candidates beat a baseline, and how sure that is. Load reads results into a Table, and
// Analyze turns that into plain data. Names in both are others' text, which whoever shows them must escape.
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
	tasks      []string  // sorted
	low, high  float64   // the range taken for an unknown reward: 0 to 1, widened to all known ones
	numbers    [][]int32 // by task, the sorted repetition numbers that CSV files give it
	course     *Course   // if the only input is a raced run
	warnings   []string
}

type candidate struct {
	runfolder.Candidate
	source          string // where it was first seen
	fromCSV         bool
	scripted, raced bool
	usage, paid     budget.Usage

	byTask map[string][]outcome // while loading
	cells  []cell               // afterwards, by task
}

// An outcome is one trial.
type outcome struct {
	reward float64
	rep    int32 // in a CSV file
	state  state
}

type state uint8

const (
	missing state = iota
	failed        // an unresolved error
	graded
	faulted
)

func (o outcome) known() bool { return o.state >= graded }

func (t *Table) labels() (labels []string) {
	for _, c := range t.candidates {
		labels = append(labels, c.Label)
	}
	return labels
}

// A cell is one candidate's trials of one task.
type cell struct {
	trials          []outcome // in order of repetition; none if the task was not among the candidate's
	known, expected int       // trials with a reward, and those that should have one
	mean            float64   // of the known rewards
	size            float64   // the largest of them, without its sign
}

func newCell(trials []outcome, expected int) cell {
	c, rewards := cell{trials: trials, expected: expected}, make([]float64, 0, 16)
	for _, o := range trials {
		if o.known() {
			rewards, c.size = append(rewards, o.reward), max(c.size, math.Abs(o.reward))
		}
	}
	c.known, c.mean = len(rewards), stats.Mean(rewards)
	return c
}

func (c cell) count(is func(outcome) bool) (n int) {
	for _, o := range c.trials {
		if is(o) {
			n++
		}
	}
	return n
}

// assuming returns the cell as it would be if each unknown reward were this one.
func (c cell) assuming(reward float64) cell {
	if share := float64(c.known) / float64(c.expected); share < 1 {
		c.mean, c.size = stats.Finite(c.mean*share+reward*(1-share)), max(c.size, math.Abs(reward))
	}
	return c
}

// minus takes a difference that rounding alone could cause for none: the same rewards in another order are a tie.
func (c cell) minus(other cell) float64 {
	d := stats.Finite(c.mean - other.mean)
	if math.Abs(d) <= 0x1p-52*float64(c.known+other.known)*max(c.size, other.size) {
		return 0
	}
	return d
}

// A numbering is a set of repetition numbers from CSV files.
type numbering map[int32]bool

func (n numbering) add(trials []outcome) {
	for _, o := range trials {
		n[o.rep] = true
	}
}

func (n numbering) shared(other numbering) (count int) {
	if len(other) < len(n) {
		n, other = other, n
	}
	for rep := range n {
		if other[rep] {
			count++
		}
	}
	return count
}

// hasHole says whether n lacks one of all, which are sorted, below its own highest.
func (n numbering) hasHole(all []int32) bool {
	highest, _ := slices.BinarySearch(all, slices.Max(slices.Collect(maps.Keys(n))))
	return highest >= len(n)
}

// A census is what all candidates together have of each task.
type census struct {
	most    []int // trials, under any one candidate
	numbers []numbering
	all     []int32 // the numbers of every task, sorted
}

func (t *Table) census() census {
	s, all := census{most: make([]int, len(t.tasks)), numbers: make([]numbering, len(t.tasks))}, numbering{}
	for i, task := range t.tasks {
		s.numbers[i] = numbering{}
		for _, c := range t.candidates {
			s.most[i] = max(s.most[i], len(c.byTask[task]))
			if c.fromCSV {
				s.numbers[i].add(c.byTask[task])
			}
		}
		maps.Copy(all, s.numbers[i])
	}
	s.all = slices.Sorted(maps.Keys(all))
	return s
}

// reach returns the repetitions that a candidate set out to do, and the numbers that it gave them. One that skips
// a number has left rows out, perhaps its last too, so its own rows set no bound.
func (c *candidate) reach(s census) (reps int, own numbering) {
	own = numbering{}
	for _, trials := range c.byTask {
		reps = max(reps, len(trials))
		if c.fromCSV {
			own.add(trials)
		}
	}
	if c.fromCSV && own.hasHole(s.all) {
		return math.MaxInt, own
	}
	return max(reps, len(own)), own
}

// fill makes the cells. Where no plan says how many trials one should have, the other cells do. Counts decide
// before numbers, since one tool may count from 0 and another from 1.
func (t *Table) fill() {
	s := t.census()
	for _, c := range t.candidates {
		reps, own := c.reach(s)
		c.cells = make([]cell, len(t.tasks))
		for i, task := range t.tasks {
			trials := c.byTask[task]
			expected := len(trials)
			if c.fromCSV || expected == 0 {
				slices.SortFunc(trials, func(a, b outcome) int { return cmp.Compare(a.rep, b.rep) })
				expected = max(1, min(reps, s.most[i]), own.shared(s.numbers[i]))
			}
			c.cells[i] = newCell(trials, expected)
		}
		c.byTask = nil
	}
	for _, n := range s.numbers {
		t.numbers = append(t.numbers, slices.Sorted(maps.Keys(n)))
	}
}

// trial returns a candidate's nth trial of a task, from 1. A hole in a CSV file keeps its place, if that is known.
func (t *Table) trial(c *candidate, task, n int) outcome {
	cell, at, found := c.cells[task], n-1, true
	if numbers := t.numbers[task]; c.fromCSV && len(numbers) == cell.expected {
		at, found = slices.BinarySearchFunc(cell.trials, numbers[at], func(o outcome, rep int32) int { return cmp.Compare(o.rep, rep) })
	}
	if !found || at >= len(cell.trials) {
		return outcome{}
	}
	return cell.trials[at]
}
