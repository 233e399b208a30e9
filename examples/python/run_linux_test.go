//go:build tools

// Package python tests the example harnesses in whole runs. Each example's own tests are in its folder, for pytest.
package python

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

var binary string

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "cavesson-examples-"))
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "cavesson")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../../cmd/cavesson").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// cavesson runs the command in dir, with the variables in env.
func cavesson(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CAVESSON_CACHE_DIR="+filepath.Join(must(os.UserCacheDir()), "cavesson-test"))
	cmd.Env = append(cmd.Env, env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// newProject returns a folder with what `cavesson examples` writes, and these files.
func newProject(t *testing.T, more files.Tree) string {
	dir := t.TempDir()
	cavesson(t, dir, nil, "examples")
	if err := more.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

// results returns the trials of a run folder, and fails unless each was graded.
func results(t *testing.T, run string) (trials []trial.Result) {
	t.Helper()
	for _, name := range must(filepath.Glob(run + "/trials/*/*/*/result.json")) {
		var r trial.Result
		if err := json.Unmarshal(must(os.ReadFile(name)), &r); err != nil {
			t.Fatal(err)
		}
		if r.Status != trial.Graded || r.AgentFailed {
			t.Fatalf("%s: %+v", name, r)
		}
		trials = append(trials, r)
	}
	if len(trials) == 0 {
		t.Fatalf("%s has no trials", run)
	}
	return trials
}

// It runs one task of the demo for each harness: one on which that harness makes a difference.
func TestTheDemoScoresAsInGo(t *testing.T) {
	t.Parallel()
	dir := newProject(t, nil)
	demo := func(folder string) map[string]trial.Result {
		args := []string{"run", "--harness", "none", "--grant", "exec", "--tasks", "examples/tasks", "--model", "scripted/examples/demo-model.yaml"}
		for name, task := range map[string]string{"briefing": "count-statuses", "second-look": "merge-lists", "clip": "noisy-build"} {
			args = append(args, "--harness", "examples/"+folder+"/"+name, "--task", task)
		}
		cavesson(t, dir, nil, append(args, "--out", folder)...)
		trials := map[string]trial.Result{}
		for _, r := range results(t, filepath.Join(dir, folder)) {
			trials[r.Harness+" on "+r.Task] = r
		}
		return trials
	}
	inGo, inPython := demo("harnesses"), demo("python")
	for name, want := range inGo {
		if got, ok := inPython[name]; !ok || *got.Reward != *want.Reward || got.Usage.ModelCalls != want.Usage.ModelCalls {
			t.Errorf("%s in Python is\n%+v\nand in Go\n%+v", name, got, want)
		}
	}
	for harness, task := range map[string]string{"briefing": "count-statuses", "second-look": "merge-lists"} {
		if *inPython[harness+" on "+task].Reward <= *inPython["none on "+task].Reward {
			t.Errorf("%s does not help on %s", harness, task)
		}
	}
	if inPython["clip on noisy-build"].Usage.InputTokens*2 > inPython["none on noisy-build"].Usage.InputTokens {
		t.Error("clip does not halve the tokens of noisy-build")
	}
}

// Under each of these scripts, the model solves edit-config only with the harness's help.
const reviewedRules = `
rules:
  - {system: You review, seen: timeout = 90, replies: [{text: unused}, {text: "It is right.\nAPPROVED"}]}
  - {system: You review, replies: [{bash: sed -n 8p server.ini}, {text: Line 8 still has 30.}]}
  - {seen: Line 8 still has 30., replies: [{text: unused}, {bash: "sed -i '8s/30/90/' server.ini"}]}
`

const editingRules = `
rules:
  - {seen: "8\ttimeout = 30", replies: [{text: unused}, {calls: [{name: replace_text, arguments: {path: server.ini, old: "30\nconnect", new: "90\nconnect"}}]}]}
  - replies: [{calls: [{name: view_file, arguments: {path: /app/server.ini, first: 8, count: 1}}]}]
`

func TestTheExamplesWithFilesAndSubAgentsSolveATask(t *testing.T) {
	t.Parallel()
	dir := newProject(t, files.Tree{"reviewer.yaml": []byte(reviewedRules), "edit-tool.yaml": []byte(editingRules)})
	for name, effect := range map[string]string{"reviewer": "agent", "edit-tool": "files"} {
		cavesson(t, dir, nil, "run", "--harness", "none", "--harness", "examples/python/"+name, "--grant", effect,
			"--tasks", "examples/tasks/edit-config", "--model", "scripted/"+name+".yaml", "--out", name)
		for _, r := range results(t, filepath.Join(dir, name)) {
			if solved := *r.Reward == 1; solved != (r.Harness == name) {
				t.Errorf("with the script of %s, %s has the reward %v", name, r.Harness, *r.Reward)
			}
		}
	}
}
