package evolution

import (
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare"
)

// A Prospect says what the search makes of a change so far. It draws on the validation tasks, so the proposer must not see it.
type Prospect string

// The prospects.
const (
	Kept    Prospect = "kept"     // The best candidate holds the change.
	InDoubt Prospect = "in doubt" // It is left out, and more trials could change that.
	Dropped Prospect = "dropped"  // It did not run, or it is unlikely to help.
)

// ProspectOf returns the prospect of a candidate's own change. It returns "" for the first seed and for a mix, which have none.
func (s *State) ProspectOf(c *Candidate) Prospect {
	switch {
	case c.Number == 0 || c.Origin == Mixed:
		return ""
	case s.keeps(c.Number):
		return Kept
	case !c.Status.Settled():
		return InDoubt
	case c.Ungradable || c.Status != Promoted && c.Status != NotPromoted || c.Worth != nil && !s.Aim.mayGainBy(c.Worth):
		return Dropped
	}
	return InDoubt
}

// keeps reports whether the best candidate holds a change, as it was written or as the proposer merged it.
func (s *State) keeps(change int) bool {
	return change == s.Incumbent || slices.ContainsFunc(s.Candidates[s.Incumbent].Changes, func(kept int) bool {
		return kept == change || s.Candidates[kept].Merges == change
	})
}

// mayGainBy reports whether a change would serve the aim if it were one standard deviation better than it seems.
func (a Aim) mayGainBy(w *Worth) bool {
	reward, saves := w.Reward.Mean+w.Reward.SD, w.Cost.Mean-w.Cost.SD < 0
	if a.LowestCost {
		return saves && reward > -compare.CostMargin
	}
	return reward > 0
}

func (w *Worth) String() string {
	return fmt.Sprintf("reward %s points, cost %s", w.Reward.Points(), w.Cost.Percent())
}
