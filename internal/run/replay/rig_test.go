package replay_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

const (
	bare    = runfolder.Bare
	spotter = "testdata/spotter"
	tweaked = "testdata/tweaked"
)

// plays maps each task's name, which is also its instruction, to the commands that the model runs in it.
type plays map[string][]string

// options returns those of a run with nothing shared, against a provider that has a prompt cache and a known price.
func (p plays) options(t testing.TB, harnesses ...string) run.Options {
	const ref = "anthropic/claude-sonnet-5-5"
	dir, tasks := t.TempDir(), files.Tree{}
	var rules []map[string]any
	for _, name := range slices.Sorted(maps.Keys(p)) {
		tasks.Add(name, files.Tree{"task.toml": nil, "instruction.md": []byte(name), "tests/test.sh": []byte(passes)})
		var replies []map[string]string
		for _, command := range p[name] {
			replies = append(replies, map[string]string{"bash": command})
		}
		rules = append(rules, map[string]any{"task": name, "replies": replies})
	}
	must(0, tasks.Write(dir+"/tasks"))
	provider := providertest.Start(t, string(must(json.Marshal(map[string]any{"rules": rules}))))
	return run.Options{
		Out: dir + "/out",
		Matrix: run.Matrix{
			Harnesses: harnesses,
			Agents:    []agent.Agent{agent.Builtin},
			Models:    []*model.Model{must(model.Resolve(ref, provider.BaseURL(ref), providertest.Getenv))},
			Grant:     []abi.Effect{abi.EffectExec, abi.EffectAttempt},
		},
		TaskChoice: settings.TaskChoice{Tasks: dir + "/tasks"},
		Services:   run.Services{Builder: builder},
		Schedule:   settings.Schedule{Reps: 1, Jobs: 4},
		Budget:     budget.PerEpisode{MaxModelCalls: 50},
	}
}

func execute(t testing.TB, o run.Options) *run.Summary {
	plan := must(run.NewPlan(t.Context(), o))
	defer plan.Close()
	r := must(plan.Create())
	summary := must(r.Execute(context.Background(), func(*trial.Result) {}))
	must(0, r.Close())
	return summary
}

func load(t testing.TB, path string) replay.Harness {
	if path == bare {
		return replay.Harness{}
	}
	h := must(builder.Load(t.Context(), path))
	t.Cleanup(func() { h.Close() })
	return replay.Harness{Module: h.Module}
}

func forecast(t testing.TB, dir, harness string) *replay.Forecast {
	return must(replay.Runs(t.Context(), dir, load(t, harness)))
}

func dollars(u budget.Usage) float64 {
	cost, known := u.Cost()
	if !known {
		panic("the cost is unknown")
	}
	return float64(cost) / float64(budget.Dollar)
}
