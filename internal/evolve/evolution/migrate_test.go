package evolution

import "testing"

func TestAnOldSearchGoesOnOnlyIfItHasMoreToDo(t *testing.T) {
	// Each has used 40 trials and opened the test split. A race takes 20.
	for name, c := range map[string]struct {
		last      Status
		maxTrials int
		resumed   Ending
		goesOn    bool
	}{
		"finished":                         {Lost, 0, Ending{Iterations: 2}, false},
		"finished, with more iterations":   {Lost, 0, Ending{Iterations: 3}, true},
		"out of trials, with a few left":   {Racing, 59, Ending{Iterations: 10, MaxTrials: 59}, false},
		"out of trials, and given more":    {Racing, 59, Ending{Iterations: 10, MaxTrials: 80}, true},
		"killed in a later last iteration": {"challenging", 60, Ending{Iterations: 2, MaxTrials: 60}, true},
		"out of money in its last":         {Proposing, 0, Ending{Iterations: 2}, true},
	} {
		s := &State{
			Format: 1, Incumbent: 1, MaxTrials: c.maxTrials, Openings: []*Opening{{Winner: 1}},
			Candidates: []*Candidate{{Status: Seed}, {Number: 1, Parent: new(0), Status: Promoted}, {Number: 2, Parent: new(1), Status: c.last}},
			Trials:     map[string]int{"c0-train": 10, "c1-train": 20, "c1-validation-c0": 4, "test-1": 6},
		}
		s.migrate()
		c.resumed.Candidates = len(s.Candidates)
		if goesOn := s.Ended == nil || c.resumed.HasMoreThan(s.Ended); goesOn != c.goesOn {
			t.Errorf("%s: it has the ending %+v", name, s.Ended)
		}
	}
}
