package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"
)

func near(got, want, relative float64) bool { return math.Abs(got-want) <= relative*math.Abs(want) }

func TestT(t *testing.T) {
	t.Parallel()
	// With two degrees of freedom, the two-sided p is 1 - t/sqrt(t²+2), and the 97.5% point is 4.30265273.
	e, se := T([]float64{1, 2, 3}), 1/math.Sqrt(3)
	if e.Mean != 2 || !near(e.SE, se, 1e-12) || !near(e.P, 1-math.Sqrt(12.0/14), 1e-9) || !near(e.High-2, 4.30265273*se, 1e-8) {
		t.Errorf("%+v", e)
	}
	for want, xs := range map[Estimate][]float64{
		{P: 1}:                                 nil,
		{N: 1, Mean: 5, P: 1}:                  {5},
		{N: 3, P: 1}:                           {0, 0, 0},
		{N: 2, Mean: 0.1, Low: 0.1, High: 0.1}: {0.1, 0.1},
	} {
		if got := T(xs); got != want {
			t.Errorf("T(%v) = %+v", xs, got)
		}
	}
}

func TestAlwaysFinite(t *testing.T) {
	t.Parallel()
	number := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, math.MaxFloat64, -math.MaxFloat64, 5e-324}))
	rapid.Check(t, func(t *rapid.T) {
		xs := rapid.SliceOfN(number, 0, 60).Draw(t, "xs")
		e, p := T(xs), SignFlip(xs)
		size, _ := e.Detectable(Alpha)
		for _, v := range []float64{e.Mean, e.SE, e.Low, e.High, size} {
			if math.IsNaN(v) || math.IsInf(v, 0) {
				t.Fatalf("%+v, detectable %v", e, size)
			}
		}
		if !(p > 0 && p <= 1 && e.P >= 0 && e.P <= 1) {
			t.Fatalf("p = %v and %v", e.P, p)
		}
	})
}

func TestSignFlipAgainstEveryPattern(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		tenths := rapid.SliceOfN(rapid.IntRange(-5, 5), 0, 12).Draw(t, "tenths")
		sum := func(pattern int) (total int) {
			for i, d := range tenths {
				total += d * (1 - 2*(pattern>>i&1))
			}
			return max(total, -total)
		}
		extreme, diffs := 0, []float64{}
		for pattern := range 1 << len(tenths) {
			if sum(pattern) >= sum(0) {
				extreme++
			}
		}
		for _, d := range tenths {
			diffs = append(diffs, float64(d)/10)
		}
		if got, want := SignFlip(diffs), math.Ldexp(float64(extreme), -len(tenths)); got != want {
			t.Fatalf("p = %v, want %v", got, want)
		}
	})
}

func TestSampledSignFlip(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]int{{16, 14}, {21, 9}, {30, 0}, {60, 40}, {90, 10}, {550, 450}, {700, 300}} {
		diffs := slices.Concat(slices.Repeat([]float64{0.2}, c[0]), slices.Repeat([]float64{-0.2}, c[1]))
		want := 2 * distuv.Binomial{N: float64(len(diffs)), P: 0.5}.CDF(float64(c[1]))
		if got := SignFlip(diffs); !near(got, want, 0.12) {
			t.Errorf("%d won and %d lost: p = %g, want %g", c[0], c[1], got, want)
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for shift := range 12 {
		diffs, sizes, down := make([]float64, 30), make([]float64, 30), 0.0
		for i := range diffs {
			diffs[i] = rng.NormFloat64() + 0.3 + float64(shift)/8
			sizes[i], down = math.Abs(diffs[i]), down+max(0, -diffs[i])
		}
		got, want := SignFlip(diffs), 2*exactShare(sizes, down+1e-9)
		slices.Reverse(diffs)
		if !near(got, want, 0.12) || SignFlip(diffs) != got {
			t.Errorf("p = %g, reversed %g, want %g", got, SignFlip(diffs), want)
		}
	}
}

func TestFewestTasks(t *testing.T) {
	t.Parallel()
	for _, alpha := range []float64{Alpha, Alpha / 3, Alpha / 1000} {
		won := slices.Repeat([]float64{1}, FewestTasks(alpha))
		if SignFlip(won) > alpha || SignFlip(won[1:]) <= alpha {
			t.Errorf("%d tasks are not the fewest for %v", len(won), alpha)
		}
	}
}

func TestDetectableIsDetected(t *testing.T) {
	t.Parallel()
	const tasks, rounds = 40, 2000
	size, _ := Estimate{N: tasks, SE: 1 / math.Sqrt(tasks)}.Detectable(Alpha)
	rng, found, xs := rand.New(rand.NewPCG(1, 2)), 0.0, make([]float64, tasks)
	for range rounds {
		for i := range xs {
			xs[i] = size + rng.NormFloat64()
		}
		if T(xs).P <= Alpha {
			found++
		}
	}
	if !near(found/rounds, Power, 0.04) {
		t.Errorf("found in %v of the rounds", found/rounds)
	}
}

func TestHolm(t *testing.T) {
	t.Parallel()
	if got := Holm([]float64{0.75, 0.125, 0.0625, 0.15625}); !slices.Equal(got, []float64{0.75, 0.375, 0.25, 0.375}) {
		t.Error(got)
	}
}

func TestPassAt(t *testing.T) {
	t.Parallel()
	for want, c := range map[float64][3]int{0.4: {1, 5, 2}, 0.7: {2, 5, 2}, 1: {5, 2, 1}, 0: {3, 5, 0}} {
		if got := PassAt(c[0], c[1], c[2]); !near(got, want, 1e-12) {
			t.Errorf("PassAt%v = %v, want %v", c, got, want)
		}
	}
}
