package evolution

import "strings"

// migrate brings a state of format 1 up to date. Its runs stay as they are, and count as evidence.
func (s *State) migrate() {
	if s.Format >= 2 {
		return
	}
	s.Format = Format
	isOver := true
	for _, c := range s.Candidates {
		c.Origin, c.Changes = Proposed, s.ChangesOf(c)
		if c.Status == "waiting" || c.Status == "challenging" { // It had played the training tasks, and not yet the validation tasks.
			c.Status, isOver = NotPromoted, false
		}
		isOver = isOver && c.Status.Settled()
	}
	s.Candidates[0].Origin = Given
	// Format 1 did not say whether the search had ended. One that ran out of money or time needs no record, since it still has none.
	ending := &Ending{Iterations: len(s.Candidates) - 1, MaxTrials: s.MaxTrials, Candidates: len(s.Candidates)}
	switch {
	case isOver: // It goes on if a resume asks for more proposals than there are.
		ending.By, s.Ended = "iterations", ending
	case s.CurrentOpening() != nil && !s.hadRoomForARun():
		ending.By, s.Ended = "trials", ending
	}
}

// hadRoomForARun reports whether --max-trials was sure to allow another race or validation of format 1. Its search ended when one did
// not fit, and the trials that were left over must not reopen it.
func (s *State) hadRoomForARun() bool {
	largest := 2 * s.Trials["c0-train"]
	for name, trials := range s.Trials {
		if strings.Contains(name, "-validation-") {
			largest = max(largest, trials)
		}
	}
	return s.MaxTrials == 0 || s.TrialsUsed()+largest <= s.MaxTrials
}
