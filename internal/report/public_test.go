package report

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestPublicLeavesOutWhatIsPrivate(t *testing.T) {
	t.Parallel()
	const script, local = "scripted//home/canary-script/m.yaml", "openai//home/canary-weights/m.gguf"
	record := plan([]string{"none@builtin@" + script, "h@builtin@" + local}, names("task", 2), 1)
	record.Models = []runfolder.ModelRecord{{Name: script, Scripted: true, Digest: "sha256:never-script"}, {Name: local}}
	record.Candidates[0].Model, record.Candidates[1].Model = script, local
	record.Harnesses[1].Digest, record.Tasks[0].Digest = "sha256:canary-module", "sha256:never-task"
	record.Tasks[0].Images, record.Modes = []string{"sha256:never-image"}, []string{"lax-mode"}
	record.Skipped = []runfolder.Skipped{{Name: "needs-gpu", Reason: "never-why"}, {Name: "builtin@" + local}}
	must(t, json.Unmarshal([]byte(`{"agents": [{"name": "builtin", "line": "never-line", "identity": "sha256:never-agent"}]}`), &record))
	dir := store(t, record, func(r *trial.Result, dir string) []byte {
		r.Reason, r.Flags, r.TaskDigest, r.Fault = "canary-reason", []string{audit.FlagOutsidePath}, "sha256:never-task", &host.Fault{Cause: "never-cause"}
		put(t, filepath.Join(dir, audit.File), audit.Report{Outside: []audit.Outside{{Path: "/canary-audit"}}, LeftBehind: []string{"never-program"}})
		put(t, filepath.Join(dir, trial.ReceiptFile), "sha256:never-context")
		put(t, filepath.Join(strings.Replace(dir, "/trials/", "/oracle/", 1), "stdout"), "never-oracle")
		return st.Trace(t, st.Busy(" canary-talk")...)
	})
	text := func(dir string) string { return strings.Join(slices.Collect(maps.Values(contents(t, dir))), "") }

	out := write(t, Options{Run: dir})
	full := text(out)
	holds(t, full, "canary-script", "canary-weights", "canary-module", "canary-reason", "canary-audit", "canary-talk")
	if strings.Contains(full, "never-") {
		t.Error("the full report holds what no report may")
	}

	public := text(write(t, Options{Run: dir, Out: out, Public: true, Baseline: record.Candidates[0].Label}))
	holds(t, public, "none@builtin@scripted/local-1", "h@builtin@openai/local-2", "task-2", "lax-mode", "could not run: builtin@openai/local-2, needs-gpu", audit.FlagOutsidePath)
	for _, private := range []string{"canary-", "never-", "sha256", filepath.Dir(dir), "trials/"} {
		if at := strings.Index(public, private); at >= 0 {
			t.Errorf("the public report holds %.60q", public[at:])
		}
	}
}
