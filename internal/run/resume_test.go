package run

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestResumeRunsOnlyWhatIsMissingOrInError(t *testing.T) {
	t.Parallel()
	r := costRig(t)
	r.Resume, r.Budget.MaxModelCalls, r.MaxCost = true, 2, 30*cent
	r.run()
	first := r.file(runfolder.Bare, "a", trial.ResultFile)
	r.expect(runfolder.Bare, "b", trial.Error, -1, "--max-cost")

	r.MaxCost = 0 // the old limit holds
	if s := r.run(); len(r.requests) != 3 || !s.MaxCostReached || s.Resumed != 1 {
		t.Fatalf("%d requests, %+v", len(r.requests), s)
	}
	r.MaxCost, r.Reps, r.Jobs = 500*cent, 2, 3
	s := r.run()
	b := r.expect(runfolder.Bare, "b", trial.Graded, 1, "")
	nominal, _ := b.Usage.Cost()
	paid, _ := b.Paid.Cost()
	total, _ := s.Paid.Cost()
	if len(r.requests) != 12 || total != 120*cent || s.Left != 0 || s.Harnesses[0].Trials != 6 || b.Try != 2 || nominal != 20*cent || paid != 20*cent {
		t.Errorf("%d requests, %+v, and b: %+v", len(r.requests), s, b)
	}
	if b.DiscardedTries() != 0 {
		t.Error("a try that --max-cost ended counts as discarded")
	}
	if r.file(runfolder.Bare, "a", trial.ResultFile) != first || !files.Exists(filepath.Join(r.Out, "tries/none/b/1/1/trace.jsonl")) {
		t.Error("a finished trial ran again, or a failed try is lost")
	}
}

func TestResumeRepeatsOnlyTheGradingOfAFinishedEpisode(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Resume = true
	r.task("task", "Work.", `[ "$ORACLE_KEY" = mended ] && { `+wantsDone+`; }`)
	r.plays("Work", "touch done")
	for _, key := range []string{"broken", "broken", "mended"} {
		r.Sandboxes.Oracle.Env = named("ORACLE_KEY=" + key) // a secret may change
		r.run()
	}
	got := r.expect(runfolder.Bare, "task", trial.Graded, 1, "")
	if got.DiscardedTries() != 0 {
		t.Error("a grading that failed while the tests were down counts as discarded")
	}
	if len(r.requests) != 2 || got.Try != 3 || got.Paid.ModelCalls != 2 || got.Reason != "" || len(holding(r.Out, `"played"`)) > 0 {
		t.Errorf("%d requests, %+v", len(r.requests), got)
	}
}

// A folder that cannot take a trial stands for a full disk.
func TestATrialThatCouldNotBeRecordedIsNotLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Resume = true
	r.task("task", "Work.", wantsDone)
	r.plays("Work", "touch done")
	run, block := r.create(), filepath.Join(r.Out, "trials")
	must(0, os.WriteFile(block, nil, 0o644))
	if _, err := run.Execute(context.Background(), func(*trial.Result) {}); !strings.Contains(fmt.Sprint(err), "--resume") {
		t.Fatalf("got %v", err)
	}
	r.close()
	must(0, os.Remove(block))
	r.run()
	got := r.expect(runfolder.Bare, "task", trial.Graded, 1, "")
	if len(r.requests) != 2 || got.Try != 2 || got.DiscardedTries() != 0 {
		t.Errorf("%d requests, %+v", len(r.requests), got)
	}
}

func TestResumeRefusesChangesByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Resume, r.Reps, r.Sandboxes.Agent.Env = true, 2, named("MODE=a")
	r.task("one", "Work.", wantsDone)
	r.task("two", "Work.", wantsDone)
	r.run()
	was, plan := r.Options, string(must(os.ReadFile(filepath.Join(r.Out, "run.json"))))
	for want, change := range map[string]func(){
		"":                                 func() { r.Jobs, r.Reps = 1, 3 },
		"by --resume":                      func() { r.Resume = false },
		"--reps was 2":                     func() { r.Reps = 1 },
		"--seed was 0, and is now 7":       func() { r.Seed = 7 },
		"--grant was [exec model]":         func() { r.Grant = []abi.Effect{abi.EffectExec} },
		"--max-model-calls was 10":         func() { r.Budget.MaxModelCalls = 11 },
		"--timeout":                        func() { r.Budget.Timeout = budget.Timeout(time.Hour) },
		"--race was false":                 func() { r.Race = true },
		"--share-replies was false":        func() { r.ShareReplies = true },
		"--max-processes":                  func() { r.Sandboxes.Agent.Limits.Processes = 99 },
		"--allow-host":                     func() { r.Sandboxes.Agent.Hosts = must(egress.Parse([]string{"example.org"})) },
		"a value of --agent-env":           func() { r.Sandboxes.Agent.Env = named("MODE=b") },
		"the harness puppet is new":        func() { r.Harnesses = []string{runfolder.Bare, puppet} },
		"the agent builtin is missing":     func() { r.Agents = []agent.Agent{agent.Command("true")} },
		"the task two is missing":          func() { r.Only = []string{"one"} },
		"the model openai/n is new":        func() { r.model, r.Models = "n", nil },
		"base URL of openai/m has changed": func() { r.Models = nil },
		"the task one has changed": func() {
			r.Tasks = t.TempDir()
			r.task("one", "Work.", "true")
			r.task("two", "Work.", wantsDone)
		},
	} {
		r.Options, r.model = was, "m"
		change()
		p, err := r.plan()
		if err == nil {
			p.Close()
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if string(must(os.ReadFile(filepath.Join(r.Out, "run.json")))) != plan {
		t.Error("a refusal changed the run")
	}
}

func TestABaseURLThatNeverWorkedCanBeMended(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Resume = true
	r.task("task", "Work.", wantsDone)
	r.serve = func(w http.ResponseWriter, req *http.Request) bool { http.NotFound(w, req); return true }
	r.run()
	r.serve, r.Models = nil, nil
	r.run()
	r.expect(runfolder.Bare, "task", trial.Graded, 0, "")
}

func TestTwoProcessesCannotWriteOneRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Resume = true
	r.task("task", "Work.", wantsDone)
	r.create()
	second := must(r.plan())
	defer second.Close()
	if _, err := second.Create(); !strings.Contains(fmt.Sprint(err), "another process is writing") {
		t.Errorf("got %v", err)
	}
	r.close()
	must(0, must(second.Create()).Close())
}
