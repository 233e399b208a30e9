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

// whyNoProposal explains a search that a budget ended before its first proposal was finished, and says what to pass. It returns "" for
// any other search.
func (e *Evolution) whyNoProposal() string {
	s := e.snapshot()
	isFinishedProposal := func(c *evolution.Candidate) bool {
		return c.Origin == evolution.Proposed && c.Status != evolution.Proposing
	}
	if s.Ended == nil || slices.ContainsFunc(s.Candidates, isFinishedProposal) {
		return ""
	}
	needed, proposals := e.Iterations*planning.FewestTrialsEach, english.Plural(e.Iterations, "proposal", "")
	switch spent := e.spent(); {
	case s.Ended.By == "cost" && spent != nil:
		reserve := e.testReserve()
		enough := *spent + reserve + budget.USD(needed)*e.seedTrialCost()
		return fmt.Sprintf("--max-cost %v leaves no room to write and judge a proposal: %v is spent, and the final test needs %v set aside. "+
			"For %s, resume with --max-cost %d, plus what the proposer will cost.", e.MaxCost, *spent, reserve, proposals, enough/budget.Dollar+1)
	case s.Ended.By == "trials":
		reserve := e.trialsNeeded(task.Test, 2)
		return fmt.Sprintf("--max-trials %d leaves no room to judge a proposal: %d are used, and the final test needs %d set aside. "+
			"For %s, resume with --max-trials %d.", e.MaxTrials, s.TrialsUsed(), reserve, proposals, s.TrialsUsed()+reserve+needed)
	case s.Ended.By == "time":
		return fmt.Sprintf("--max-time %v leaves no room to write and judge a proposal. Resume with a longer one.", e.MaxTime)
	}
	return ""
}
