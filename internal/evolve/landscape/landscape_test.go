package landscape

import (
	"math"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/task"
)

func TestTrialsAverageToTheTruth(t *testing.T) {
	for _, kind := range Kinds {
		l := New(kind, Synthetic(80), 1)
		tasks, changes := l.In(task.Validation, task.Test), append(l.Best(), 0, 1, 2, 3)
		const slots = 300
		var reward, cost float64
		for _, i := range tasks {
			for slot := range uint64(slots) {
				trial := l.Episode(changes, i, slot)
				reward += trial.Reward / float64(slots*len(tasks))
				cost += trial.Cost / float64(slots*len(tasks))
			}
		}
		if wantReward, wantCost := l.Truth(changes); math.Abs(reward-wantReward) > 0.015 || math.Abs(cost/wantCost-1) > 0.02 {
			t.Errorf("%s: reward %.3f and cost %.3f, but the truth is %.3f and %.3f", kind.Name, reward, cost, wantReward, wantCost)
		}
	}
}

func TestEachChangeDoesWhatItsRoleSays(t *testing.T) {
	for _, kind := range append(Kinds, Equal) {
		for seed := range uint64(10) {
			l := New(kind, Synthetic(80), seed)
			points := func(tasks []int, changes ...int) float64 {
				with, _ := l.TruthOn(tasks, changes)
				without, _ := l.TruthOn(tasks, nil)
				return math.Round(1000*(with-without)) / 10
			}
			all := l.In(task.Train, task.Validation, task.Test)
			for i, c := range l.Changes {
				alone, paired := points(all, i), points(all, i, c.Partner)
				right := map[Role]bool{
					Gain:    alone >= 2 && alone <= 10,
					Harm:    alone <= -2 && alone >= -10,
					Placebo: alone == 0,
					Half:    alone == 0 && paired >= 2 && paired <= 10,
					Overfit: points(l.In(task.Train), i) >= 4 && l.Gain([]int{i}) <= 0,
				}
				if !right[c.Role] {
					t.Errorf("%s %d: change %d is a %s, but adds %g points", kind.Name, seed, i, c.Role, alone)
				}
				if l.Share(append(l.Best(), i)) > 1 {
					t.Errorf("%s %d: change %d improves on the best set", kind.Name, seed, i)
				}
			}
		}
	}
}

func TestACandidatePaysOnlyFromWhereItActs(t *testing.T) {
	p := New(Kinds[1], Synthetic(80), 1).NewPlayer()
	seldom := slices.IndexFunc(p.Changes, func(c Change) bool { return c.Acts < 1 })
	shared := 0
	for i := range p.Tasks {
		seed, changed := p.Play(nil, i, 0), p.Play([]int{seldom}, i, 0)
		if len(changed.Acted) == 0 {
			shared++
			if changed.Paid != 0 || changed.Episode != seed.Episode || changed.Reward != seed.Reward {
				t.Errorf("a change that never acted got %+v, and the seed %+v", changed, seed)
			}
		} else if changed.Paid != 1-p.Changes[seldom].From || changed.Episode == seed.Episode {
			t.Errorf("a change that acted got %+v", changed)
		}
		if again, fresh := p.Play([]int{seldom}, i, 0), p.Play([]int{seldom}, i, 1); again.Paid != 0 || fresh.Paid != 1 {
			t.Errorf("the same slot paid %g, and a new one %g", again.Paid, fresh.Paid)
		}
	}
	if shared == 0 || shared == len(p.Tasks) {
		t.Errorf("%d of %d episodes were shared", shared, len(p.Tasks))
	}
}
