package run

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

func TestADamagedUnfinishedTrialRunsAgainAndItsSpendCounts(t *testing.T) {
	t.Parallel()
	// Each task is named after what happens to its trial: a file, and how many tenths of it are left.
	damage := map[string]struct {
		file   string
		tenths int64
	}{
		"whole":         {trace.File, 10},
		"empty-work":    {"changes/done", 0},
		"cut-work":      {"changes/done", 5},
		"empty-index":   {"changes.json", 0},
		"cut-index":     {"changes.json", 5},
		"empty-trace":   {trace.File, 0},
		"cut-trace":     {trace.File, 9},
		"empty-journal": {trial.JournalFile, 0},
		"cut-journal":   {trial.JournalFile, 9},
	}
	r := newRig(t, runfolder.Bare)
	r.Resume, r.Jobs = true, 1
	for name := range damage {
		r.task(name, "Work.", "grep -qx hello done || rm done; "+wantsDone)
	}
	r.plays("Work", "echo hello > done")

	// The process dies after each episode, and before its grade is recorded.
	run := r.create()
	for c := range run.plan.cells() {
		tried := run.newTrial(c)
		dir := filepath.Join(r.Out, "running", tried.Task.Name)
		tried.OnVerdict = func(int, oracle.Verdict) { runtime.Goexit() }
		var died sync.WaitGroup
		died.Go(func() { t.Errorf("the trial went on: %v", tried.Run(context.Background(), dir, t.TempDir())) })
		died.Wait()
		how := damage[tried.Task.Name]
		file := filepath.Join(dir, how.file)
		must(0, os.Truncate(file, must(os.Stat(file)).Size()*how.tenths/10))
	}
	r.close()

	summary := r.run()
	for name := range damage {
		want := 4
		if name == "whole" {
			want = 2
		}
		if got := r.expect(runfolder.Bare, name, trial.Graded, 1, ""); got.Paid.ModelCalls != want {
			t.Errorf("%s was paid for with %d calls, want %d", name, got.Paid.ModelCalls, want)
		}
	}
	if summary.Paid.ModelCalls != len(r.requests) {
		t.Errorf("the run counts %d calls, and the provider %d", summary.Paid.ModelCalls, len(r.requests))
	}
	if files.Exists(filepath.Join(r.Out, "running")) {
		t.Error("something is left of the trials that were under way")
	}
}
