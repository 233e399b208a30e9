package evidence

import (
	"math"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
)

// An outcome is what a regression explains: the trials' rewards, or the logarithms of their costs. It is
// scaled so that one prior suits any unit.
type outcome struct {
	values []float64 // one for each trial, in units
	unit   float64
	// weights says, for each task, how much a change moves it and how noisy it is. Their mean is 1. A task that is always passed, or
	// always failed, has little of either.
	weights map[taskKey]float64
	// noise is a first guess at the variance of one trial, on a task whose weight is 1.
	noise float64
}

// rewards returns the rewards, as shares of their range.
func (d *design) rewards() outcome {
	const usualVariance = 0.12 // This is what a task is taken to have until its own trials say otherwise.
	low, high := math.Inf(1), math.Inf(-1)
	for _, t := range d.trials {
		low, high = min(low, t.Reward), max(high, t.Reward)
	}
	o := outcome{unit: 1, weights: map[taskKey]float64{}, noise: usualVariance}
	if high > low {
		o.unit = min(high-low, math.MaxFloat64)
	}
	for _, t := range d.trials {
		o.values = append(o.values, t.Reward/o.unit-low/o.unit)
	}
	for _, t := range d.tasks {
		draws := d.distinctDraws(t, o.values)
		mean, squares := stats.Mean(draws), 0.0
		for _, value := range draws {
			squares += (value - mean) * (value - mean)
		}
		o.weights[t.taskKey] = (squares + 2*usualVariance) / float64(len(draws)+1)
	}
	if len(d.tasks) > 0 {
		o.noise = d.normalize(o.weights)
	}
	return o
}

// distinctDraws returns the values of a task's trials, with each shared episode once.
func (d *design) distinctDraws(t *playedTask, values []float64) (draws []float64) {
	seen := map[string]bool{}
	for _, s := range t.slots {
		for _, i := range s.trials {
			episode := d.trials[i].Episode
			if episode == "" || !seen[episode] {
				draws = append(draws, values[i])
			}
			seen[episode] = true
		}
	}
	return draws
}

// normalize divides the weights by their mean, which it returns.
func (d *design) normalize(weights map[taskKey]float64) (mean float64) {
	for _, t := range d.tasks {
		mean += weights[t.taskKey] / float64(len(d.tasks))
	}
	for key := range weights {
		weights[key] /= mean
	}
	return mean
}
