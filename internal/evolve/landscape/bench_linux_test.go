//go:build tools && data

package landscape_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/landscape"
)

var seeds = flag.Uint64("seeds", 50, "landscapes of each kind")

const (
	// No search was tuned on the seeds from here on.
	firstSeed = 10_000
	// finalTest is what our search sets aside: two harnesses on 20 tasks, twice. The rivals would need the same for a verdict.
	finalTest = 80
)

// BenchmarkShare reports the share of the true gain that each search's winner holds, at equal spend.
func BenchmarkShare(b *testing.B) {
	rates, err := landscape.ReadRates(filepath.Join(os.Getenv("CAVESSON_DATA"), "terminal-bench-1.csv"))
	if err != nil {
		b.Fatal(err)
	}
	for _, trials := range []float64{1600, 400, 4000} {
		b.Run(fmt.Sprint(trials, "/cavesson"), func(b *testing.B) { measure(b, ours, rates, trials-finalTest) })
		for _, r := range rivals {
			b.Run(fmt.Sprint(trials, "/", r.name), func(b *testing.B) { measure(b, startDriver(b).search(r), rates, trials-finalTest) })
		}
	}
}

func measure(b *testing.B, s search, rates []float64, budget float64) {
	for b.Loop() {
		var all tally
		var row string
		for _, kind := range landscape.Kinds {
			var one tally
			for seed := range *seeds {
				one.add(s, landscape.New(kind, rates, firstSeed+seed), budget)
			}
			share, standardError := one.share()
			row += fmt.Sprintf("  %s %.0f±%.0f", kind.Name, 100*share, 100*standardError)
			all.include(one)
		}
		b.Log(row)
		share, standardError := all.share()
		b.ReportMetric(100*share, "%share")
		b.ReportMetric(100*standardError, "%error")
		b.ReportMetric(100*all.testGain/all.testOffered, "%share-on-test")
		b.ReportMetric(100*mean(all.offered), "points-offered")
		b.ReportMetric(mean(all.spent), "trials-spent")
	}
}
