package compare

import (
	"math"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
)

// A cell is one candidate's trials of one task.
type cell struct {
	trials          []outcome // in order of repetition; none if the task was not among the candidate's
	known, expected int       // trials with a reward, and those that should have one
	mean            float64   // of the known rewards
	size            float64   // the largest of them, without its sign
}

func newCell(trials []outcome, expected int) cell {
	c, rewards := cell{trials: trials, expected: expected}, make([]float64, 0, 16)
	for _, o := range trials {
		if o.known() {
			rewards, c.size = append(rewards, o.reward), max(c.size, math.Abs(o.reward))
		}
	}
	c.known, c.mean = len(rewards), stats.Mean(rewards)
	return c
}

func (c cell) count(is func(outcome) bool) (n int) {
	for _, o := range c.trials {
		if is(o) {
			n++
		}
	}
	return n
}

// assuming returns the cell as it would be if each unknown reward were this one.
func (c cell) assuming(reward float64) cell {
	if share := float64(c.known) / float64(c.expected); share < 1 {
		c.mean, c.size = stats.Finite(c.mean*share+reward*(1-share)), max(c.size, math.Abs(reward))
	}
	return c
}

// minus takes a difference that rounding alone could cause for none: the same rewards in another order are a tie.
func (c cell) minus(other cell) float64 {
	d := stats.Finite(c.mean - other.mean)
	if math.Abs(d) <= 0x1p-52*float64(c.known+other.known)*max(c.size, other.size) {
		return 0
	}
	return d
}
