package strategy

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// playTiny runs a search with no noise and the default allowance, on 4 training and 3 validation tasks. The first proposal solves the
// tasks of kind 0, and the second those of kind 1. The third undoes both, and the fourth does nothing. It returns the proposals kept.
func playTiny(seed uint64) []int {
	state := &evolution.State{Candidates: []*evolution.Candidate{{Status: evolution.Seed, Origin: evolution.Given, Digest: "built"}}}
	in := Inputs{
		State: state, Tasks: map[task.Split][]string{task.Train: {"0a", "1a", "2a", "0b"}, task.Validation: {"0c", "1c", "2c"}},
		Budget: Budget{Total: 44, Default: true}, Iterations: 4, InFlight: 1, Jobs: 2, Reps: 1, Seed: seed,
		Applies: func(evolution.Arm) bool { return true },
	}
	proposal := map[int]int{}
	proposalsIn := func(candidate int) (held []int) {
		for _, change := range state.Candidates[candidate].Changes {
			held = append(held, proposal[change])
		}
		return held
	}
	play := func(candidate int, split task.Split, slot evolution.Slot) {
		t := evidence.Trial{Candidate: candidate, Split: split, Slot: slot, Cost: 1}
		held := proposalsIn(candidate)
		if kind := int(slot.Task[0] - '0'); kind < 2 && slices.Contains(held, kind) && !slices.Contains(held, 2) {
			t.Reward = 1
		}
		if !slices.Contains(in.Trials, t) {
			in.Trials = append(in.Trials, t)
		}
	}
	add := func(c *evolution.Candidate) int {
		c.Number, c.Digest = len(state.Candidates), "built"
		state.Candidates = append(state.Candidates, c)
		return c.Number
	}
	for _, name := range in.Tasks[task.Train] {
		play(0, task.Train, evolution.Slot{Task: name, Rep: 1})
	}
	for {
		in.Budget.Used = float64(len(in.Trials))
		search := New(in)
		state.Incumbent = search.Leader()
		step := search.Next()
		if c := step.Write; c != nil {
			n := add(c)
			c.Status, c.Changes, proposal[n] = evolution.Racing, state.ChangesOf(c), len(proposal)
			continue
		}
		if step.Round == nil {
			return proposalsIn(state.Incumbent)
		}
		for _, arm := range step.Round.Arms {
			n := arm.Base
			if len(arm.Toggles) > 0 {
				n = add(&evolution.Candidate{Origin: evolution.Mixed, Parent: &arm.Base, Changes: search.versionOf(arm).Changes})
			}
			for _, slot := range step.Round.Slots {
				play(n, step.Round.Split, slot)
			}
			state.Candidates[n].Status = evolution.NotPromoted
		}
		state.Rounds++
	}
}

func TestAFewTasksAreEnoughForGainsWithNoNoise(t *testing.T) {
	var wrong []string
	for seed := range uint64(100) {
		if kept := playTiny(seed); !slices.Contains(kept, 0) || !slices.Contains(kept, 1) || slices.Contains(kept, 2) {
			wrong = append(wrong, fmt.Sprint(kept))
		}
	}
	if len(wrong) > 0 {
		t.Errorf("%d searches of 100 did not keep just the two gains: %v", len(wrong), wrong)
	}
}
