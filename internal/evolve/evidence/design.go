package evidence

import (
	"gonum.org/v1/gonum/mat"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A design is the part of a model that reward and cost have in common: who played what, and which effects there are to estimate.
type design struct {
	candidates []*evolution.Candidate
	trials     []Trial
	taskCounts map[task.Split]int
	tasks      []*playedTask // in the order in which the trials name them, so that sums round the same way each time

	// term gives, for each candidate that could be built, the index of its own effect. A change has two: at that index its effect on
	// the validation tasks, and at the next its effect on the training tasks.
	term  map[int]int
	terms int
}

type taskKey struct {
	split task.Split
	name  string
}

type playedTask struct {
	taskKey
	slots []*slot
}

// A slot holds the trials that could have shared an episode.
type slot struct {
	trials []int // indices of design.trials
	// weights is the inverse of the correlation of the trials' noise.
	weights *mat.SymDense
}

func newDesign(candidates []*evolution.Candidate, trials []Trial, taskCounts map[task.Split]int) *design {
	d := &design{candidates: candidates, trials: trials, taskCounts: taskCounts, term: map[int]int{}}
	for _, c := range candidates[1:] {
		if c.Digest == "" {
			continue
		}
		d.term[c.Number] = d.terms
		d.terms++
		if c.Origin != evolution.Mixed {
			d.terms++
		}
	}
	d.groupTrials()
	actRates := d.actRates()
	for _, t := range d.tasks {
		for _, s := range t.slots {
			s.weights = d.noiseWeights(s, actRates)
		}
	}
	return d
}

func (d *design) groupTrials() {
	type slotKey struct {
		taskKey
		rep  int
		seed uint64
	}
	tasks, slots := map[taskKey]*playedTask{}, map[slotKey]*slot{}
	for i, t := range d.trials {
		key := slotKey{taskKey{t.Split, t.Task}, t.Rep, t.Seed}
		if tasks[key.taskKey] == nil {
			tasks[key.taskKey] = &playedTask{taskKey: key.taskKey}
			d.tasks = append(d.tasks, tasks[key.taskKey])
		}
		if slots[key] == nil {
			slots[key] = new(slot)
			tasks[key.taskKey].slots = append(tasks[key.taskKey].slots, slots[key])
		}
		slots[key].trials = append(slots[key].trials, i)
	}
}

// actRates returns, by each change's number, how often it makes an episode differ from its parent's. One episode that differs is added
// to those seen, so that a few equal ones do not look like certainty.
func (d *design) actRates() []float64 {
	equal, seen := make([]float64, len(d.candidates)), make([]float64, len(d.candidates))
	for _, t := range d.tasks {
		for _, s := range t.slots {
			episodes := map[int]string{}
			for _, i := range s.trials {
				episodes[d.trials[i].Candidate] = d.trials[i].Episode
			}
			for n, own := range episodes {
				if n == 0 {
					continue
				}
				parents, played := episodes[*d.candidates[n].Parent]
				if played {
					seen[n]++
				}
				if own != "" && own == parents {
					equal[n]++
				}
			}
		}
	}
	rates := make([]float64, len(d.candidates))
	for n := range rates {
		rates[n] = 1 - equal[n]/(seen[n]+1)
	}
	return rates
}

// noiseWeights returns [slot.weights]. Two trials have the same luck if no change that sets them apart acts. The chance of that is used,
// and not whether it happened here, because a change may act just when an episode is going badly.
func (d *design) noiseWeights(s *slot, actRates []float64) *mat.SymDense {
	const ownNoise = 0.02 // This keeps the matrix far from singular, even for two candidates with the same changes.
	correlation, isIndependent := mat.NewSymDense(len(s.trials), nil), true
	for a, i := range s.trials {
		correlation.SetSym(a, a, 1)
		for b, j := range s.trials[:a] {
			same := 1 - ownNoise
			for _, change := range Apart(d.candidates[d.trials[i].Candidate].Changes, d.candidates[d.trials[j].Candidate].Changes) {
				same *= 1 - actRates[change]
			}
			correlation.SetSym(a, b, same)
			isIndependent = isIndependent && same == 0
		}
	}
	if isIndependent {
		return correlation // It is its own inverse, which saves much of a fit's time.
	}
	return invert(correlation)
}

// Apart returns the changes that are in one of two ordered lists and not in the other, in order.
func Apart(a, b []int) []int {
	apart := make([]int, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			apart, a = append(apart, a[0]), a[1:]
		case b[0] < a[0]:
			apart, b = append(apart, b[0]), b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return append(append(apart, a...), b...)
}

// termsOf returns the indices of the effects that add up to a version's on a split.
func (d *design) termsOf(v Version, split task.Split) (terms []int) {
	for _, change := range v.Changes {
		if split == task.Train {
			terms = append(terms, d.term[change]+1)
		} else {
			terms = append(terms, d.term[change])
		}
	}
	if v.Mix != 0 {
		terms = append(terms, d.term[v.Mix])
	}
	return terms
}

// invert returns the inverse of a matrix that is positive definite by construction.
func invert(m *mat.SymDense) *mat.SymDense {
	inverse := new(mat.SymDense)
	_ = factorize(m).InverseTo(inverse) // The only error is a warning that the result is imprecise.
	return inverse
}

func factorize(m *mat.SymDense) *mat.Cholesky {
	factors := new(mat.Cholesky)
	if !factors.Factorize(m) {
		panic("evidence: a covariance is not positive definite")
	}
	return factors
}
