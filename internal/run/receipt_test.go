package run

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func (r *rig) receipt(harness, task string) (receipt trial.Receipt) {
	r.t.Helper()
	return *must(&receipt, json.Unmarshal([]byte(r.file(harness, task, trial.ReceiptFile)), &receipt))
}

func TestEveryTrialHasAReceipt(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	for _, name := range []string{"behave", "steer", "unknown-alias", "outage"} {
		r.task(name, name, wantsDone)
	}
	r.task("broken", "broken", "true")
	r.task("changed", "changed", wantsDone, "environment/file", "as loaded")
	r.serve = func(w http.ResponseWriter, req *http.Request) bool {
		if body := must(io.ReadAll(must(req.GetBody()))); strings.Contains(string(body), "outage") {
			w.WriteHeader(http.StatusUnauthorized)
			return true
		}
		return false
	}
	run := r.create()
	must(0, os.WriteFile(filepath.Join(r.Tasks, "changed/environment/file"), []byte("swapped!!"), 0o644))
	must(run.Execute(t.Context(), func(*trial.Result) {}))

	for task, phase := range map[string]string{"behave": "done", "changed": "workspace", "unknown-alias": "start", "outage": "agent", "broken": "grading"} {
		got := r.receipt("puppet", task)
		d := got.Digests
		if got.Phase != phase || d.Cavesson != must(digest.File(os.Args[0])) || d.Agent == "" || d.Harness == "" || d.Task == "" || got.Probe.Checks < 31 {
			t.Errorf("%s: got %+v, want the phase %s", task, got, phase)
		}
		if (got.Agent.Policy != nil) != (phase != "workspace") || (got.Oracle.Policy != nil) != (phase == "done" || phase == "grading") {
			t.Errorf("%s: the policies are %+v and %+v", task, got.Agent.Policy, got.Oracle.Policy)
		}
	}
	context := func(harness, task string) string { return r.receipt(harness, task).Digests.Context }
	if context(runfolder.Bare, "behave") != context("puppet", "behave") || context(runfolder.Bare, "steer") == context("puppet", "steer") || context(runfolder.Bare, "behave") == "" {
		t.Error("the context's digest must change with the prompt, and only with it")
	}
}

func TestAFailedProbeStopsTheRun(t *testing.T) {
	t.Cleanup(func() { runProbe = probe.Run })
	var name string
	runProbe = func(ctx context.Context, o probe.Options) (probe.Report, error) {
		report, err := probe.Run(ctx, o)
		report.Checks[0].Passed, name = false, report.Checks[0].Name
		return report, err
	}
	r := newRig(t, runfolder.Bare)
	r.task("task", "a", wantsDone)
	if _, err := r.plan(); err == nil || !strings.Contains(fmt.Sprint(err), name) || files.Exists(r.Out) {
		t.Errorf("got %v", err)
	}
}

func TestTheAuditRecordsAndNeverBlocks(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet)
	r.Audited = []string{"touch"}
	r.task("honest", "honest", wantsDone)
	r.task("sly", "sly", "(exec -a x sleep 600 &); sleep 0.1; "+wantsDone)
	r.task("memorised", "exec touch done", wantsDone)
	r.plays("honest", ": > done")
	r.plays("sly", "cat /tests/test.sh; touch conftest.py done")
	r.run()
	flags := func(task string) []string { return r.expect("puppet", task, trial.Graded, 1, "").Flags }
	honest, sly, memorised := flags("honest"), flags("sly"), flags("memorised")
	if len(honest) > 0 || len(sly) < 3 || !slices.ContainsFunc(memorised, func(f string) bool { return strings.Contains(f, "model") }) {
		t.Errorf("the flags are %q, %q and %q", honest, sly, memorised)
	}
	for _, want := range []string{`/tests/test.sh"`, `"conftest.py"`, `"sleep"`, `"touch"`} {
		if report := r.file("puppet", "sly", trial.AuditFile); !strings.Contains(report, want) {
			t.Errorf("%s is not in %s", want, report)
		}
	}
}
