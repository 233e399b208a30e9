package evolution

import (
	"maps"
	"slices"
)

// DrawParent is the incumbent half of the time, and otherwise any of the archive.
func (s *State) DrawParent(draw uint64) int {
	if draw%2 == 0 {
		return s.Incumbent
	}
	archive := s.Archive()
	return archive[draw/2%uint64(len(archive))]
}

// Archive returns the incumbent, the first to reach the best reward on each training task, and the front of reward
// against cost. It goes by the training tasks alone.
func (s *State) Archive() []int {
	kept, best := map[int]bool{s.Incumbent: true}, map[string]*Candidate{}
	var whole []*Candidate
	for _, c := range s.Candidates {
		if c.Training == nil {
			continue
		} else if c.Training.Whole {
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

// dominates lets the earlier of two equals win.
func (c *Candidate) dominates(other *Candidate) bool {
	a, b := c.Training, other.Training
	costA, costB := float64(a.Usage.Tokens()), float64(b.Usage.Tokens())
	if x, known := a.Usage.Cost(); known {
		if y, known := b.Usage.Cost(); known {
			costA, costB = float64(x), float64(y)
		}
	}
	return a.Mean >= b.Mean && costA <= costB && (a.Mean > b.Mean || costA < costB || c.Number < other.Number)
}
