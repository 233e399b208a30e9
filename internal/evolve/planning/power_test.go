package planning

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare"
)

// evenRates are pass rates that are spread evenly. splitRates mostly lie near 0 and 1, as a real benchmark's do.
var evenRates, splitRates = func() (even, split []float64) {
	for i := range 100 {
		p := (float64(i) + 0.5) / 100
		even, split = append(even, p), append(split, 1/(1+math.Pow((1-p)/p, 2.5)))
	}
	return even, split
}()

// helpAll returns the rates with all their odds multiplied by one factor, such that their mean grows by gain.
func helpAll(rates []float64, gain float64) []float64 {
	better := make([]float64, len(rates))
	low, high := 0.0, 30.0
	for range 40 {
		logFactor, grown := (low+high)/2, 0.0
		for i, p := range rates {
			better[i] = p / (p + (1-p)*math.Exp(-logFactor))
			grown += (better[i] - p) / float64(len(rates))
		}
		if grown < gain {
			low = logFactor
		} else {
			high = logFactor
		}
	}
	return better
}

// solveSome returns the rates with just enough tasks always passing that their mean grows by gain.
func solveSome(rates []float64, gain float64) []float64 {
	better, left := slices.Clone(rates), gain*float64(len(rates))
	for _, i := range rand.New(rand.NewPCG(3, 4)).Perm(len(rates)) {
		step := min(left, 1-rates[i])
		better[i] += step
		left -= step
	}
	return better
}

// share simulates final tests on tasks drawn from the two sides' rates, and returns the share in which compare's result satisfies holds.
func share(t *testing.T, seed, leader []float64, tasks, reps int, holds func(compare.Comparison) bool) float64 {
	const tests = 200
	rng, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "trials.csv")
	sides, count := [][]float64{seed, leader}, 0
	for range tests {
		rows := []byte("harness,task,rep,reward\n")
		for task := range tasks {
			drawn := rng.IntN(len(seed))
			for i := range 2 * reps {
				reward := 0
				if rng.Float64() < sides[i%2][drawn] {
					reward = 1
				}
				rows = fmt.Appendf(rows, "c%d,t%d,%d,%d\n", i%2, task, i/2+1, reward)
			}
		}
		check(t, os.WriteFile(path, rows, 0o644))
		table, err := compare.Load(path)
		check(t, err)
		check(t, os.Remove(path)) // Creating the file again is much quicker than truncating it.
		analysis, err := table.Analyze(compare.Options{Baseline: "c0"})
		check(t, err)
		if holds(analysis.Comparisons[0]) {
			count++
		}
	}
	return float64(count) / tests
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkPromises checks that compare shows what the plan says it can, and as a control, that it often misses half as much.
func checkPromises(t *testing.T, rates []float64, sizes ...[2]int) {
	better := func(c compare.Comparison) bool { return c.Finding == compare.Better }
	for _, size := range sizes {
		tasks, reps := size[0], size[1]
		gain, margin := smallestGain(tasks, reps), noWorseWithin(tasks, reps)
		within := func(c compare.Comparison) bool { return *c.NoWorseWithin <= margin }
		spread := share(t, rates, helpAll(rates, gain), tasks, reps, better)
		narrow := share(t, rates, solveSome(rates, gain), tasks, reps, better)
		half := share(t, rates, solveSome(rates, gain/2), tasks, reps, better)
		noWorse := share(t, rates, rates, tasks, reps, within)
		t.Logf("%d tasks × %d: %.3f is shown in %.2f if spread and %.2f if narrow, half of it in %.2f; no worse within %.3f in %.2f",
			tasks, reps, gain, spread, narrow, half, margin, noWorse)
		if spread < 0.75 || narrow < 0.65 || half > 0.5 || noWorse < 0.7 {
			t.Errorf("the plan for %d tasks × %d is wrong", tasks, reps)
		}
	}
}

func TestTheRealTestShowsWhatThePlanSays(t *testing.T) {
	t.Parallel()
	for _, rates := range [][]float64{evenRates, splitRates} {
		checkPromises(t, rates, [2]int{12, 5}, [2]int{20, 1}, [2]int{40, 2})
	}
}
