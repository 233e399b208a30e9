package strategy

import (
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// changes returns the changes that can be put into a candidate or taken out. What a merge adds of its own is not one of them.
func (s *Search) changes() (numbers []int) {
	for n, c := range s.all {
		if n != 0 && (c.Origin == evolution.Given || c.Origin == evolution.Proposed) && c.Status.Settled() && s.isSound(n) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (s *Search) version(number int) evidence.Version { return evidence.VersionOf(s.all, number) }

func (s *Search) versionOf(arm evolution.Arm) evidence.Version {
	if len(arm.Toggles) == 0 {
		return s.version(arm.Base)
	}
	return evidence.Version{Changes: evidence.Apart(s.all[arm.Base].Changes, arm.Toggles)}
}

// toggle returns an arm with one change put in or taken out. If a candidate has just those changes, the arm is that candidate.
func (s *Search) toggle(arm evolution.Arm, change int) evolution.Arm {
	arm.Toggles = evidence.Apart(arm.Toggles, []int{change})
	changes := s.versionOf(arm).Changes
	for n, c := range s.all {
		if c.Digest != "" && slices.Equal(c.Changes, changes) {
			return evolution.Arm{Base: n}
		}
	}
	return arm
}

// canBuild reports whether an arm is a sound candidate, or is likely to become one.
func (s *Search) canBuild(arm evolution.Arm) bool {
	if len(arm.Toggles) == 0 {
		return s.isSound(arm.Base)
	}
	for _, change := range arm.Toggles {
		if s.State.Unmixable(arm.Base, change) {
			return false
		}
	}
	return s.Applies(arm)
}

// merge returns a merge for the proposer to write, if some change clearly helps and cannot be put into the best version by its diff.
// Each change gets one try.
func (s *Search) merge(best evolution.Arm) *evolution.Candidate {
	held := s.versionOf(best).Changes
	for _, change := range s.changes() {
		if slices.Contains(held, change) || slices.Contains(s.all[s.leader].Changes, change) || s.wasMerged(change) {
			continue
		}
		with := s.toggle(evolution.Arm{Base: s.leader}, change)
		if s.isWorthMerging(with) && !s.canBuild(with) && !s.canBuild(s.toggle(best, change)) {
			return &evolution.Candidate{Origin: evolution.Merged, Parent: new(s.leader), Merges: change}
		}
	}
	return nil
}

func (s *Search) wasMerged(change int) bool {
	return slices.ContainsFunc(s.all, func(c *evolution.Candidate) bool { return c.Origin == evolution.Merged && c.Merges == change })
}

// isWorthMerging reports whether an arm would beat the leader even if its gain were a standard deviation less. A merge costs a proposal.
func (s *Search) isWorthMerging(with evolution.Arm) bool {
	own, leader := s.versionOf(with), s.version(s.leader)
	own.Mix = leader.Mix
	return s.score(own)-s.spreadOf(s.gain(own, leader)) > s.score(leader)
}
