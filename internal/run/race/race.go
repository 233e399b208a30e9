// Package race decides which trials are worth running, when all that matters is which candidate is best.
// docs/reference/statistics.md states the rule and its measured figures.
package race

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// A round has at least minRound slots, which keeps several jobs busy with two candidates left.
	minRound = 8
	// Later rounds add 1/growth to the slots played. Judging each from the start thus stays linear in all.
	growth = 8
)

// A Cell is one trial. Candidate and Task are indices, and Rep counts from 1.
type Cell struct{ Candidate, Task, Rep int }

// A Race hands out rounds of trials. Its course depends only on the seed and the rewards, and more repetitions
// only make it longer. It is not safe for concurrent use.
//
// A slot is one repetition of one task, which every candidate still in plays.
type Race struct {
	order []int // the tasks, shuffled
	place []int // the inverse of order
	slots int   // in the whole plan

	judged, dealt int         // the round under way is the slots in between
	in            []int       // the candidates not dropped
	rewards       [][]float64 // by candidate and slot; NaN where there is none
	low, high     float64     // the extremes of all rewards
}

// New starts a race.
func New(candidates, tasks, reps int, seed uint64) *Race {
	r := &Race{
		order: rand.New(rand.NewPCG(seed, 0)).Perm(tasks), place: make([]int, tasks), slots: tasks * reps,
		rewards: make([][]float64, candidates), low: math.Inf(1), high: math.Inf(-1),
	}
	for i, task := range r.order {
		r.place[task] = i
	}
	for c := range candidates {
		r.in = append(r.in, c)
	}
	return r
}

// Next closes the round under way and returns the next, or nothing once the race is over: when the plan is used up,
// or all but one have been dropped. A lone entrant has nobody to beat, and plays the whole plan.
func (r *Race) Next() []Cell {
	if r.judged < r.dealt && r.dealt < r.slots {
		r.judge()
	}
	r.judged = r.dealt
	if len(r.in) == 1 && len(r.rewards) > 1 {
		return nil
	}
	r.dealt = min(r.slots, r.dealt+max(minRound, r.dealt/growth))
	var round []Cell
	for slot := r.judged; slot < r.dealt; slot++ {
		for i := range r.in {
			c := r.in[(i+slot)%len(r.in)] // they take turns to go first
			round = append(round, Cell{c, r.order[slot%len(r.order)], slot/len(r.order) + 1})
			r.rewards[c] = append(r.rewards[c], math.NaN())
		}
	}
	return round
}

// Record gives the finite reward of a cell of the round under way. A cell in error is left unrecorded.
func (r *Race) Record(c Cell, reward float64) {
	r.rewards[c.Candidate][(c.Rep-1)*len(r.order)+r.place[c.Task]] = reward
	r.low, r.high = min(r.low, reward), max(r.high, reward)
}

// Dropped says whether a candidate is out, and how many trials it had been dealt by then.
func (r *Race) Dropped(candidate int) (afterTrials int, ok bool) {
	if _, in := slices.BinarySearch(r.in, candidate); in {
		return 0, false
	}
	return len(r.rewards[candidate]), true
}

// Play runs a whole race over known results, and returns the number of trials that it asked for.
func (r *Race) Play(reward func(Cell) (float64, bool)) (trials int) {
	for round := r.Next(); len(round) > 0; round = r.Next() {
		trials += len(round)
		for _, c := range round {
			if value, ok := reward(c); ok {
				r.Record(c, value)
			}
		}
	}
	return trials
}

// margin is how many standard errors behind the leader a candidate must be to be dropped.
const margin = 2

// Leaders returns the candidates still in that have the highest total so far. Several are a tie.
func (r *Race) Leaders() (leaders []int) {
	score := r.scorer()
	total := func(c int) (sum float64) {
		for _, reward := range r.rewards[c] {
			sum += score(reward)
		}
		return sum
	}
	best := total(r.Winner())
	for _, c := range r.in {
		if total(c) == best {
			leaders = append(leaders, c)
		}
	}
	return leaders
}

// Winner returns one of the leaders: that with the fewest errors, and then the first.
func (r *Race) Winner() int {
	best, bestTotal, bestErrors := -1, 0.0, 0
	score := r.scorer()
	for _, c := range r.in {
		total, errors := 0.0, 0
		for _, reward := range r.rewards[c] {
			total += score(reward)
			if math.IsNaN(reward) {
				errors++
			}
		}
		if best < 0 || total > bestTotal || total == bestTotal && errors < bestErrors {
			best, bestTotal, bestErrors = c, total, errors
		}
	}
	return best
}

// judge drops those who are clearly behind the leader, with their errors or without: one very low score could
// widen the standard error enough to save a straggler.
func (r *Race) judge() {
	leader, score := r.rewards[r.Winner()], r.scorer()
	r.in = slices.DeleteFunc(r.in, func(c int) bool {
		var all, graded lag
		for slot, reward := range r.rewards[c] {
			d := score(leader[slot]) - score(reward)
			all.add(d)
			if !math.IsNaN(reward) {
				graded.add(d)
			}
		}
		return all.clear() || graded.clear()
	})
}

// A lag sums paired differences. Its standard error is that of a sign-flip test, which needs no scale, and is not
// fooled by a few differences that happen to be equal.
type lag struct{ sum, squares float64 }

func (l *lag) add(d float64) {
	l.sum += d
	l.squares += float64(d * d) // the conversion forbids fusing, so that every machine agrees
}

func (l lag) clear() bool { return l.sum > 0 && l.sum >= margin*math.Sqrt(l.squares) }

// scorer maps rewards exactly into -1 to 1, so that no sum overflows. An error scores as the lowest reward seen,
// so it helps neither a leader nor a straggler. While all rewards are equal, it scores no more than a fault's 0.
func (r *Race) scorer() func(reward float64) float64 {
	if r.low > r.high {
		return func(float64) float64 { return 0 }
	}
	floor := r.low
	if r.low == r.high {
		floor = min(floor, 0)
	}
	_, exp := math.Frexp(max(-r.low, r.high))
	return func(reward float64) float64 {
		if math.IsNaN(reward) {
			reward = floor
		}
		return math.Ldexp(reward, -exp)
	}
}
