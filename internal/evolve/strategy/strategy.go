// Package strategy decides what an evolution does next: ask for a proposal, play a round of trials, or stop. It starts nothing itself,
// and its choices depend only on its inputs, so a resumed evolution goes on as it would have. docs/reference/search.md has the reasons.
package strategy

import (
	"math/rand/v2"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Inputs are all that a decision depends on.
type Inputs struct {
	// State is only read. Its seed must have played the training tasks.
	State  *evolution.State
	Trials []evidence.Trial
	// Tasks names the tasks of the training and validation splits.
	Tasks  map[task.Split][]string
	Budget Budget
	// Iterations is how many proposals to ask for, and InFlight how many the proposer may write at once.
	Iterations, InFlight int
	// Jobs is how many trials run at once, and Reps how often the seed played each training task.
	Jobs, Reps int
	Seed       uint64
	// CostLimit is [evolution.Aim.MaxMeanCost] in the unit of the trials' costs.
	CostLimit float64
	// MixesAreDear is true if each new candidate has to learn before it plays. A mix is then built only if it is likely to lead.
	MixesAreDear bool
	// Applies reports whether the diffs of an arm apply cleanly.
	Applies func(evolution.Arm) bool
}

// A Step is what to do next. If all of it is zero, the search is over, or has to wait for a proposal that is under way.
type Step struct {
	Round *evolution.Round
	// Write is a candidate for the proposer to write. It has its parent and its origin, and no number yet.
	Write *evolution.Candidate
}

// A Search is the view of one moment of an evolution.
type Search struct {
	Inputs
	all    []*evolution.Candidate
	model  *evidence.Model
	random *rand.Rand
	played map[playedKey][]int // the candidates that have played each slot
	counts map[countKey]int    // how many trials each candidate has on each split

	upkeeps map[int]float64 // by change, as far as they have been needed
	leader  int
}

type countKey struct {
	candidate int
	split     task.Split
}

// New weighs the evidence.
func New(in Inputs) *Search {
	s := &Search{Inputs: in, all: in.State.Candidates, played: map[playedKey][]int{}, counts: map[countKey]int{}, upkeeps: map[int]float64{}}
	s.random = rand.New(rand.NewPCG(in.Seed, uint64(in.State.Rounds)<<32|uint64(len(s.all))))
	s.model = evidence.New(s.all, in.Trials, map[task.Split]int{
		task.Train: len(in.Tasks[task.Train]), task.Validation: len(in.Tasks[task.Validation]),
	})
	for _, t := range in.Trials {
		key := playedKey{t.Split, t.Slot}
		s.played[key] = append(s.played[key], t.Candidate)
		s.counts[countKey{t.Candidate, t.Split}]++
	}
	s.leader = s.findLeader()
	return s
}

// Next returns what to do next.
func (s *Search) Next() Step {
	if i := slices.IndexFunc(s.all, func(c *evolution.Candidate) bool { return c.Status == evolution.Racing }); i >= 0 {
		if round := s.firstLook(i); round != nil {
			return Step{Round: round}
		}
	}
	if s.Proposes() {
		return s.nextWhileProposing()
	}
	if s.writing() > 0 {
		return Step{}
	}
	return s.nextWhileDeciding()
}

// nextWhileProposing spends on evidence as far as the budget's pace allows, so that the next proposal has a good parent.
func (s *Search) nextWhileProposing() Step {
	best := s.best()
	if s.isClearlyAhead(best) {
		if round := s.confirmation(best); round != nil {
			return Step{Round: round}
		}
	}
	if s.isBehindPace() {
		if round := s.exploration(best, s.batch()); round != nil {
			return Step{Round: round}
		}
	}
	if s.writing() >= s.InFlight {
		return Step{}
	}
	if merge := s.merge(best); merge != nil {
		return s.write(merge)
	}
	return s.write(&evolution.Candidate{Origin: evolution.Proposed, Parent: new(s.drawParent())})
}

// nextWhileDeciding spends the rest of the budget on the changes that are in doubt. It keeps enough to confirm the last choice.
func (s *Search) nextWhileDeciding() Step {
	best := s.best()
	if merge := s.merge(best); merge != nil && s.Budget.Left() > float64(4*s.batch()) {
		return s.write(merge)
	}
	size := min(s.batch(), (s.leftToDecide()-2*s.confirmationSize())/2)
	if size >= min(s.confirmationSize(), smallestRound) {
		if round := s.exploration(best, size); round != nil {
			return Step{Round: round}
		}
	}
	if round := s.confirmation(best); round != nil {
		return Step{Round: round}
	}
	return Step{Round: s.lastChance(best)}
}

// write asks for a candidate. First its parent plays some training tasks if it has not, so that the proposer has its episodes to read.
func (s *Search) write(c *evolution.Candidate) Step {
	if s.counts[countKey{*c.Parent, task.Train}] < min(s.lookSize(), len(s.Tasks[task.Train]), fewestToRead) {
		if round := s.firstLook(*c.Parent); round != nil {
			return Step{Round: round}
		}
	}
	return Step{Write: c}
}

// drawParent returns the leader four times in five, and otherwise any candidate of the archive.
func (s *Search) drawParent() int {
	if s.random.IntN(5) > 0 {
		return s.leader
	}
	archive := s.archive()
	return archive[s.random.IntN(len(archive))]
}

// writing counts the candidates that the proposer is writing.
func (s *Search) writing() (n int) {
	for _, c := range s.all {
		if c.Status == evolution.Proposing {
			n++
		}
	}
	return n
}
