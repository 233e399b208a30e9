package evidence

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

var twenty = map[task.Split]int{task.Train: 20, task.Validation: 20}

// proposals returns the seed and n changes to it.
func proposals(n int) []*evolution.Candidate {
	all := []*evolution.Candidate{{Digest: "built"}}
	for i := 1; i <= n; i++ {
		all = append(all, &evolution.Candidate{Number: i, Parent: new(0), Origin: evolution.Proposed, Changes: []int{i}, Digest: "built"})
	}
	return all
}

// play returns a candidate's trials on twenty tasks, whose pass rates lie between 0.2 and 0.6 before the gain.
func play(random *rand.Rand, candidate int, split task.Split, firstRep, reps int, gain float64) (trials []Trial) {
	for i := range 20 * reps {
		t := Trial{Candidate: candidate, Split: split, Slot: evolution.Slot{Task: fmt.Sprint(i % 20), Rep: firstRep + i/20}, Cost: 1}
		if random.Float64() < 0.2+0.02*float64(i%20)+gain {
			t.Reward = 1
		}
		trials = append(trials, t)
	}
	return trials
}

func worth(m *Model, change int) evolution.Estimate {
	return m.Reward.Gain(Version{Changes: []int{change}}, Version{})
}

func TestTheUncertaintyIsHonest(t *testing.T) {
	const worlds, changes = 60, 5
	covered := 0
	for seed := range uint64(worlds) {
		random := rand.New(rand.NewPCG(seed, 0))
		truth := []float64{0}
		for range changes {
			truth = append(truth, 0.06*random.NormFloat64())
		}
		var trials []Trial
		for n, gain := range truth {
			trials = append(trials, play(random, n, task.Validation, 1, 5, gain)...)
			trials = append(trials, play(random, n, task.Train, 1, 2, gain)...)
		}
		m := New(proposals(changes), trials, twenty)
		for n := 1; n <= changes; n++ {
			if e := worth(m, n); math.Abs(e.Mean-truth[n]) < 1.645*e.SD {
				covered++
			}
		}
	}
	if share := float64(covered) / (worlds * changes); share < 0.84 || share > 0.97 {
		t.Errorf("the 90%% intervals hold the truth in %.0f%% of cases", 100*share)
	}
}

func TestMixesTellMoreThanChangesAlone(t *testing.T) {
	const changes = 8
	random := rand.New(rand.NewPCG(1, 0))
	var alone, mixed []Trial
	for n := range changes + 1 {
		alone = append(alone, play(random, n, task.Validation, 1, 4, 0)...)
	}
	all := proposals(changes)
	for range 4 * (changes + 1) {
		mix := &evolution.Candidate{Number: len(all), Parent: new(0), Origin: evolution.Mixed, Digest: "built"}
		for n := 1; n <= changes; n++ {
			if random.IntN(2) == 0 {
				mix.Changes = append(mix.Changes, n)
			}
		}
		all, mixed = append(all, mix), append(mixed, play(random, mix.Number, task.Validation, mix.Number, 1, 0)...)
	}
	if a, b := worth(New(proposals(changes), alone, twenty), 1), worth(New(all, mixed, twenty), 1); b.SD > 0.8*a.SD {
		t.Errorf("with as many trials, alone gives %+v and mixed gives %+v", a, b)
	}
}

func TestAChangeThatSharesItsEpisodesIsKnownToDoNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	seed := play(random, 0, task.Validation, 1, 2, 0)
	trials := play(random, 2, task.Validation, 1, 2, 0) // The control has luck of its own.
	for i, one := range seed {
		one.Episode = fmt.Sprint(i)
		same := one
		same.Candidate = 1
		trials = append(trials, one, same)
	}
	m := New(proposals(2), trials, twenty)
	if idle, control := worth(m, 1), worth(m, 2); math.Abs(idle.Mean) > 0.005 || idle.SD > control.SD/2.5 {
		t.Errorf("got %+v, and %+v for the control", idle, control)
	}
}

func TestValidationOverrulesTraining(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var trials []Trial
	for n, gains := range [][2]float64{{0, 0}, {0.3, 0}, {0.3, 0.3}} {
		trials = append(trials, play(random, n, task.Train, 1, 30, gains[0])...)
		trials = append(trials, play(random, n, task.Validation, 1, 30, gains[1])...)
	}
	m := New(proposals(2), trials, twenty)
	if fitted, general := worth(m, 1), worth(m, 2); fitted.Mean > 0.06 || general.Mean < 0.24 {
		t.Errorf("a change that fits the training tasks is worth %+v, and a general one %+v", fitted, general)
	}
}

func TestTheUnitsOfRewardAndCostDoNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	plain := append(play(random, 0, task.Validation, 1, 3, 0), play(random, 1, task.Validation, 1, 3, 0.2)...)
	want := worth(New(proposals(1), plain, twenty), 1)
	for _, unit := range []float64{1e-9, 100, 1e308} {
		var scaled []Trial
		for _, one := range plain {
			one.Reward, one.Cost = (2*one.Reward-1)*unit, min(unit, 1e12)*float64(1+one.Candidate)
			scaled = append(scaled, one)
		}
		m := New(proposals(1), scaled, twenty)
		if got := worth(m, 1); !(math.Abs(got.Mean-want.Mean) < 0.02) {
			t.Errorf("in units of %g, the reward is %+v, want %+v", unit, got, want)
		}
		if got := math.Expm1(m.Cost().Gain(Version{Changes: []int{1}}, Version{}).Mean); !(math.Abs(got-1) < 0.02) {
			t.Errorf("in units of %g, twice the cost adds %v", unit, got)
		}
	}
}

func TestCostsMultiplyAndDearEpisodesCountInFull(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	all := append(proposals(3), &evolution.Candidate{Number: 4, Parent: new(1), Origin: evolution.Mixed, Changes: []int{1, 2}, Digest: "built"})
	var trials []Trial
	for n, factor := range []float64{1, 0.08, 1.6, 1, 0.08 * 1.6} {
		for i, one := range play(random, n, task.Validation, 1, 10, 0) {
			one.Cost = 5 * factor
			if n == 3 && one.Rep == 1+i%10 { // One episode in ten runs away, which nearly doubles the mean.
				one.Cost *= 10
			}
			trials = append(trials, one)
		}
	}
	cost := New(all, trials, twenty).Cost()
	for n, want := range map[int]float64{1: 0.08, 3: 1.9, 4: 0.128} {
		if got := math.Exp(cost.Gain(VersionOf(all, n), Version{}).Mean); math.Abs(got/want-1) > 0.1 {
			t.Errorf("c%d costs %.3f times the seed, want %v", n, got, want)
		}
	}
	if math.Abs(cost.Seed-5) > 0.3 {
		t.Errorf("the seed costs %v", cost.Seed)
	}
}
