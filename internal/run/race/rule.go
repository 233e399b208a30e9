package race

import (
	"math"
	"slices"
)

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
