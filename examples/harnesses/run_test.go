//go:build linux

package harnesses

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// currentModels has a model for each wire format. On Chat Completions, gpt-5.4-mini accepts tools unless an effort is set,
// and gpt-6.1-terra never does, so each of its episodes has to switch to the Responses API.
var currentModels = []string{"openai/gpt-5.4-mini", "openai/gpt-6.1-terra", "anthropic/claude-sonnet-5-5", "gemini/gemini-3.8-flash"}

func TestExamples(t *testing.T) {
	for _, e := range examples {
		if !e.slow {
			t.Run(e.name, func(t *testing.T) { e.play(t, agent.Builtin, currentModels...) })
		}
	}
}

func TestEveryHarnessIsPlayed(t *testing.T) {
	played := map[string]bool{}
	for _, e := range examples {
		played[e.harness()] = true
	}
	for _, entry := range must(os.ReadDir(".")) {
		if entry.IsDir() && !played[entry.Name()] {
			t.Errorf("%s is missing from the list of examples", entry.Name())
		}
	}
}

// play runs the example with each model, against a server that enforces its provider's rules, and wants the full reward
// every time. It makes one run of them all, since loading the module costs more than a trial does.
func (e example) play(t *testing.T, a agent.Agent, refs ...string) {
	t.Parallel()
	o := run.Options{
		Out: filepath.Join(t.TempDir(), "run"),
		Matrix: run.Matrix{
			Harnesses: []string{e.harness()},
			Agents:    []agent.Agent{a},
			Grant:     []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt},
		},
		TaskChoice: settings.TaskChoice{Tasks: "../tasks/edit-config"},
		Schedule:   settings.Schedule{Reps: 1, Jobs: 1},
		Budget:     budget.PerEpisode{MaxModelCalls: 40, MaxTokens: 10_000_000},
		Services:   run.Services{Builder: build.Builder{CacheDir: filepath.Join(must(os.UserCacheDir()), "cavesson-test")}},
	}
	servers := map[string]*providertest.Server{}
	for _, ref := range refs {
		server := providertest.Start(t, e.rules)
		server.Context = e.context
		servers[ref] = server
		o.Models = append(o.Models, must(model.Resolve(ref, server.BaseURL(ref), providertest.Getenv)))
	}
	if e.prepare != nil {
		e.prepare(t, &o)
	}
	trials := execute(t, o)
	if len(trials) != len(refs) {
		t.Errorf("%d trials ran for %d models", len(trials), len(refs))
	}
	for _, result := range trials {
		t.Run(result.Model, func(t *testing.T) {
			requests := accepted(t, servers[result.Model], e.context > 0)
			if result.Status != trial.Graded || *result.Reward != 1 || result.AgentFailed {
				t.Fatalf("the task is not solved: %+v", result)
			}
			if result.Events != nil && len(result.Events.Mismatches) > 0 {
				t.Errorf("the agent's own account differs: %q", result.Events.Mismatches)
			}
			if e.check != nil {
				e.check(t, requests)
			}
		})
	}
}

func execute(t *testing.T, o run.Options) (trials []*trial.Result) {
	plan, err := run.NewPlan(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	defer plan.Close()
	r := must(plan.Create())
	defer func() { _ = r.Close() }()
	if _, err := r.Execute(t.Context(), func(done *trial.Result) { trials = append(trials, done) }); err != nil {
		t.Error(err)
	}
	return trials
}

// accepted returns the requests that a server took. The only ones that it may have refused are those which nobody could
// have known to be wrong: one that shows that tools need Responses, and one that is too long.
func accepted(t *testing.T, server *providertest.Server, small bool) (requests []*wire.Request) {
	for _, r := range server.Requests() {
		switch {
		case r.Refusal == "":
			requests = append(requests, must(wire.ParseAt(wire.Named(r.Format), r.HTTP.URL.Path, r.Body)))
		case strings.Contains(r.Refusal, "use /v1/responses"):
		case small && len(r.Body) > server.Context && wire.ReadFault(400, r.Refusal).TooLong():
		default:
			t.Errorf("request %d was refused: %s", r.Number, r.Refusal)
		}
	}
	return requests
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
