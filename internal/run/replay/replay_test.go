package replay_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const passes = "echo 1 > /logs/verifier/reward.txt"

var builder = build.Builder{CacheDir: filepath.Join(must(os.UserCacheDir()), "cavesson-test")}

// record runs a real trial of each task under one of run's test harnesses, and returns the folder that holds them.
func record(t *testing.T, harness string, tasks files.Tree) string {
	dir := t.TempDir()
	files := files.Tree{"model.yaml": []byte(`rules: [{replies: [{text: Hm, bash: "head -c 300 /dev/urandom; date +%N"}]}]`)}
	files.Add("tasks", tasks)
	must(0, files.Write(dir))
	plan := must(run.NewPlan(t.Context(), run.Options{
		Out: dir + "/out",
		Matrix: run.Matrix{
			Harnesses: []string{"../testdata/" + harness},
			Agents:    []agent.Agent{agent.Builtin},
			Models:    []*model.Model{must(model.Resolve("scripted/"+dir+"/model.yaml", "", nil))},
			Grant:     []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt},
		},
		TaskChoice: settings.TaskChoice{Tasks: dir + "/tasks"},
		Services:   run.Services{Builder: builder},
		Schedule:   settings.Schedule{Reps: 1, Jobs: 5},
		Budget:     budget.PerEpisode{MaxModelCalls: 3},
	}))
	defer plan.Close()
	r := must(plan.Create())
	must(r.Execute(context.Background(), func(*trial.Result) {}))
	must(0, r.Close())
	return dir + "/out/trials/" + harness
}

func TestReplay(t *testing.T) {
	t.Parallel()
	b, tasks := builder, files.Tree{}
	for name, instruction := range map[string]string{
		"binary": "steer", "effects": "ask", "exec": "exec head -c 99 /dev/urandom", "fault": "panic", "cut-off": "exec sleep 600",
	} {
		tasks.Add(name, files.Tree{"task.toml": nil, "instruction.md": []byte(instruction), "tests/test.sh": []byte(passes)})
	}
	tasks["cut-off/task.toml"] = []byte("[agent]\ntimeout_sec = 2")
	trials := record(t, "puppet", tasks)
	for name, events := range map[string]int{"binary": 8, "effects": 1, "exec": 1, "fault": 5, "cut-off": 0} {
		r, err := replay.Trial(t.Context(), &b, trials+"/"+name+"/1", "")
		if err != nil || r.Difference != nil || !r.FuelCompared || r.Events != events {
			t.Errorf("%s: %+v, %+v, %v", name, r, r.Difference, err)
		}
	}

	for _, c := range []struct{ trial, pattern, replacement, want string }{
		{"binary", `Be brief\."`, `Be long."`, "decision"},
		{"binary", `,"exact":"[^"]*"`, "", "fuel|decision"}, // shows that the trace needs an event's exact bytes
		{"binary", `"fuel":\d+}`, `"fuel":1}`, "fuel"},
		{"binary", `(?m)^{"type":"decision".*\n`, "", "decision"},
		{"binary", `(?m)^{"type":"end".*\n`, "", "cut short"},
		{"binary", `"type":"prompt"`, `type`, "line 4 of the trace is damaged"},
		{"binary", `"format":1`, `"format":99`, "use a newer one"},
		{"binary", `"harness_digest":"sha256:`, `"harness_digest":"../`, "module is not at"},
		{"binary", `\n`, "\r\n\r\n", "none"},
		{"effects", `"text":"a side call"`, `"text":"another"`, "effect"},
		{"effects", `"text":"Hm"`, `"text":"Other"`, "decision"},
		{"fault", `"kind":"panic"`, `"kind":"exit"`, "decision"},
	} {
		file := filepath.Join(trials, c.trial, "1", trace.File)
		original := must(os.ReadFile(file))
		must(0, os.WriteFile(file, regexp.MustCompile(c.pattern).ReplaceAll(original, []byte(c.replacement)), 0o644))
		r, err := replay.Trial(t.Context(), &b, filepath.Dir(file), "")
		got := "none"
		if err != nil {
			got = err.Error()
		} else if r.Difference != nil {
			got = r.Difference.What
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("with %s changed: got %q, want %q", c.pattern, got, c.want)
		}
		must(0, os.WriteFile(file, original, 0o644))
	}

	r, err := replay.Trial(t.Context(), &b, trials+"/binary/1", "../../../examples/harnesses/briefing")
	if err != nil || r.Difference == nil || r.Difference.What != "effect" || r.Difference.Line != 2 || r.FuelCompared {
		t.Errorf("with another harness: %+v, %v", r, err)
	}

	module := must(filepath.Glob(trials + "/../../modules/*"))[0]
	must(0, os.WriteFile(module, must(b.Build(t.Context(), "../../../examples/harnesses/clip")), 0o644))
	if _, err := replay.Trial(t.Context(), &b, trials+"/binary/1", ""); !strings.Contains(fmt.Sprint(err), "is not the module") {
		t.Errorf("with a swapped module: %v", err)
	}
	if _, err := replay.Trial(t.Context(), &b, trials, ""); !errors.Is(err, replay.ErrNoTrial) {
		t.Errorf("with no trace: %v", err)
	}
}

func TestEveryStepAndAttemptIsReplayed(t *testing.T) {
	t.Parallel()
	dir := record(t, "trier", files.Tree{
		"t/task.toml": []byte("[[steps]]\nname = 'one'\n[[steps]]\nname = 'two'"), "t/tests/test.sh": []byte(passes),
		"t/steps/one/instruction.md": []byte("nest"), "t/steps/two/instruction.md": []byte("nest"),
	}) + "/t/1"
	if r, err := replay.Trial(t.Context(), &builder, dir, ""); err != nil || r.Difference != nil || r.Step != 2 || r.Attempt != 0 || r.Events != 4 {
		t.Errorf("got %+v, %v", r, err)
	}
	for part, want := range map[string][2]int{"steps/1": {1, 0}, "steps/1/attempts/1": {1, 1}, ".": {2, 0}, "attempts/1": {2, 1}} {
		file := filepath.Join(dir, part, trace.File)
		original := must(os.ReadFile(file))
		must(0, os.WriteFile(file, regexp.MustCompile(`"fuel":\d+}`).ReplaceAll(original, []byte(`"fuel":1}`)), 0o644))
		if r, err := replay.Trial(t.Context(), &builder, dir, ""); err != nil || r.Difference == nil || [2]int{r.Step, r.Attempt} != want {
			t.Errorf("with the fuel in %s changed: %+v, %v", part, r, err)
		}
		must(0, os.WriteFile(file, original, 0o644))
	}
}

func TestATrialThatNeverBeganSaysSo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(0, files.Tree{trial.ResultFile: nil}.Write(dir))
	if _, err := replay.Trial(t.Context(), &builder, dir, ""); !strings.Contains(fmt.Sprint(err), "never began") {
		t.Errorf("got %v", err)
	}
}
