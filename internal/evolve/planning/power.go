package planning

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
)

// Nothing is known of the tasks before the first trial, so these describe a typical benchmark whose rewards are 0 or 1.
const (
	// trialVariance is the variance of a trial's reward around its task's pass rate. This holds if pass rates are spread evenly.
	// Most benchmarks have less, since many of their tasks always pass or always fail.
	trialVariance = 1.0 / 6
	// unevenness says how much a gain g differs between tasks, as a share of the greatest possible variance, g(1-g). No number of
	// repetitions removes that part of the noise.
	unevenness = 0.5
	// greatestGain is the largest gain worth stating, since a typical seed has no more room than that.
	greatestGain = 0.5
	// fewestTasks is the smallest test for which the t-test's power holds. With fewer, a few ties keep the sign-flip test from passing.
	fewestTasks = 12
)

// smallestGain returns the smallest true gain in mean reward that the final test shows with a chance of [stats.Power]. It returns 1 if
// that is above greatestGain.
func smallestGain(tasks, reps int) float64 {
	if tasks < fewestTasks {
		return 1
	}
	t := distuv.StudentsT{Sigma: 1, Nu: float64(tasks - 1)}
	standardErrors := t.Quantile(1-stats.Alpha/2) + t.Quantile(stats.Power)
	gain := greatestGain
	for range 20 { // The noise depends on the gain. This converges in a few steps.
		variance := 2*trialVariance/float64(reps) + unevenness*gain*(1-gain)
		gain = min(1, standardErrors*math.Sqrt(variance/float64(tasks)))
	}
	if gain > greatestGain {
		return 1
	}
	return gain
}

// noWorseWithin returns the margin within which the final test shows, with a chance of [stats.Power], that a candidate as good as the
// seed is no worse. It gives compare's own bound a sample that has the expected spread and an unlucky mean.
func noWorseWithin(tasks, reps int) float64 {
	if tasks < 2 {
		return 1
	}
	spread := math.Sqrt(2 * trialVariance / float64(reps))
	mean := -distuv.UnitNormal.Quantile(stats.Power) * spread / math.Sqrt(float64(tasks))
	diffs := make([]float64, tasks)
	for i := range diffs {
		diffs[i] = mean
	}
	for i := 1; i < tasks; i += 2 {
		diffs[i-1] = max(-1, mean-spread)
		diffs[i] = mean + spread
	}
	return min(1, -stats.Bound(diffs, -1, stats.Alpha/2))
}
