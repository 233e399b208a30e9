package evolution

import (
	"slices"

	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Round is a batch of trials, in which one or two candidates play the same slots. It is stored before its first trial, so that a
// resume plays the very trials that were begun.
type Round struct {
	Split task.Split `json:"split"`
	Slots []Slot     `json:"slots"`
	Arms  []Arm      `json:"arms"`
}

// A Slot is one repetition of one task.
type Slot struct {
	Task string `json:"task"`
	Rep  int    `json:"rep"`
}

// An Arm is a candidate of a round. If Toggles is not empty, it has yet to be built: it is Base with those changes taken out if Base
// holds them, and put in if not.
type Arm struct {
	Base    int   `json:"base"`
	Toggles []int `json:"toggles,omitempty"`
}

// Unmixable reports whether a mix is known to fail for toggling a change as it would be toggled in the candidate base.
func (s *State) Unmixable(base, change int) bool {
	if slices.Contains(s.Candidates[base].Changes, change) {
		return s.Candidates[change].CannotRemove
	}
	return s.Candidates[change].CannotAdd
}

// ToggleOrder returns an arm's toggles in the order in which their diffs are applied. A change may edit the lines of an earlier one, so
// those to take out come first, the latest first, and then those to put in, the earliest first.
func (s *State) ToggleOrder(arm Arm) []int {
	var out, in []int
	for _, change := range arm.Toggles {
		if slices.Contains(s.Candidates[arm.Base].Changes, change) {
			out = append(out, change)
		} else {
			in = append(in, change)
		}
	}
	slices.Reverse(out)
	return append(out, in...)
}

// ChangesOf returns the changes of a candidate that was written from its parent, and not mixed.
func (s *State) ChangesOf(c *Candidate) []int {
	if c.Parent == nil {
		return []int{}
	}
	changes := append(slices.Clone(s.Candidates[*c.Parent].Changes), c.Number)
	if c.Origin == Merged {
		changes = append(changes, c.Merges)
	}
	slices.Sort(changes)
	return changes
}
