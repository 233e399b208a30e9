// Package stats holds the statistics of a comparison. Given finite numbers, no function returns NaN or an infinity.
// docs/reference/statistics.md states the methods.
package stats

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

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

// exponent returns the power of two that scales xs to between -1 and 1, exactly, so that sums and squares cannot overflow.
func exponent(xs []float64) int {
	largest := 0.0
	for _, x := range xs {
		largest = max(largest, math.Abs(x))
	}
	_, exp := math.Frexp(largest)
	return exp
}

func unscale(x float64, exp int) float64 { return Finite(math.Ldexp(x, exp)) }

// PassAt returns pass@k: the chance that k of n trials, drawn without replacement, include a pass. If n < k, it draws them all.
func PassAt(k, n, passed int) float64 {
	allFail := 1.0
	for i := range min(k, n) {
		allFail *= float64(max(0, n-passed-i)) / float64(n-i)
	}
	return 1 - allFail
}

const (
	// With up to exactUpTo nonzero differences, SignFlip counts every pattern of signs. With more, it samples the patterns.
	exactUpTo = 24
	// draws is how many patterns of signs SignFlip samples. It gives a relative error of a few percent, however small the p-value is.
	draws = 4096
)

// SignFlip returns the two-sided p-value of the paired sign-flip test: the share of all patterns of signs that give a
// sum at least as far from 0 as the observed one. It is deterministic, and does not depend on the order of diffs.
func SignFlip(diffs []float64) float64 {
	var sizes []float64
	exp := exponent(diffs)
	for _, d := range diffs {
		if d != 0 {
			sizes = append(sizes, math.Ldexp(d, -exp))
		}
	}
	slices.SortFunc(sizes, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	var up, down float64
	for i, d := range sizes {
		up, down = up+max(d, 0), down+max(-d, 0)
		sizes[i] = math.Abs(d)
	}
	// A choice of signs is at least as extreme as the observed one if its positive or its negative terms total at most limit, in
	// absolute value. The 1e-10 allows for rounding.
	limit := min(up, down) + 1e-10*(up+down)
	switch {
	case 2*limit >= up+down:
		return 1
	case len(sizes) <= exactUpTo:
		return min(1, 2*exactShare(sizes, limit))
	}
	return min(1, 2*sampledShare(sizes, limit))
}

// FewestTasks returns the fewest tasks with which a sign-flip test can be significant at level alpha, if one side wins them all.
func FewestTasks(alpha float64) int { return 1 + int(math.Ceil(-math.Log2(alpha))) }

// exactShare returns the share of the subsets of sizes that sum to at most limit, by meeting in the middle.
func exactShare(sizes []float64, limit float64) float64 {
	left, right := subsetSums(sizes[:len(sizes)/2]), subsetSums(sizes[len(sizes)/2:])
	slices.Sort(right)
	count := 0
	for _, sum := range left {
		count += sort.Search(len(right), func(i int) bool { return sum+right[i] > limit })
	}
	return math.Ldexp(float64(count), -len(sizes))
}

func subsetSums(sizes []float64) []float64 {
	sums := make([]float64, 1, 1<<len(sizes))
	for _, size := range sizes {
		for _, sum := range sums {
			sums = append(sums, sum+size)
		}
	}
	return sums
}

// sampledShare estimates [exactShare] by importance sampling: it draws subsets whose sums tend to lie near limit, and weights them
// to remove that bias. Uniform draws could not resolve a share below 1/draws, which Holm's correction needs with many candidates.
func sampledShare(sizes []float64, limit float64) float64 {
	tilt := tiltFor(sizes, limit)
	odds, logWeight := make([]uint64, len(sizes)), 0.0
	for i, size := range sizes {
		odds[i] = uint64(chance(tilt, size) * (1 << 63))
		logWeight += math.Log1p(math.Exp(-tilt*size)) - math.Ln2
	}
	rng, total := rand.NewPCG(1, 1), 0.0
	for range draws {
		sum := 0.0
		for i, size := range sizes {
			sum += size * float64(int64((rng.Uint64()>>1-odds[i])>>63)) // The factor is 1 or 0, with no branch to mispredict.
		}
		if sum <= limit {
			total += math.Exp(logWeight + tilt*sum)
		}
	}
	return total / draws
}

// chance returns the probability that a sampled subset includes size. A tilt of 0 gives 1/2; a higher tilt avoids large sizes.
func chance(tilt, size float64) float64 { return 1 / (1 + math.Exp(tilt*size)) }

// tiltFor returns the bias (see [chance]) at which a random subset of sizes sums to limit on average. It bisects on a log scale.
func tiltFor(sizes []float64, limit float64) float64 {
	low, high := -40.0, 40.0
	for range 24 {
		middle := (low + high) / 2
		tilt, mean := math.Exp(middle), 0.0
		for _, size := range sizes {
			mean += size * chance(tilt, size)
		}
		if mean > limit {
			low = middle
		} else {
			high = middle
		}
	}
	return math.Exp(high)
}

// Holm applies Holm's correction for multiple tests to p-values. A corrected value passes if it is at most Alpha.
func Holm(ps []float64) []float64 {
	order := make([]int, len(ps))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ps[a], ps[b]) })
	adjusted, highest := make([]float64, len(ps)), 0.0
	for rank, i := range order {
		highest = max(highest, min(1, ps[i]*float64(len(ps)-rank)))
		adjusted[i] = highest
	}
	return adjusted
}
