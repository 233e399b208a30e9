package evolution

import (
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/compare"
)

// Headline returns the evolution's result in plain words, and whether it is a gain on tasks that the search never saw.
func (s *State) Headline() (verdict string, gain bool) {
	if s.Incumbent == 0 {
		return "No candidate beat the seed, so the test split was not opened.", false
	}
	opening := s.CurrentOpening()
	if opening == nil || opening.Analysis == nil || len(opening.Analysis.Comparisons) == 0 {
		return Label(s.Incumbent) + " leads, and has not been tested yet.", false
	}
	c := opening.Analysis.Comparisons[0]
	if s.NoHoldout {
		return "On the tasks that were searched on, which overstates any gain: " + c.Verdict, false
	}
	verdict = "On the test split: " + c.Verdict
	if n := len(s.Openings); n > 1 {
		verdict += fmt.Sprintf(" The test split has now been opened %d times, which makes a false gain more likely.", n)
	}
	return verdict, c.Finding == compare.Better
}
