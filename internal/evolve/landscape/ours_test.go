package landscape_test

import (
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/landscape"
	"github.com/cavesson-dev/cavesson/internal/evolve/strategy"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A simulation plays the real strategy on a landscape. It stands in for the proposer, the builds and the runs. A merge always succeeds.
type simulation struct {
	*landscape.Player
	strategy.Inputs
	proposal map[int]int // the landscape's change for each proposed candidate
	played   map[evidence.Trial]bool
	merges   int
}

func newSimulation(p *landscape.Player, budget float64) *simulation {
	s := &simulation{Player: p, proposal: map[int]int{}, played: map[evidence.Trial]bool{}}
	s.Inputs = strategy.Inputs{
		State: &evolution.State{Candidates: []*evolution.Candidate{{Status: evolution.Seed, Origin: evolution.Given, Digest: "built"}}},
		Tasks: map[task.Split][]string{}, Budget: strategy.Budget{Total: budget},
		Iterations: len(p.Changes), InFlight: 1, Jobs: 4, Reps: 1, Seed: p.Seed, Applies: s.applies,
	}
	for _, split := range []task.Split{task.Train, task.Validation} {
		for _, t := range p.In(split) {
			s.Tasks[split] = append(s.Tasks[split], strconv.Itoa(t))
		}
	}
	return s
}

// ours returns the changes in the winner of our search.
func ours(p *landscape.Player, budget float64) (winner []int) { return newSimulation(p, budget).run() }

func (s *simulation) run() (winner []int) {
	for _, name := range s.Tasks[task.Train] {
		s.play(0, task.Train, evolution.Slot{Task: name, Rep: 1})
	}
	for {
		s.Budget.Used = s.Spent
		search := strategy.New(s.Inputs)
		s.State.Incumbent = search.Leader()
		switch step := search.Next(); {
		case step.Write != nil:
			s.write(step.Write)
		case step.Round != nil:
			s.playRound(step.Round)
		default:
			return s.changesOf(s.State.Candidates[s.State.Incumbent].Changes)
		}
	}
}

func (s *simulation) add(c *evolution.Candidate) int {
	c.Number, c.Digest = len(s.State.Candidates), "built"
	s.State.Candidates = append(s.State.Candidates, c)
	return c.Number
}

func (s *simulation) write(c *evolution.Candidate) {
	n := s.add(c)
	c.Status, c.Changes = evolution.Racing, s.State.ChangesOf(c)
	if c.Origin == evolution.Merged {
		s.merges++
	} else {
		s.proposal[n] = len(s.proposal)
	}
}

func (s *simulation) playRound(round *evolution.Round) {
	for _, arm := range round.Arms {
		n := arm.Base
		if len(arm.Toggles) > 0 {
			changes := evidence.Apart(s.State.Candidates[n].Changes, arm.Toggles)
			n = s.add(&evolution.Candidate{Origin: evolution.Mixed, Parent: &arm.Base, Changes: changes})
		}
		for _, slot := range round.Slots {
			s.play(n, round.Split, slot)
		}
		if n != 0 {
			s.State.Candidates[n].Status = evolution.NotPromoted
		}
	}
	s.State.Rounds++
}

func (s *simulation) play(candidate int, split task.Split, slot evolution.Slot) {
	key := evidence.Trial{Candidate: candidate, Slot: slot}
	if s.Spent >= s.Budget.Total || s.played[key] {
		return
	}
	s.played[key] = true
	index, _ := strconv.Atoi(slot.Task)
	played := s.Play(s.changesOf(s.State.Candidates[candidate].Changes), index, uint64(slot.Rep))
	s.Trials = append(s.Trials, evidence.Trial{
		Candidate: candidate, Split: split, Slot: slot, Episode: strconv.FormatUint(played.Episode, 16), Reward: played.Reward, Cost: played.Cost,
	})
}

// changesOf turns the numbers of candidates into those of the landscape's changes.
func (s *simulation) changesOf(numbers []int) (changes []int) {
	for _, n := range numbers {
		if change, proposed := s.proposal[n]; proposed {
			changes = append(changes, change)
		}
	}
	return changes
}

// applies reports whether each change that an arm toggles finds its lines as they were when it was written.
func (s *simulation) applies(arm evolution.Arm) bool {
	held := s.State.Candidates[arm.Base].Changes
	for _, n := range s.State.ToggleOrder(arm) {
		inRegion := func(numbers []int) []int {
			return slices.DeleteFunc(s.changesOf(numbers), func(other int) bool { return !s.Conflict(s.proposal[n], other) })
		}
		if !slices.Equal(inRegion(held), inRegion(s.State.Candidates[n].Changes)) {
			return false
		}
		held = evidence.Apart(held, []int{n})
	}
	return true
}
