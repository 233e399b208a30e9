// Package stats holds the statistics of a comparison. Given finite numbers, no function returns NaN or an infinity.
// docs/reference/statistics.md states the methods.
package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// Alpha is the significance level of every test, and one minus the coverage of every interval.
	Alpha = 0.05
	// Power is the chance that a test finds a difference of the size that [Estimate.Detectable] returns.
	Power = 0.8
)

// An Estimate is a sample's mean, with Student's t interval and the two-sided test of a mean of 0.
// With fewer than two values, only Mean is known and P is 1.
type Estimate struct {
	N                      int
	Mean, SE, Low, High, P float64
}

// T estimates the mean of xs. If xs are the differences within pairs, this is the paired t-test.
func T(xs []float64) Estimate {
	e := Estimate{N: len(xs), Mean: Mean(xs), P: 1}
	if e.N < 2 {
		return e
	}
	exp, n := exponent(xs), float64(e.N)
	mean, squares := math.Ldexp(e.Mean, -exp), 0.0
	for _, x := range xs {
		d := math.Ldexp(x, -exp) - mean
		squares += d * d
	}
	se, t := math.Sqrt(squares/(n-1)/n), student(e.N)
	if se < 1e-15 { // The values are equal apart from rounding.
		se = 0
	}
	if se > 0 {
		e.P = min(1, 2*t.CDF(-math.Abs(mean)/se))
	} else if mean != 0 {
		e.P = 0
	}
	half := t.Quantile(1-Alpha/2) * se
	e.SE, e.Low, e.High = unscale(se, exp), unscale(mean-half, exp), unscale(mean+half, exp)
	return e
}

// Detectable returns the smallest true mean that a test at level alpha would find with Power, given this much noise.
// The size is unknown if the sample shows no noise, or is too small for any sign-flip test to pass.
func (e Estimate) Detectable(alpha float64) (size float64, known bool) {
	if e.SE == 0 || e.N < FewestTasks(alpha) {
		return 0, false
	}
	t := student(e.N)
	return Finite((t.Quantile(1-alpha/2) + t.Quantile(Power)) * e.SE), true
}

func student(n int) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)} }

// Mean returns the mean of xs, or 0 if there are none.
func Mean(xs []float64) float64 {
	exp, sum, lost := exponent(xs), 0.0, 0.0
	for _, x := range xs { // This is Kahan summation, so that 0.5875 does not print as 0.5874999999999998
		x = math.Ldexp(x, -exp) - lost
		next := sum + x
		sum, lost = next, next-sum-x
	}
	return unscale(sum/float64(max(1, len(xs))), exp)
}

// Finite turns an overflow into the largest number of its sign.
func Finite(x float64) float64 { return max(-math.MaxFloat64, min(x, math.MaxFloat64)) }

// exponent returns the power of two that scales xs to within -1 and 1, where sums and squares cannot overflow.
// Scaling by a power of two is exact.
func exponent(xs []float64) int {
	largest := 0.0
	for _, x := range xs {
		largest = max(largest, math.Abs(x))
	}
	_, exp := math.Frexp(largest)
	return exp
}

func unscale(x float64, exp int) float64 { return Finite(math.Ldexp(x, exp)) }

// PassAt returns the chance that k of n trials, drawn without replacement, include at least one that passed.
// With fewer than k trials, it draws them all.
func PassAt(k, n, passed int) float64 {
	allFail := 1.0
	for i := range min(k, n) {
		allFail *= float64(max(0, n-passed-i)) / float64(n-i)
	}
	return 1 - allFail
}
