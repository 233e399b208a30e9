package stats

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
)

const (
	// With up to exactUpTo nonzero differences, the test counts every pattern of signs. With more, it samples them.
	exactUpTo = 24
	// draws is the number of samples. It gives a relative error of a few percent, however small the p-value is.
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

// FewestTasks returns the fewest tasks with which a sign-flip test can pass at level alpha, if all are won.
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

// sampledShare estimates exactShare without bias, by importance sampling: the draws are tilted to land near limit, and
// weighted back. Uniform draws could not resolve a share below 1/draws, which Holm's correction needs with many candidates.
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

// chance is how likely a tilted draw is to take size into its subset.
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
