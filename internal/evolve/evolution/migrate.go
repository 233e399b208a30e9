package evolution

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
	// Format 1 did not say whether the search had ended. It had if the test split was opened, or if no candidate was under way, unless
	// a resume asks for more proposals than there are.
	if isOver || s.CurrentOpening() != nil {
		s.Ended = &Ending{By: "iterations", Iterations: len(s.Candidates) - 1, MaxTrials: s.MaxTrials, Candidates: len(s.Candidates)}
	}
}
