package report

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, path string, content any) {
	t.Helper()
	data, raw := content.([]byte)
	if !raw {
		var err error
		data, err = json.Marshal(content)
		must(t, err)
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, data, 0o644))
}

func plan(labels, tasks []string, reps int) runfolder.Record {
	r := runfolder.Record{Format: runfolder.Format, Reps: reps, Models: []runfolder.ModelRecord{{Name: "openai/m"}}}
	for _, l := range labels {
		r.Candidates = append(r.Candidates, runfolder.Candidate{Label: l, Harness: l, Agent: "builtin", Model: "openai/m"})
		r.Harnesses = append(r.Harnesses, runfolder.HarnessRecord{Name: l})
	}
	for _, name := range tasks {
		r.Tasks = append(r.Tasks, runfolder.TaskRecord{Name: name})
	}
	return r
}

func names(stem string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("%s-%d", stem, i+1))
	}
	return all
}

// store writes a run. fill may change a trial's result, and returns its trace, or nil for none. A result whose status
// it clears is left out.
func store(t testing.TB, record runfolder.Record, fill func(r *trial.Result, dir string) []byte) string {
	t.Helper()
	s := runfolder.Folder{Dir: filepath.Join(t.TempDir(), "run"), Record: record}
	put(t, filepath.Join(s.Dir, "run.json"), record)
	for _, c := range s.Candidates {
		for _, task := range s.Tasks {
			for rep := 1; rep <= s.Reps; rep++ {
				usage, dir := budget.Usage{ModelCalls: 2, InputTokens: 1200, OutputTokens: 34}, s.TrialDir(c.Label, task.Name, rep)
				r := &trial.Result{Harness: c.Label, Task: task.Name, Rep: rep, Status: trial.Graded, Reward: new(1.0), Usage: usage, Paid: usage}
				if fill != nil {
					if data := fill(r, dir); data != nil {
						put(t, filepath.Join(dir, trace.File), data)
					}
				}
				if r.Status != "" {
					put(t, filepath.Join(dir, trial.ResultFile), r)
				}
			}
		}
	}
	return s.Dir
}

// write writes a report, by default into a new folder, and returns the folder.
func write(t testing.TB, o Options) string {
	t.Helper()
	if o.Out == "" {
		o.Out = filepath.Join(t.TempDir(), "report")
	}
	r, err := Prepare(o)
	must(t, err)
	_, err = r.Write(t.Context())
	must(t, err)
	return o.Out
}

func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		all[name] = string(data)
		return err
	}))
	return all
}

// hostile breaks out of text, attributes, scripts and titles wherever it is not escaped, and then sets data-pwned.
const hostile = `"'></title></option></select></svg></script><img src=x onerror=document.documentElement.dataset.pwned=1>` + "\u202e\x1b\u2028"
