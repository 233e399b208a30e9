package planning

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// FewestTrialsEach is the least for each proposal. It measures a change's worth with a standard error of about 10 points.
const FewestTrialsEach = 32

// judgeBudget says how many trials there will be, and warns if they are too few for the number of proposals.
func (s Setup) judgeBudget(p *Plan) {
	needed := s.Trials.Seed + s.Iterations*FewestTrialsEach + s.Trials.Test
	spare := s.Trials.Test / 2 // The search sets aside 1.5 times the likely cost of the test.
	costDecides := false
	if s.MaxCost > 0 && s.TrialCost > 0 {
		affordable := max(0, int(s.MaxCost/s.TrialCost)-s.Trials.Seed-s.Trials.Test-spare)
		if costDecides = s.MaxTrials == 0 || affordable < s.Trials.Search; costDecides {
			p.Trials.Search = affordable
		}
	}
	t := p.Trials
	p.Budget = fmt.Sprintf("Trials: about %s, of which %s for the seed, %s for %s and %s for the final test.",
		comma(t.Total()), comma(t.Seed), comma(t.Search), english.Plural(s.Iterations, "proposal", ""), comma(t.Test))
	switch {
	case costDecides:
		p.Budget += fmt.Sprintf(" That is what --max-cost buys at the seed's %v a trial. The proposer takes some of it, and shared "+
			"episodes save some.", s.TrialCost)
	case s.MaxCost > 0 && s.TrialCost == 0:
		p.Budget += fmt.Sprintf(" --max-cost %v may decide otherwise: it buys the %s that the search needs to choose by if a trial costs "+
			"up to %v, the proposer aside.", s.MaxCost, comma(needed), s.MaxCost/budget.USD(needed+spare))
		if s.MaxTrials == 0 {
			return
		}
	case s.MaxTrials == 0:
		p.Budget += " Trials that share an episode cost little, and come on top."
	}

	each := t.Search / max(1, s.Iterations)
	if each >= FewestTrialsEach {
		return
	}
	p.Warnings = append(p.Warnings, fmt.Sprintf("The search has about %s for each proposal, which is too few to choose by. It needs about %d.",
		english.Plural(each, "trial", ""), FewestTrialsEach))
	advice := Advice{Flags: fmt.Sprint("--max-trials ", needed), Text: fmt.Sprintf("gives each proposal %d trials.", FewestTrialsEach)}
	if costDecides {
		advice.Flags = fmt.Sprint("--max-cost ", int(s.TrialCost*budget.USD(needed+spare)/budget.Dollar)+1)
	}
	if fewer := t.Search / FewestTrialsEach; fewer > 0 && !s.Begun {
		advice.Text += fmt.Sprintf(" So does --iterations %d with --max-trials %d.", fewer, t.Total())
	}
	p.Advice = append(p.Advice, advice)
}
