package evolve

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/planning"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// whyNoRoom explains a search that a budget ended before its first proposal, or before a candidate of the user's was played, and says
// what to pass. It returns "" for any other search.
func (e *Evolution) whyNoRoom() string {
	s := e.snapshot()
	what, candidates := e.leftUndone(s)
	if s.Ended == nil || candidates == 0 {
		return ""
	}
	needed := candidates * planning.FewestTrialsEach
	switch spent := e.spent(); {
	case s.Ended.By == "cost" && spent != nil:
		reserve := e.testReserve()
		enough := *spent + reserve + budget.USD(needed)*e.seedTrialCost()
		return fmt.Sprintf("--max-cost %v leaves no room for %s: %v is spent, and %v is set aside for the final test. "+
			"Resume with --max-cost %d, plus what the proposer will cost.", e.MaxCost, what, *spent, reserve, enough/budget.Dollar+1)
	case s.Ended.By == "trials":
		reserve := e.trialsNeeded(task.Test, 2)
		return fmt.Sprintf("--max-trials %d leaves no room for %s: %d are used, and %d are set aside for the final test. "+
			"Resume with --max-trials %d.", e.MaxTrials, what, s.TrialsUsed(), reserve, s.TrialsUsed()+reserve+needed)
	case s.Ended.By == "time":
		return fmt.Sprintf("--max-time %v leaves no room for %s. Resume with a longer one.", e.MaxTime, what)
	}
	return ""
}

// leftUndone names and counts the user's candidates that have had no first look, and the proposals if not one is finished.
func (e *Evolution) leftUndone(s *evolution.State) (what string, candidates int) {
	var names []string
	for _, c := range s.Candidates {
		if c.Origin == evolution.Given && c.Status == evolution.Racing {
			names = append(names, c.Label())
		}
	}
	candidates = len(names)
	isFinishedProposal := func(c *evolution.Candidate) bool {
		return c.Origin == evolution.Proposed && c.Status != evolution.Proposing
	}
	if !slices.ContainsFunc(s.Candidates, isFinishedProposal) {
		names, candidates = append(names, "the "+english.Plural(e.Iterations, "proposal", "")), candidates+e.Iterations
	}
	return english.WordSeries(names, "and"), candidates
}
