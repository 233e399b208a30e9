package evolution

import (
	"maps"
	"slices"
)

// DrawParent picks the candidate to edit next: the best so far for half of all values of random, and otherwise one of [State.Archive].
func (s *State) DrawParent(random uint64) int {
	if random%2 == 0 {
		return s.Incumbent
	}
	archive := s.Archive()
	return archive[random/2%uint64(len(archive))]
}

// Archive returns the numbers of the candidates that can be parents: the best so far, the first to reach the best reward on each
// training task, and the Pareto front of training reward against cost.
func (s *State) Archive() []int {
	kept, best := map[int]bool{s.Incumbent: true}, map[string]*Candidate{}
	var whole []*Candidate
	for _, c := range s.Candidates {
		if c.Training == nil {
			continue
		}
		if c.Training.Whole {
			whole = append(whole, c)
		}
		for name, reward := range c.Training.Tasks {
			if best[name] == nil || reward > best[name].Training.Tasks[name] {
				best[name] = c
			}
		}
	}
	for _, c := range best {
		kept[c.Number] = true
	}
	for _, c := range whole {
		if !slices.ContainsFunc(whole, func(other *Candidate) bool { return other.dominates(c) }) {
			kept[c.Number] = true
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

// dominates reports whether c is as good as other in both reward and cost, and is either better in one or came earlier.
// Costs are compared by the trial, since races differ in length, and in tokens if either price is unknown.
func (c *Candidate) dominates(other *Candidate) bool {
	a, b := c.Training, other.Training
	costA, costB := float64(a.Usage.Tokens()), float64(b.Usage.Tokens())
	if x, known := a.Usage.Cost(); known {
		if y, known := b.Usage.Cost(); known {
			costA, costB = float64(x), float64(y)
		}
	}
	costA, costB = costA/float64(max(1, a.Trials)), costB/float64(max(1, b.Trials))
	return a.Mean >= b.Mean && costA <= costB && (a.Mean > b.Mean || costA < costB || c.Number < other.Number)
}
