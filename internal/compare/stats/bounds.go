package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// The bounds in this file are Gaffke's. They weight the sample at random, as the Bayesian bootstrap does, after adding one value that is
// as adverse as possible. That value stands for what a small sample may have missed, so equal values never give a width of zero.

// Interval returns the 95% interval of the mean of values that lie from low to high. For 0s and 1s it is Clopper and Pearson's.
func Interval(xs []float64, low, high float64) (from, to float64) {
	return Bound(xs, low, Alpha/2), Bound(xs, high, Alpha/2)
}

// Bound returns a confidence bound on the true mean, on the side of limit, which is the least or the greatest possible value.
// The true mean lies beyond the bound with a chance of at most alpha.
func Bound(xs []float64, limit, alpha float64) float64 {
	return clusteredBound(xs, slices.Repeat([]float64{1}, len(xs)), limit, alpha)
}

// ClusteredInterval is like [Interval], for the mean of values that come in clusters. It takes each cluster's mean and size. A cluster
// is one draw, and the one that is added is as large as the largest.
func ClusteredInterval(means, sizes []float64, low, high float64) (from, to float64) {
	return clusteredBound(means, sizes, low, Alpha/2), clusteredBound(means, sizes, high, Alpha/2)
}

func clusteredBound(xs, sizes []float64, limit, alpha float64) float64 {
	exp := max(exponent(xs), exponent([]float64{limit}))
	scaled, totals, largest := make([]float64, len(xs)), make([]float64, len(xs)), 1.0
	for i, x := range xs {
		scaled[i] = math.Ldexp(x, -exp)
		totals[i], largest = scaled[i]*sizes[i], max(largest, sizes[i])
	}
	mean, end := Mean(totals)/max(1, Mean(sizes)), math.Ldexp(limit, -exp)
	towards := math.Copysign(1, end-mean)
	return unscale(bisect(mean, end, func(bound float64) bool {
		var sum weightedSum
		for i, x := range scaled {
			sum.add(towards * (x - bound) * sizes[i])
		}
		sum.add(towards * (end - bound) * largest)
		return sum.chancePositive() <= alpha
	}), exp)
}

// RatioCeiling returns the upper end of the 95% interval for the mean of xs divided by that of ys. They are paired, none is negative, and
// both means are positive. The xs have no greatest possible value, so the caller gives the one to add, unseen, which is paired with 0.
func RatioCeiling(xs, ys []float64, unseen float64) float64 {
	const widest = 64 // The search covers this many powers of two above the observed ratio.
	observed := math.Log2(Mean(xs) / Mean(ys))
	return math.Exp2(bisect(observed, observed+widest, func(logRatio float64) bool {
		var sum weightedSum
		ratio := math.Exp2(logRatio)
		for i, x := range xs {
			sum.add(x - ratio*ys[i])
		}
		sum.add(unseen)
		return sum.chancePositive() <= Alpha/2
	}))
}

// bisect returns the point between near and far at which holds begins to be true, erring towards far.
func bisect(near, far float64, holds func(float64) bool) float64 {
	for range 40 {
		middle := (near + far) / 2
		if holds(middle) {
			far = middle
		} else {
			near = middle
		}
	}
	return far
}

// A weightedSum is a sum of terms, each multiplied by an independent exponential weight. It keeps the totals and the squares of its
// positive terms, and those of its negative ones.
type weightedSum struct{ up, upSquares, down, downSquares float64 }

func (s *weightedSum) add(term float64) {
	up, down := max(term, 0), max(-term, 0)
	s.up += up
	s.upSquares += up * up
	s.down += down
	s.downSquares += down * down
}

// chancePositive returns the chance that the sum is above 0. It takes each of the two parts for a gamma variable with the same mean and
// variance (Satterthwaite's approximation), which is exact if the part's terms are equal.
func (s *weightedSum) chancePositive() float64 {
	switch {
	case s.upSquares == 0:
		return 0
	case s.downSquares == 0:
		return 1
	}
	upScale, downScale := s.upSquares/s.up, s.downSquares/s.down
	return mathext.RegIncBeta(s.down/downScale, s.up/upScale, upScale/(upScale+downScale))
}
