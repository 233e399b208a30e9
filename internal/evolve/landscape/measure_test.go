package landscape_test

import (
	"math"

	"github.com/cavesson-dev/cavesson/internal/evolve/landscape"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A search is offered the player's changes in order, may spend the budget, and returns its winner.
type search func(p *landscape.Player, budget float64) (winner []int)

// A tally holds what a search did on each of some landscapes.
type tally struct {
	gains, offered, spent []float64
	// The sums of the gains and of what was offered on the test tasks alone, which no search selects on.
	testGain, testOffered float64
}

func (t *tally) add(s search, l *landscape.Landscape, budget float64) {
	p := l.NewPlayer()
	winner := s(p, budget)
	t.gains = append(t.gains, l.Gain(winner))
	t.offered = append(t.offered, l.Gain(l.Best()))
	t.spent = append(t.spent, p.Spent)
	t.testGain += testGain(l, winner)
	t.testOffered += testGain(l, l.Best())
}

func testGain(l *landscape.Landscape, changes []int) float64 {
	with, _ := l.TruthOn(l.In(task.Test), changes)
	without, _ := l.TruthOn(l.In(task.Test), nil)
	return with - without
}

// include adds another tally's landscapes.
func (t *tally) include(other tally) {
	t.gains = append(t.gains, other.gains...)
	t.offered = append(t.offered, other.offered...)
	t.spent = append(t.spent, other.spent...)
	t.testGain += other.testGain
	t.testOffered += other.testOffered
}

// share returns the winners' true gain as a share of all that was offered, and its standard error. It is a ratio of sums,
// because a mean of ratios would be ruled by the landscapes that offer almost nothing.
func (t *tally) share() (share, standardError float64) {
	share = mean(t.gains) / mean(t.offered)
	var squares float64
	for i, gain := range t.gains {
		residual := gain - share*t.offered[i]
		squares += residual * residual
	}
	n := float64(len(t.gains))
	return share, math.Sqrt(squares/(n*(n-1))) / mean(t.offered)
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
