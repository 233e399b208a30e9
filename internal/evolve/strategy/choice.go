package strategy

import (
	"cmp"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// This file says which set of changes is the best, by the aim.

// Rewards here are shares of their range, and costs are shares of the first seed's.
const (
	// upkeep is what a change must add to earn its place.
	upkeep = 0.004
	// caution is how many standard deviations are taken off a gain, so that a surer candidate wins a close call.
	caution = 0.2
	// worseBy is how far a reward may seem to be below the seed's, and still count as no worse.
	worseBy = 0.01
	// breach weighs the amount by which a limit is broken. It is steep, so that a candidate within the limit nearly always wins.
	breach = 20
)

func (s *Search) weighsCost() bool { return s.State.Aim != evolution.Aim{} }

// A gain is what one version adds to another. Its cost is left at zero unless the aim weighs it.
type gain struct{ reward, cost evolution.Estimate }

func (s *Search) gain(of, over evidence.Version) gain {
	g := gain{reward: s.model.Reward.Gain(of, over)}
	if s.weighsCost() {
		cost := s.model.Cost().Gain(of, over)
		g.cost = evolution.Estimate{Mean: cost.Mean / s.seedCost(), SD: cost.SD / s.seedCost()}
	}
	return g
}

// value returns how well a gain over the first seed meets the aim.
func (s *Search) value(g gain) float64 {
	value := g.reward.Mean - caution*g.reward.SD
	if s.State.Aim.LowestCost {
		// The final test allows compare.CostMargin, so a reward that may well be lower than that is no use either.
		shortfall := max(0, -worseBy-g.reward.Mean, -compare.CostMargin-(g.reward.Mean-g.reward.SD))
		value = -g.cost.Mean - caution*g.cost.SD - breach*shortfall
	}
	if s.CostLimit > 0 {
		limit := s.CostLimit/s.model.Cost().Unit()/s.seedCost() - 1
		value -= breach * max(0, g.cost.Mean+g.cost.SD-limit)
	}
	return value
}

// score is a version's value, less the upkeep of its changes.
func (s *Search) score(v evidence.Version) float64 {
	return s.value(s.gain(v, evidence.Version{})) - s.upkeepOf(v)
}

func (s *Search) upkeepOf(v evidence.Version) (sum float64) {
	for _, change := range v.Changes {
		if s.all[change].Origin != evolution.Merged {
			sum += upkeep
		}
	}
	return sum
}

// isSound reports whether a candidate was built, and neither it nor any change in it has failed to be graded.
func (s *Search) isSound(number int) bool {
	c := s.all[number]
	isUngradable := func(change int) bool { return s.all[change].Ungradable }
	return c.Digest != "" && c.Status != evolution.Refused && !c.Ungradable && !slices.ContainsFunc(c.Changes, isUngradable)
}

// mayLead reports whether a candidate has itself played enough validation trials. No candidate leads on a forecast alone.
func (s *Search) mayLead(number int) bool {
	return number == 0 || s.isSound(number) && s.counts[countKey{number, task.Validation}] >= s.confirmationSize()
}

// findLeader returns the best candidate that may lead. The incumbent keeps its place in a tie.
func (s *Search) findLeader() int {
	const tie = 1e-9
	leader := 0
	if s.mayLead(s.State.Incumbent) {
		leader = s.State.Incumbent
	}
	top := s.score(s.version(leader))
	for n := range s.all {
		if !s.mayLead(n) {
			continue
		}
		if score := s.score(s.version(n)); score > top+tie {
			leader, top = n, score
		}
	}
	return leader
}

// best returns the best version that can be had. It starts from the best candidates, and toggles changes for as long as that helps.
func (s *Search) best() evolution.Arm {
	const starts = 3
	scores := map[int]float64{}
	var sound []int
	for n := range s.all {
		if s.isSound(n) {
			sound, scores[n] = append(sound, n), s.score(s.version(n))
		}
	}
	slices.SortStableFunc(sound, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	best, top := evolution.Arm{Base: sound[0]}, scores[sound[0]]
	for _, start := range sound[:min(starts, len(sound))] {
		if arm, score := s.improve(evolution.Arm{Base: start}); score > top {
			best, top = arm, score
		}
	}
	return best
}

func (s *Search) improve(arm evolution.Arm) (evolution.Arm, float64) {
	top := s.score(s.versionOf(arm))
	for improved := true; improved; {
		improved = false
		for _, change := range s.changes() {
			next := s.toggle(arm, change)
			if score := s.score(s.versionOf(next)); score > top && s.canBuild(next) {
				arm, top, improved = next, score, true
			}
		}
	}
	return arm, top
}

// isClearlyAhead reports whether an arm is enough better than the leader to be worth confirming before the next proposal.
func (s *Search) isClearlyAhead(arm evolution.Arm) bool {
	const margin = 0.015
	return s.score(s.versionOf(arm)) > s.score(s.version(s.leader))+margin
}

// archive returns the candidates that may be parents: the leader, and the seeds and proposals that are validated, beat the first
// seed, and could still turn out to be as good as the leader.
func (s *Search) archive() (numbers []int) {
	leader := s.version(s.leader)
	for n, c := range s.all {
		if n == s.leader {
			numbers = append(numbers, n)
		} else if n != 0 && c.Origin != evolution.Mixed && s.mayLead(n) && s.score(s.version(n)) > s.score(s.version(0)) {
			g := s.gain(s.version(n), leader)
			if s.score(s.version(n))+g.reward.SD+g.cost.SD >= s.score(leader) {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers
}
