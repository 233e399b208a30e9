//go:build tools

package run

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/trial"
)

// BenchmarkTrial takes turns between a whole trial and `bwrap true`, so that both meet the same machine. The trial is
// the built-in agent under a Go harness, making two model calls over HTTP and running one command.
func BenchmarkTrial(b *testing.B) {
	r := newRig(b, "../../examples/harnesses/clip")
	r.Reps = 1e6
	r.task("task", "work", wantsDone)
	r.plays("work", ": > done")
	run := r.create()
	var ours, bwrap time.Duration
	for c := range run.plan.cells() {
		if !b.Loop() {
			break
		}
		started := time.Now()
		if result := must(run.runTrial(b.Context(), c, nil)); result.Status != trial.Graded || *result.Reward != 1 {
			b.Fatalf("got %+v", result)
		}
		ours += time.Since(started)

		started = time.Now()
		if out, err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true").CombinedOutput(); err != nil {
			b.Fatalf("bwrap: %v: %s", err, out)
		}
		bwrap += time.Since(started)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(bwrap)/float64(b.N), "bwrap-ns/op")
	b.ReportMetric(float64(ours)/float64(bwrap), "×bwrap")
}

// BenchmarkPlan makes a dry run of ten candidates with ten repetitions, on as many tasks as it takes.
func BenchmarkPlan(b *testing.B) {
	for _, trials := range []int{10_000, 100_000} {
		r := newRig(b)
		for i := range 10 {
			r.Harnesses = append(r.Harnesses, writeHarness(b, fmt.Sprint("h", i), ""))
		}
		for i := range trials / 100 {
			r.task(fmt.Sprint("task", i), "work", wantsDone, "environment/file", "text")
		}
		r.provide()
		r.Reps = 10
		b.Run(fmt.Sprint(trials), func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				if v := must(NewPreview(b.Context(), r.Options, "")); len(v.Trials) != trials {
					b.Fatal(len(v.Trials))
				}
			}
		})
	}
}
