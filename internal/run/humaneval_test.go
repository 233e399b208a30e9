//go:build data

package run

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial/oraclecheck"
)

func TestHumanEval(t *testing.T) {
	file := filepath.Join(os.Getenv("CAVESSON_DATA"), "HumanEval.jsonl.gz")
	data, err := os.Open(file)
	if err != nil {
		t.Fatalf("%v; run `make test-data DATA=FOLDER`", err)
	}
	defer data.Close()
	solving := newRig(t)
	for rows := json.NewDecoder(must(gzip.NewReader(data))); rows.More(); {
		var problem struct {
			Prompt   string
			Solution string `json:"canonical_solution"`
		}
		must(0, rows.Decode(&problem))
		solving.plays(problem.Prompt, "cat >> solution.py <<'END_OF_SOLUTION'\n"+problem.Solution+"\nEND_OF_SOLUTION")
	}
	for name, c := range map[string]struct {
		provider string
		rules    []map[string]any
		reward   float64
	}{"canonical, openai": {"openai", solving.rules, 1}, "canonical, anthropic": {"anthropic", solving.rules, 1}, "nothing": {"openai", nil, 0}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "../../examples/harnesses/second-look")
			r.provider, r.rules = c.provider, c.rules
			must(task.ImportHumanEval(file, r.Tasks))
			row := r.run().Harnesses[0]
			if row.Trials != 164 || row.Errors+row.Faults > 0 || *row.Reward != c.reward {
				t.Errorf("got %+v with a mean reward of %v", row, *row.Reward)
			}
		})
	}
}

func TestCheckHumanEval(t *testing.T) {
	r := newRig(t)
	must(task.ImportHumanEval(filepath.Join(os.Getenv("CAVESSON_DATA"), "HumanEval.jsonl.gz"), r.Tasks))
	r.Builder.CacheDir = t.TempDir()
	passed := 0
	must(CheckTasks(t.Context(), r.Options, func(f *oraclecheck.Finding) {
		passed++
		if len(f.Problems) > 0 || len(f.Solution) != 1 {
			t.Errorf("%s: %+v", f.Task, f.Problems)
		}
	}))
	if passed != 164 {
		t.Errorf("%d tasks were checked", passed)
	}
}
