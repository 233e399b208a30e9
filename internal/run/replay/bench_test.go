package replay_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// BenchmarkRuns replays runs whose episodes have 40 turns, each with a command of 300 bytes that prints 2 KB of source code. That is
// about the mean of real episodes on SWE-bench. The harness has every hook and never acts, so every event is read and fired.
func BenchmarkRuns(b *testing.B) {
	const line = `        if not isinstance(args[0], (list, tuple)): raise TypeError("expected a sequence, got %s" % type(args[0]))`
	var commands []string
	for i := range 39 {
		commands = append(commands, fmt.Sprintf("cat > file%d.py <<'EOF'\n%s\n%[2]s\nEOF\nfor i in 1 2 3 4 5 6 7 8 9; do cat file%[1]d.py; done", i, line))
	}
	o := plays{"Work": commands}.options(b, bare)
	execute(b, o)
	h := load(b, "testdata/idle")
	for _, episodes := range []int{250, 1000, 4000} {
		repeat(o.Out, episodes)
		b.Run(fmt.Sprint("episodes=", episodes), func(b *testing.B) {
			for b.Loop() {
				if f := must(replay.Runs(b.Context(), o.Out, h)); f.NeverActs != episodes || f.Unshared.ModelCalls != 40*episodes {
					b.Fatal(outline(f)[0], f.Unshared)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*episodes), "ms/episode")
			b.ReportMetric(float64(must(os.Stat(o.Out+"/trials/none/Work/1/"+trace.File)).Size())/1000, "trace-KB")
		})
	}
}

// repeat makes the run's only trial into so many repetitions, which link to one trace.
func repeat(run string, reps int) {
	folder := must(runfolder.Open(run))
	result, first := must(folder.Result(bare, "Work", 1)), folder.TrialDir(bare, "Work", 1)
	for result.Rep = folder.Reps + 1; result.Rep <= reps; result.Rep++ {
		dir := folder.TrialDir(bare, "Work", result.Rep)
		must(0, os.Mkdir(dir, 0o755))
		must(0, os.Link(filepath.Join(first, trace.File), filepath.Join(dir, trace.File)))
		must(0, os.WriteFile(filepath.Join(dir, trial.ResultFile), must(json.Marshal(result)), 0o644))
	}
	folder.Reps = reps
	must(0, os.WriteFile(filepath.Join(run, "run.json"), must(json.Marshal(folder.Record)), 0o644))
}
