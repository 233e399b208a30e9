package run

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestTheRunFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.Reps, r.Out = 2, filepath.Join(r.Out, "odd ?#% name")
	r.task("é a", "one", wantsDone)
	r.task("b:c", "two", wantsDone)
	r.plays("one", "touch done")
	run := r.create()
	seeds := map[uint64][]string{}
	must(run.Execute(t.Context(), func(result *trial.Result) { seeds[result.Seed] = append(seeds[result.Seed], result.Harness) }))
	for seed, harnesses := range seeds {
		if len(seeds) != 4 || len(harnesses) != 2 || harnesses[0] == harnesses[1] {
			t.Errorf("of %d seeds, %d went to %q", len(seeds), seed, harnesses)
		}
	}
	result := r.expect("puppet", "é a", trial.Graded, 1, "")
	r.expect(runfolder.Bare, "b%3Ac", trial.Graded, 0, "")

	var stored runfolder.Record
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(r.Out, "run.json"))), &stored))
	if stored.Format != runfolder.Format || stored.Harnesses[1].Digest != result.HarnessDigest || !files.Exists(runfolder.ModuleFile(r.Out, result.HarnessDigest)) {
		t.Errorf("run.json holds %+v", stored)
	}
	var rows, calls int
	var reward float64
	db := must(sql.Open("sqlite", (&url.URL{Scheme: "file", Path: filepath.Join(r.Out, "ledger.db")}).String()))
	defer db.Close()
	must(0, db.QueryRow("SELECT count(*), sum(model_calls), sum(reward) FROM trials").Scan(&rows, &calls, &reward))
	if rows != 8 || calls != len(r.requests) || reward != 4 || !files.Exists(filepath.Join(r.Out, "ledger.db")) {
		t.Errorf("the ledger has %d rows, %d of %d calls and a reward of %v", rows, calls, len(r.requests), reward)
	}
}

func TestThePreflightStopsARunAndWritesNothing(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*rig){
		"":                                 func(*rig) {},
		"puppet needs the exec effect":     func(r *rig) { r.Grant = nil },
		"puppet needs the after_tool hook": func(r *rig) { r.Agents[0] = agent.Command("true") },
		`are both named "puppet"`:          func(r *rig) { r.Harnesses = append(r.Harnesses, puppet+"/") },
		"there is no harness at":           func(r *rig) { r.Harnesses = []string{"missing"} },
		"helpers_test: it does not build":  func(r *rig) { r.Harnesses = []string{"helpers_test.go"} },
		"reference_solution.py":            func(r *rig) { r.task("leaky", "a", "true", "environment/reference_solution.py", "") },
		"is inside the tasks":              func(r *rig) { r.Out = filepath.Join(r.Tasks, "out") },
		"workdir cannot be":                func(r *rig) { r.task("bad", "a", "true", "task.toml", "[environment]\nworkdir = '/tests'") },
		"a duration such as":               func(r *rig) { r.Sandboxes.Agent.Env = named("CAVESSON_TOOL_TIMEOUT=30") },
		"raise --max-disk": func(r *rig) {
			r.Sandboxes.Agent.Limits.DiskBytes = 1 << 20
			r.task("large", "a", "true", "environment/file", strings.Repeat("a", 2<<20))
		},
		"task.toml:1":                       func(r *rig) { r.task("bad", "a", "true", "task.toml", "= 1") },
		`did you mean "good"`:               func(r *rig) { r.Only = []string{"god"} },
		"a run holds at most 10000000 tria": func(r *rig) { r.Reps = 1 << 62 },
	} {
		r := newRig(t, puppet)
		r.task("good", "a", wantsDone)
		spoil(r)
		plan, err := r.plan()
		if err == nil {
			plan.Close()
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) || files.Exists(r.Out) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnInterruptedTrialIsAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.Jobs, r.Reps = 1, 3
	r.task("task", "a", wantsDone)
	ctx, interrupt := context.WithCancelCause(t.Context())
	cause := errors.New("interrupted")
	r.serve = func(_ http.ResponseWriter, req *http.Request) bool {
		interrupt(cause)
		<-req.Context().Done()
		return true
	}
	summary, err := r.create().Execute(ctx, func(*trial.Result) {})
	if !errors.Is(err, cause) || summary.Harnesses[0].Trials != 1 {
		t.Errorf("got %+v, %v", summary, err)
	}
	r.expect(runfolder.Bare, "task", trial.Error, -1, "interrupted")
}

func TestTheExampleTasksNeedTheirSolutions(t *testing.T) {
	t.Parallel()
	for _, solve := range []bool{true, false} {
		r := newRig(t, runfolder.Bare)
		r.Tasks = "../../examples/tasks"
		var tasks []*task.Task
		for _, dir := range must(task.Find(r.Tasks)) {
			tasks = append(tasks, must(task.Load(dir)))
		}
		line := "case $(cat $CAVESSON_INSTRUCTION_FILE) in\n"
		quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
		for _, task := range tasks {
			line += fmt.Sprintf("%s) bash -c %s;;\n", quote(strings.TrimRight(task.Instruction, "\n")), quote(string(must(os.ReadFile(task.Dir+"/solution/solve.sh")))))
		}
		want := 1.0
		r.Agents[0] = agent.Command(line + "esac")
		if !solve {
			r.Agents[0], want = agent.Command("true"), 0
		}
		r.run()
		for _, task := range tasks {
			r.expect(runfolder.Bare, task.Name, trial.Graded, want, "")
		}
	}
}
