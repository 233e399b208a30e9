// Package evidence estimates what each of an evolution's changes is worth, from all the trials so far.
//
// A candidate is a set of changes, and its reward on a task is taken to be the task's own level plus the effects of those changes.
// So every trial of a candidate is evidence on each change in it. Effects on cost multiply. docs/reference/search.md
// has the model, and the reasons for it.
package evidence

import (
	"sync"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Trial is one graded trial on a training or validation task.
type Trial struct {
	Candidate int
	Split     task.Split
	evolution.Slot
	// Seed is the seed of the trial's run. Trials can share an episode only if they have the same seed, split and slot.
	Seed uint64
	// Episode is the same for two trials that are one episode. It may be empty.
	Episode string
	// Cost is what the trial would have cost with nothing shared, in any unit that is the same for all trials.
	Reward, Cost float64
}

// A Version is a set of changes, which may or may not have been built.
type Version struct {
	Changes []int
	// Mix, unless it is 0, is the mixed candidate that this one is or was written from. Changes do not always add up, so each mix has
	// a small effect of its own.
	Mix int
}

// VersionOf returns the version that a candidate is.
func VersionOf(all []*evolution.Candidate, number int) Version {
	mix := number
	for mix != 0 && all[mix].Origin != evolution.Mixed {
		mix = *all[mix].Parent
	}
	return Version{all[number].Changes, mix}
}

// A Model is what a set of trials says.
type Model struct {
	Reward *Fit
	// Cost is fitted when it is first asked for, since most decisions do not need it.
	Cost func() *CostFit
}

// The priors were chosen on the landscapes of package landscape.
var (
	rewardPrior = prior{common: 0.05, trainingOnly: 0.03, perTask: 0.12, mix: 0.012}
	costPrior   = prior{common: 0.2, trainingOnly: 0.02, perTask: 0.2, mix: 0.05}
)

// New fits a model to the trials, of which there may be none. tasks says how many tasks each split has.
func New(candidates []*evolution.Candidate, trials []Trial, tasks map[task.Split]int) *Model {
	d := newDesign(candidates, trials, tasks)
	return &Model{
		Reward: d.fit(d.rewards(), rewardPrior),
		Cost:   sync.OnceValue(d.fitCost),
	}
}
