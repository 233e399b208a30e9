package evolve

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evidence"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestNeitherADoubtNorAnErrorDodgesAZero(t *testing.T) {
	t.Parallel()
	for want, r := range map[float64]trial.Result{
		1:   {Reward: new(1.0), Discarded: new(0)},
		0.5: {Reward: new(1.0), Discarded: new(1)},
		0:   {Reward: new(1.0), Discarded: new(0), Doubts: []string{"any"}},
	} {
		if got := logged(&r).Reward; got != want {
			t.Errorf("%+v counts as %v, want %v", r, got, want)
		}
	}
}

func TestEachTaskAndEachTrialCountsOnce(t *testing.T) {
	t.Parallel()
	played := func(name string, rep int, reward float64) loggedTrial {
		return loggedTrial{Trial: evidence.Trial{Split: task.Train, Slot: evolution.Slot{Task: name, Rep: rep}, Reward: reward}}
	}
	var log trialLog
	log.set("c0-train", []loggedTrial{played("a", 1, 1), played("a", 2, 1), played("a", 3, 1), played("b", 1, 0)})
	log.set("c1-train", []loggedTrial{played("b", 1, 0)}) // In format 1, the seed played again in each race.
	if got := log.trainingOf(0, 3); got.Mean != 0.5 || got.Trials != 4 || got.Whole {
		t.Errorf("got %+v", got)
	}
}
