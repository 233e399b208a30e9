package strategy

import (
	"math"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Budget is the tightest of the search's limits, counted in trials that share nothing. The final test is not part of it.
type Budget struct {
	Used, Total float64
	// Default is true if the user gave no limit. It then bounds only the trials that are played to settle doubts.
	Default bool
}

// Left returns what has not been used.
func (b Budget) Left() float64 { return b.Total - b.Used }

func (b Budget) wholeTrialsLeft() int { return int(max(min(b.Left(), math.MaxInt32), 0)) }

// affords returns how many of these trials may be played for a first look or a confirmation, without which nothing can lead.
func (b Budget) affords(trials int) int {
	if b.Default {
		return trials
	}
	return min(trials, b.wholeTrialsLeft())
}

// The sizes and shares below were chosen on the landscapes of package landscape.
const (
	// earlyShare is the part of the budget that is spent while proposals still come. A trial that is played later tells of more changes.
	earlyShare = 0.35
	// proposalShare is the part of the budget after which no proposal starts, since there would be too little left to judge it.
	proposalShare = 0.7
	// fewestPerProposal is the fewest trials for each proposal, however many are asked for.
	fewestPerProposal = 12
	// fewestToRead is how many training episodes a parent must have for its proposer.
	fewestToRead = 8
	// roundsInAll is about how many rounds a budget is cut into. More would mean more mixes to build and keep.
	roundsInAll   = 40
	smallestRound = 4
)

// Proposals counts those that have been asked for.
func (s *Search) Proposals() (n int) {
	for _, c := range s.all {
		if c.Origin == evolution.Proposed {
			n++
		}
	}
	return n
}

// Proposes reports whether more proposals are to come.
func (s *Search) Proposes() bool {
	if s.Proposals() >= s.Iterations {
		return false
	}
	if s.Budget.Default {
		return true
	}
	// The seed's own run may take most of a small budget, so the share is of what that left.
	afterSeed := s.Budget.Total - float64(len(s.Tasks[task.Train])*s.Reps)
	leastToJudge := float64(s.lookSize() + 2*s.confirmationSize())
	return s.Budget.Left() >= max((1-proposalShare)*afterSeed, leastToJudge)
}

// perProposal returns how many trials to play between two proposals.
func (s *Search) perProposal() float64 {
	return earlyShare * s.Budget.Total / float64(max(s.Iterations, 1))
}

func (s *Search) isBehindPace() bool {
	proposals := float64(s.Proposals() - s.writing())
	if s.Budget.Used < proposals*s.perProposal() {
		return true
	}
	// The proposer may use up the pace by itself. Small splits need no such floor, since first looks cover them.
	fewest := min(fewestPerProposal, len(s.Tasks[task.Validation]))
	return !s.Budget.Default && float64(len(s.Trials)-s.counts[countKey{0, task.Train}]) < proposals*float64(fewest)
}

// leftToDecide returns how many trials may still go to the changes in doubt. The default allowance grows with the tasks, but it takes a
// certain number of trials to tell changes apart, however few the tasks are.
func (s *Search) leftToDecide() int {
	const fewestPerChange = 32
	b := s.Budget
	if changes := len(s.changes()); b.Default && changes > 1 {
		b.Total = max(b.Total, float64(fewestPerChange*changes))
	}
	return b.wholeTrialsLeft()
}

// lookSize returns how many training trials a new candidate plays.
func (s *Search) lookSize() int {
	size := max(min(s.perProposal()/3, math.MaxInt32), fewestToRead)
	return min(int(size), len(s.Tasks[task.Train])*s.Reps)
}

// confirmationSize returns how many validation trials a candidate needs before it may lead.
func (s *Search) confirmationSize() int { return min(len(s.Tasks[task.Validation]), 8) }

// batch returns how many trials each arm of a round plays. It fills the jobs, as long as that leaves enough rounds.
func (s *Search) batch() int {
	const fewestRounds = 12
	total := min(s.Budget.Total, math.MaxInt32)
	size := max(total/(2*roundsInAll), min(float64(s.Jobs), total/(2*fewestRounds)))
	// A limit on cost may be far above what is needed, so a round never grows past a few passes over the tasks.
	return min(max(int(size), s.confirmationSize()), 4*len(s.Tasks[task.Validation])*s.Reps)
}
