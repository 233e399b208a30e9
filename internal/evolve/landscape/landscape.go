// Package landscape simulates tasks and proposals whose true worth is known, so that searches can be measured. Only tests and
// benchmarks import it. docs/performance.md gives the method and the figures.
package landscape

import (
	"slices"

	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Role says what a change really does.
type Role string

const (
	Gain    Role = "gain"
	Placebo Role = "placebo"
	Harm    Role = "harm"
	Half    Role = "half"    // It does nothing without its partner.
	Overfit Role = "overfit" // It helps on a few training tasks, and does nothing or harm on all others.
)

// A Change is one proposal, which can be made to any parent. A search may know only its number, and which others it conflicts with.
type Change struct {
	Role    Role
	Partner int     // The other half of a pair.
	Region  int     // The lines that it edits. Two changes to one region can be merged only by the proposer.
	Acts    float64 // The share of episodes in which it does anything.
	From    float64 // The share of an episode that has passed when it first acts.
	Cost    float64 // The factor on the cost of an episode in which it acts.

	// For each task, the chance that acting mends an episode that would have failed, and that it spoils one that would have passed.
	// A pair's effect is kept with its later half.
	mends, spoils []float64
}

// A Task is known by its index in Landscape.Tasks.
type Task struct {
	Split task.Split
	Rate  float64 // The seed's pass rate.
	Cost  float64 // The seed's mean cost. Over all tasks, that is 1.

	ceiling float64 // The pass rate that no harness exceeds.
}

// A Landscape is a set of tasks and a list of proposals. A candidate is a set of indexes into Changes, in any order, and the
// seed is the empty set.
type Landscape struct {
	Kind    Kind
	Seed    uint64
	Tasks   []Task
	Changes []Change // In the order in which they are proposed.
}

// In returns the indexes of the tasks in the given splits.
func (l *Landscape) In(splits ...task.Split) []int {
	var tasks []int
	for i, t := range l.Tasks {
		if slices.Contains(splits, t.Split) {
			tasks = append(tasks, i)
		}
	}
	return tasks
}

// Conflict reports whether the diffs of two changes touch the same lines.
func (l *Landscape) Conflict(a, b int) bool {
	return a != b && l.Changes[a].Region == l.Changes[b].Region
}

// Truth returns a candidate's expected reward and cost on the tasks outside the training split.
func (l *Landscape) Truth(changes []int) (reward, cost float64) {
	return l.TruthOn(l.In(task.Validation, task.Test), changes)
}

// TruthOn returns a candidate's expected reward and cost on the given tasks.
func (l *Landscape) TruthOn(tasks, changes []int) (reward, cost float64) {
	acts := make([]float64, len(l.Changes))
	for _, c := range changes {
		acts[c] = l.Changes[c].Acts
	}
	for _, t := range tasks {
		rate, taskCost := l.expect(t, acts)
		reward += rate
		cost += taskCost
	}
	return reward / float64(len(tasks)), cost / float64(len(tasks))
}

// Chance returns the pass rate on one task of the episodes in which exactly these changes act.
func (l *Landscape) Chance(task int, acted []int) float64 {
	acts := make([]float64, len(l.Changes))
	for _, c := range acted {
		acts[c] = 1
	}
	rate, _ := l.expect(task, acts)
	return rate
}

// expect returns the pass rate and the mean cost on one task, if each change acts with the given chance. Gains mend the same
// failures, so together they add less than their sum.
func (l *Landscape) expect(taskIndex int, acts []float64) (rate, cost float64) {
	t := l.Tasks[taskIndex]
	unmended, unspoiled, cost := 1.0, 1.0, t.Cost
	for i, chance := range acts {
		if chance == 0 {
			continue
		}
		c := &l.Changes[i]
		cost *= 1 + chance*(c.Cost-1)
		if c.Role == Half {
			chance *= acts[c.Partner]
		}
		unmended *= 1 - chance*c.mends[taskIndex]
		unspoiled *= 1 - chance*c.spoils[taskIndex]
	}
	return (t.Rate + (t.ceiling-t.Rate)*(1-unmended)) * unspoiled, cost
}

// Best returns a candidate with the highest true reward outside the training split.
func (l *Landscape) Best() []int {
	var best []int
	for i, c := range l.Changes {
		if c.Role == Gain || c.Role == Half {
			best = append(best, i)
		}
	}
	return best
}

// Gain returns what a candidate truly adds to the seed's reward outside the training split.
func (l *Landscape) Gain(changes []int) float64 {
	reward, _ := l.Truth(changes)
	seed, _ := l.Truth(nil)
	return reward - seed
}

// Share returns a candidate's gain as a share of the best one's. It is negative if the candidate is worse than the seed, and 0
// where there is nothing to gain.
func (l *Landscape) Share(changes []int) float64 {
	best := l.Gain(l.Best())
	if best == 0 {
		return 0
	}
	return l.Gain(changes) / best
}
