package report

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// BenchmarkReport reports on 20 harnesses with 5 repetitions. Its memory figure is all that the process has taken from the system.
func BenchmarkReport(b *testing.B) {
	for _, trials := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(trials), func(b *testing.B) {
			trace, random := st.Trace(b, st.Busy("")...), rand.New(rand.NewPCG(1, 1))
			dir := store(b, plan(names("harness", 20), names("task", trials/100), 5), func(r *trial.Result, _ string) []byte {
				r.Reward = new(float64(random.IntN(2)))
				return trace
			})
			for _, kind := range []string{"public", "full"} {
				b.Run(kind, func(b *testing.B) { measure(b, Options{Run: dir, Out: b.TempDir(), Public: kind == "public"}) })
			}
		})
	}
}

func measure(b *testing.B, o Options) {
	var s Summary
	for b.Loop() {
		r, err := Prepare(o)
		must(b, err)
		s, err = r.Write(b.Context())
		must(b, err)
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	b.ReportMetric(float64(m.Sys)/1e6, "MB-memory")
	b.ReportMetric(float64(s.Bytes)/1e6, "MB-written")
	b.ReportMetric(float64(s.Files), "files")
}
