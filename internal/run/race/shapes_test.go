package race

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A table holds rewards by candidate, task and repetition.
type table [][][]float64

func (t table) reward(c Cell) (float64, bool) {
	v := t[c.Candidate][c.Task][c.Rep-1]
	return v, !math.IsNaN(v)
}

func (t table) means() (means []float64) {
	for _, tasks := range t {
		sum := 0.0
		for _, v := range slices.Concat(tasks...) {
			sum += v
		}
		means = append(means, sum/float64(len(tasks)*len(tasks[0])))
	}
	return means
}

// A shape makes tables whose tasks differ in difficulty, and whose candidates each have tasks that suit them.
// One candidate leads by gap, in log odds, and the others' skills are spread evenly over the range below.
type shape struct {
	candidates, tasks, reps int
	gap, spread             float64
	continuous              bool
}

func (s shape) table(seed uint64) table {
	rng := rand.New(rand.NewPCG(seed, 1))
	t, ease := make(table, s.candidates), make([]float64, s.tasks)
	for i := range ease {
		ease[i] = 2 * rng.NormFloat64()
	}
	for rank, c := range rng.Perm(s.candidates) {
		skill := s.gap
		if rank > 0 {
			skill = -s.spread * float64(rank-1) / float64(s.candidates)
		}
		for _, e := range ease {
			odds, reps := skill+e+rng.NormFloat64()/2, make([]float64, s.reps)
			for i := range reps {
				if s.continuous {
					reps[i] = 1000 + 50*(odds+1.5*rng.NormFloat64())
				} else if rng.Float64() < 1/(1+math.Exp(-odds)) {
					reps[i] = 1
				}
			}
			t[c] = append(t[c], reps)
		}
	}
	return t
}

// A family is a kind of rewards in a mixed field.
type family int

const (
	passOrFail family = iota
	graded            // the share of five tests that pass
	shared            // pass or fail, where the candidates are one episode unless one acts
)

// table draws a field's size, its tasks' difficulty, how much tasks suit some candidates, and how far the candidates lie apart.
func (f family) table(seed uint64) table {
	rng := rand.New(rand.NewPCG(seed, 7))
	pick := func(from ...float64) float64 { return from[rng.IntN(len(from))] }
	chance := func(odds float64) float64 { return 1 / (1 + math.Exp(-odds)) }
	passes := func(chance float64) float64 { return math.Ceil(chance - rng.Float64()) }

	t, tasks, reps := make(table, int(pick(2, 3, 5, 8))), int(pick(30, 60, 100, 200)), int(pick(3, 5, 8))
	variety, suiting, bias := pick(1, 2, 4), pick(0.1, 0.3, 0.6), pick(-0.5, 0, 0.5)
	spread := pick(0.1, 0.2, 0.4) * math.Sqrt(3+variety*variety*(1+suiting*suiting)) // about 4, 8 or 15 points
	acts, tests := 1.0, 1
	switch f {
	case graded:
		tests = 5
	case shared:
		acts, spread = pick(0.04, 0.2, 0.5), 2*spread
	}
	skills := make([]float64, len(t))
	for c := range skills {
		skills[c] = spread * rng.NormFloat64()
	}
	for range tasks {
		ease, common := variety*(rng.NormFloat64()+bias), make([]float64, reps)
		for rep := range common {
			common[rep] = passes(chance(ease))
		}
		for c, skill := range skills {
			own, rewards := chance(skill+ease+suiting*variety*rng.NormFloat64()), slices.Clone(common)
			for rep := range rewards {
				if rng.Float64() < acts {
					rewards[rep] = 0
					for range tests {
						rewards[rep] += passes(own) / float64(tests)
					}
				}
			}
			t[c] = append(t[c], rewards)
		}
	}
	return t
}

// measure races a table for each seed. It returns how often the winner was within a point of the full table's best, and the mean share
// of trials used.
func measure(rule Rule, seeds int, tableOf func(seed uint64) table) (right, used float64) {
	for seed := range uint64(seeds) {
		t := tableOf(seed)
		r, means := New(rule, len(t), len(t[0]), len(t[0][0]), seed), t.means()
		used += float64(r.Play(t.reward)) / float64(len(t)*r.slots)
		if slices.Max(means)-means[r.Winner()] <= (0.01+1e-9)*(r.all.high-r.all.low) {
			right++
		}
	}
	return right / float64(seeds), used / float64(seeds)
}

// With -v, this test and the next print the figures of docs/reference/statistics.md.
func TestShapes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		shape
		right, used float64
	}{
		{"2 x 20", shape{2, 20, 5, 0.5, 0, false}, 0.95, 0.65},
		{"2 x 500", shape{2, 500, 5, 0.5, 0, false}, 0.95, 0.1},
		{"8 x 80", shape{8, 80, 5, 0.5, 2, false}, 0.95, 0.2},
		{"30 x 20", shape{30, 20, 5, 0.5, 2, false}, 0.95, 0.4},
		{"30 x 500", shape{30, 500, 5, 0.5, 2, false}, 0.95, 0.05},
		{"continuous", shape{8, 80, 5, 0.5, 2, true}, 0.95, 0.15},
		{"close", shape{5, 80, 5, 0.1, 0.4, false}, 0.8, 0.5},
		{"runners-up tied", shape{8, 80, 5, 0.5, 0, false}, 0.85, 0.35},
		{"all tied", shape{8, 80, 5, 0, 0, false}, 0.75, 0.5},
	} {
		right, used := measure(Latest, 200, c.table)
		t.Logf("%-16s within a point %5.1f%%, trials used %4.1f%%", c.name, 100*right, 100*used)
		if right < c.right || used > c.used {
			t.Errorf("%s: want at least %v right with at most %v of the trials", c.name, c.right, c.used)
		}
	}
}

func TestMixedFields(t *testing.T) {
	t.Parallel()
	for f, name := range []string{passOrFail: "pass or fail", graded: "graded", shared: "shared"} {
		right, used := measure(Latest, 1000, family(f).table)
		rightBefore, usedBefore := measure(TwoErrors, 1000, family(f).table)
		t.Logf("%-12s within a point %5.1f%%, trials used %4.1f%%; by the first rule %5.1f%% and %4.1f%%",
			name, 100*right, 100*used, 100*rightBefore, 100*usedBefore)
		if right < 0.94 || used > 0.8*usedBefore {
			t.Errorf("%s: want about 95%% right, for much less than the first rule spends", name)
		}
	}
}
