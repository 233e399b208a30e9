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

func (t table) race(seed uint64) *Race { return New(len(t), len(t[0]), len(t[0][0]), seed) }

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

// measure races 200 seeds. It returns how often the full table's best won, the mean share of trials used,
// and the mean by which the winner fell short of the best.
func measure(tableOf func(seed uint64) table) (right, used, loss float64) {
	const seeds = 200
	for seed := range uint64(seeds) {
		t := tableOf(seed)
		r, means := t.race(seed), t.means()
		used += float64(r.Play(t.reward)) / float64(len(t)*r.slots)
		short := slices.Max(means) - means[r.Winner()]
		loss += short
		if short == 0 {
			right++
		}
	}
	return right / seeds, used / seeds, loss / seeds
}

// With -v, this prints the figures of docs/reference/statistics.md.
func TestShapes(t *testing.T) {
	for _, c := range []struct {
		name string
		shape
		right, used float64
	}{
		{"2 x 20", shape{2, 20, 5, 0.5, 0, false}, 0.95, 0.85},
		{"2 x 500", shape{2, 500, 5, 0.5, 0, false}, 0.95, 0.1},
		{"8 x 80", shape{8, 80, 5, 0.5, 2, false}, 0.95, 0.25},
		{"30 x 20", shape{30, 20, 5, 0.5, 2, false}, 0.95, 0.4},
		{"30 x 500", shape{30, 500, 5, 0.5, 2, false}, 0.95, 0.05},
		{"continuous", shape{8, 80, 5, 0.5, 2, true}, 0.95, 0.15},
		{"runners-up tied", shape{8, 80, 5, 0.5, 0, false}, 0.9, 0.5},
		{"all tied", shape{8, 80, 5, 0, 0, false}, 0.8, 0.7},
	} {
		right, used, loss := measure(c.table)
		t.Logf("%-16s best named %5.1f%%, trials used %4.1f%%, mean loss %.4f", c.name, 100*right, 100*used, loss)
		if right < c.right || used > c.used {
			t.Errorf("%s: want at least %v right with at most %v of the trials", c.name, c.right, c.used)
		}
	}
}
