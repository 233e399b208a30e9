//go:build data

package compare

import (
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTerminalBench(t *testing.T) {
	t.Parallel()
	const best = "droid_claude-4-1-opus"
	table, err := Load(filepath.Join(os.Getenv("CAVESSON_DATA"), "terminal-bench-1.csv"))
	if err != nil {
		t.Fatalf("%v; run `make test-data DATA=FOLDER`", err)
	}
	// The difference, standard error, p and interval of SciPy's paired t-test.
	want := map[string][5]float64{
		"droid_gpt-5":               {-0.0625, 0.030313, 0.0425163, -0.122838, -0.002162},
		"chaterm_claude-4-sonnet":   {-0.095, 0.037141, 0.0124451, -0.168927, -0.021073},
		"openhands_claude-4-sonnet": {-0.175, 0.043338, 0.000123942, -0.261262, -0.088738},
	}
	for _, c := range must(table.Analyze(Options{Baseline: best})).Comparisons {
		values, listed := want[c.Harness]
		for i, got := range []float64{*c.Diff, *c.SE, *c.P, *c.Low, *c.High} {
			if listed && (math.Abs(got-values[i]) > 5e-7 || math.Abs(*c.P/values[2]-1) > 5e-6) {
				t.Errorf("%s: got %v, want %v", c.Harness, got, values[i])
			}
		}
		delete(want, c.Harness)
	}
	if len(want) > 0 {
		t.Errorf("not compared: %v", want)
	}

	const seeds = 200
	right, used, most := 0, 0, 0
	for seed := range uint64(seeds) {
		r := must(table.race(seed))
		used += r.TrialsUsed
		most = max(most, r.TrialsUsed)
		if r.Winner == best {
			right++
		}
	}
	t.Logf("the race picks the best for %d of %d seeds, with %d of 3200 trials on average and %d at most", right, seeds, used/seeds, most)
	if right < seeds*95/100 || used > seeds*3200/5 {
		t.Error("want at least 95% right with at most 20% of the trials")
	}
}

// The race's rule was chosen without this table. Do not change the rule to fit it.
func TestTerminalBenchInFives(t *testing.T) {
	t.Parallel()
	all, err := Load(filepath.Join(os.Getenv("CAVESSON_DATA"), "terminal-bench-1.csv"))
	if err != nil {
		t.Fatalf("%v; run `make test-data DATA=FOLDER`", err)
	}
	board := must(all.Analyze(Options{}))
	const seeds = 200
	var fields, right, used, dearest, leastRight float64 = 0, 0, 0, 0, 1
	for chosen := range uint(1) << len(all.candidates) {
		if bits.OnesCount(chosen) != 5 {
			continue
		}
		field, means := *all, []float64(nil)
		field.candidates = nil
		for i, c := range all.candidates {
			if chosen>>i&1 == 1 {
				field.candidates, means = append(field.candidates, c), append(means, *rowOf(board, c.Label).Mean)
			}
		}
		var fieldRight, fieldUsed float64
		for seed := range uint64(seeds) {
			r := must(field.race(seed))
			fieldUsed += float64(r.TrialsUsed) / float64(r.TrialsTotal) / seeds
			if slices.Max(means)-*rowOf(board, r.Winner).Mean <= 0.01+1e-9 {
				fieldRight += 1.0 / seeds
			}
		}
		fields, right, used = fields+1, right+fieldRight, used+fieldUsed
		dearest, leastRight = max(dearest, fieldUsed), min(leastRight, fieldRight)
	}
	t.Logf("over %v fields, the race is within a point of the best %.1f%% of the time (at least %.1f%%), with %.1f%% of the trials (at most %.1f%%)",
		fields, 100*right/fields, 100*leastRight, 100*used/fields, 100*dearest)
	if fields != 56 || right/fields < 0.95 || used/fields > 0.25 {
		t.Error("want 56 fields, and at least 95% right with at most 25% of the trials")
	}
}
