package strategy

import (
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Leader returns the best candidate so far.
func (s *Search) Leader() int { return s.leader }

// Record writes what the evidence says into a state: the leader, and each candidate's worth and status. The state is the one that
// the search was given, or a later one.
func (s *Search) Record(state *evolution.State) {
	state.Incumbent = s.leader
	withChange, isParent := map[int]int{}, map[int]bool{}
	for n, c := range s.all {
		for _, change := range c.Changes {
			withChange[change] += s.trialsOf(n)
		}
		if n != 0 && c.Origin != evolution.Mixed {
			isParent[*c.Parent] = true
		}
	}
	archive := s.archive()
	for n, seen := range s.all {
		c := state.Candidates[n]
		if n == 0 || seen.Digest == "" || seen.Status == evolution.Refused || !seen.Status.Settled() {
			continue
		}
		c.Archived = slices.Contains(archive, n)
		c.Standing = s.worth(s.version(n), evidence.Version{}, s.trialsOf(n))
		if c.Origin != evolution.Mixed {
			c.Worth = s.worth(s.version(n), s.version(*c.Parent), withChange[n])
		}
		if !c.Ungradable {
			c.Status, c.Reason = s.outcome(c, isParent[n])
		}
	}
}

func (s *Search) trialsOf(number int) int {
	return s.counts[countKey{number, task.Train}] + s.counts[countKey{number, task.Validation}]
}

func (s *Search) worth(of, over evidence.Version, trials int) *evolution.Worth {
	if trials == 0 {
		return nil
	}
	reward, unit, cost := s.model.Reward.Gain(of, over), s.model.Reward.Unit(), s.model.Cost().Gain(of, over)
	return &evolution.Worth{
		Reward: evolution.Estimate{Mean: stats.Finite(reward.Mean * unit), SD: stats.Finite(reward.SD * unit)},
		Cost:   evolution.Estimate{Mean: stats.Finite(math.Expm1(cost.Mean)), SD: stats.Finite(math.Exp(cost.Mean) * cost.SD)},
		Trials: trials,
	}
}

// outcome returns a tried candidate's status, and the reason for it. The proposer reads both, so they hold no figures.
func (s *Search) outcome(c *evolution.Candidate, isParent bool) (evolution.Status, string) {
	const sure = 1.5 // This many standard deviations leave about one chance in fifteen of being wrong.
	switch {
	case c.Number == s.leader || slices.Contains(s.all[s.leader].Changes, c.Number):
		return evolution.Promoted, ""
	case c.Origin == evolution.Mixed && isParent:
		return evolution.Promoted, "it led for a time"
	case c.Origin == evolution.Mixed:
		return evolution.NotPromoted, ""
	}
	if g := s.model.Reward.Gain(s.version(c.Number), s.version(*c.Parent)); g.Mean+sure*g.SD < 0 {
		return evolution.Lost, "its change lowers the reward"
	}
	return evolution.NotPromoted, "its change has not earned a place in the best candidate"
}
