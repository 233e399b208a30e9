package strategy

import (
	"cmp"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// This file says which set of changes is the best, by the aim.

// Rewards here are shares of their range, and costs are logarithms of a ratio, so 0.01 is a point or about 1%.
const (
	// A change earns its place if it adds upkeep, and caution standard deviations more. A higher bar drops more true gains than placebos.
	upkeep, caution = 0.001, 0.15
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
		g.cost = s.model.Cost().Gain(of, over)
	}
	return g
}

// value returns how well a gain over the first seed meets the aim.
func (s *Search) value(g gain) float64 {
	value := g.reward.Mean
	if s.State.Aim.LowestCost {
		// The final test allows compare.CostMargin, so a reward that may well be lower than that is no use either.
		shortfall := max(0, -worseBy-g.reward.Mean, -compare.CostMargin-(g.reward.Mean-g.reward.SD))
		value = -g.cost.Mean - breach*shortfall
	}
	if s.CostLimit > 0 {
		limit := math.Log(s.CostLimit / s.model.Cost().Seed)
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
		if _, known := s.upkeeps[change]; !known && s.all[change].Origin != evolution.Merged {
			s.upkeeps[change] = upkeep + caution*s.spreadOf(s.gain(evidence.Version{Changes: []int{change}}, evidence.Version{}))
		}
		sum += s.upkeeps[change]
	}
	return sum
}

// spreadOf returns the standard deviation of the part of a gain that the aim is about.
func (s *Search) spreadOf(g gain) float64 {
	if s.State.Aim.LowestCost {
		return g.cost.SD
	}
	return g.reward.SD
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

// findLeader returns the best candidate that may lead. The incumbent keeps its place in a tie. If it has had its final test, it keeps it
// in a close call too, since each use of the test split weakens the next.
func (s *Search) findLeader() int {
	const tie, closeCall = 1e-9, 0.5 // The second is in standard deviations.
	incumbent := 0
	if s.mayLead(s.State.Incumbent) {
		incumbent = s.State.Incumbent
	}
	isTested := incumbent != 0 && s.State.CurrentOpening() != nil
	leader, top := incumbent, s.score(s.version(incumbent))
	for n := range s.all {
		if !s.mayLead(n) {
			continue
		}
		score := s.score(s.version(n))
		if isTested {
			score -= closeCall * s.spreadOf(s.gain(s.version(n), s.version(incumbent)))
		}
		if score > top+tie {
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
			if s.score(s.version(n))+s.spreadOf(s.gain(s.version(n), leader)) >= s.score(leader) {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers
}
