package strategy

import (
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// This file puts the next trials where they could change the final choice.

// settled is the doubt below which a question is not worth a trial.
const settled = 0.0003

// A question is a way in which the best version might be bettered.
type question struct {
	// doubt is what the aim is expected to gain if the answer were known.
	doubt float64
	// change, unless it is 0, can be put into the best version or taken out by its diff. Otherwise the two arms have to play each other.
	change int
	arms   [2]evolution.Arm
}

// exploration returns a round on the open questions, with size trials for each arm. It returns nil if none is open.
func (s *Search) exploration(best evolution.Arm, size int) *evolution.Round {
	questions := slices.DeleteFunc(s.questions(best), func(q question) bool { return q.doubt < settled })
	if len(questions) == 0 {
		return nil
	}
	var total float64
	for _, q := range questions {
		total += q.doubt
	}
	chosen, at := questions[0], total*s.random.Float64()
	for _, q := range questions {
		if at >= 0 {
			chosen = q
		}
		at -= q.doubt
	}
	arms := chosen.arms
	if chosen.change != 0 {
		arms = s.spread(questions, chosen)
	}
	split := task.Validation
	if s.learns(arms, task.Train, size) > s.learns(arms, task.Validation, size) {
		split = task.Train
	}
	return &evolution.Round{Split: split, Arms: arms[:], Slots: s.drawSlots(split, size, arms[:])}
}

// lastChance returns validation trials for the likeliest proposal whose change has had none, if it could be the best. A small budget
// may have had no room for a round on it.
func (s *Search) lastChance(best evolution.Arm) *evolution.Round {
	validated := map[int]bool{}
	for n, c := range s.all {
		for _, change := range c.Changes {
			validated[change] = validated[change] || s.counts[countKey{n, task.Validation}] > 0
		}
	}
	likeliest, most := 0, settled
	for _, change := range s.changes() {
		if validated[change] {
			continue
		}
		if doubt := s.doubt(s.versionOf(best), s.version(change)); doubt > most {
			likeliest, most = change, doubt
		}
	}
	return s.confirmation(evolution.Arm{Base: likeliest}) // The seed needs none.
}

// spread returns two mixes of the best version, such that each of the most doubtful changes is in just one of them. Which one is drawn
// anew in each round, so that the changes can be told apart, and each trial is evidence on all of them.
func (s *Search) spread(questions []question, first question) [2]evolution.Arm {
	// A change that is nearly decided is left as it is. It would add noise, and keep the two from sharing episodes.
	const leastShare = 0.25
	var most float64
	for _, q := range questions {
		most = max(most, q.doubt)
	}
	arms := first.arms
	for _, q := range questions {
		if q.change == 0 || q.change == first.change || q.doubt < leastShare*most {
			continue
		}
		side := s.random.IntN(2)
		if next := s.toggle(arms[side], q.change); s.canBuild(next) {
			arms[side] = next
		}
	}
	return arms
}

// learns returns how much a round on a split would tell of the difference between two arms.
func (s *Search) learns(arms [2]evolution.Arm, split task.Split, size int) float64 {
	return s.model.Reward.Learns(s.versionOf(arms[0]), s.versionOf(arms[1]), split, size)
}

// questions returns one for each change that could be toggled or merged, and one for the likeliest rival that toggles cannot reach.
func (s *Search) questions(best evolution.Arm) (questions []question) {
	own := s.versionOf(best)
	reachable := map[int]bool{}
	for _, change := range s.changes() {
		other := s.toggle(best, change)
		q := question{doubt: s.doubt(own, evidence.Version{Changes: s.versionOf(other).Changes, Mix: own.Mix})}
		if q.doubt < settled {
			reachable[change] = true // Nothing is lost if it is not, so its diff need not be tried.
			continue
		}
		canBuild, isHeld := s.canBuild(other), slices.Contains(own.Changes, change)
		reachable[change] = canBuild
		switch {
		case canBuild && !s.MixesAreDear:
			q.change, q.arms = change, [2]evolution.Arm{best, other}
		case canBuild || !isHeld && !s.wasMerged(change):
			q.arms = [2]evolution.Arm{{Base: change}, {Base: *s.all[change].Parent}}
		default:
			continue
		}
		questions = append(questions, q)
	}
	var rival question
	for n, c := range s.all {
		isOutOfReach := slices.ContainsFunc(evidence.Apart(own.Changes, c.Changes), func(change int) bool { return !reachable[change] })
		if !s.isSound(n) || !isOutOfReach {
			continue
		}
		if doubt := s.doubt(own, s.version(n)); doubt > rival.doubt {
			rival = question{doubt: doubt, arms: [2]evolution.Arm{best, {Base: n}}}
		}
	}
	return append(questions, rival)
}

// doubt returns how much better than the best version another is expected to be, counting it as 0 where it is worse.
func (s *Search) doubt(best, other evidence.Version) (expected float64) {
	const reach, step = 4, 0.25 // The sum goes over this many standard deviations, in steps of this size.
	own, difference := s.gain(best, evidence.Version{}), s.gain(other, best)
	extraUpkeep := s.upkeepOf(other) - s.upkeepOf(best)
	costReach := 0.0
	if s.weighsCost() {
		costReach = reach
	}
	var total float64
	for zReward := -float64(reach); zReward <= reach; zReward += step {
		for zCost := -costReach; zCost <= costReach; zCost += 2 * step {
			// The surprise is shared between the two, since either may be the one that breaks a limit.
			reward, cost := zReward*difference.reward.SD/2, zCost*difference.cost.SD/2
			ifBest := exactly(own.reward.Mean-reward, own.cost.Mean-cost)
			ifOther := exactly(own.reward.Mean+difference.reward.Mean+reward, own.cost.Mean+difference.cost.Mean+cost)
			density := math.Exp(-(zReward*zReward + zCost*zCost) / 2)
			expected += density * max(0, s.value(ifOther)-extraUpkeep-s.value(ifBest))
			total += density
		}
	}
	return expected / total
}

func exactly(reward, cost float64) gain {
	return gain{evolution.Estimate{Mean: reward}, evolution.Estimate{Mean: cost}}
}
