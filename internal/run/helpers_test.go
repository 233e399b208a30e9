package run

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

const (
	key    = "sk-made-up-0123456789"
	puppet = "testdata/puppet"
	// wantsDone is an oracle that gives 1 for a file named done.
	wantsDone = "if [ -f done ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
)

// The tests' registries need no login, so the user's own Docker settings are not read.
func init() { must(0, os.Setenv("DOCKER_CONFIG", "/nonexistent")) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A rig is a run with real fences, agents and harnesses, against a provider on loopback that plays a script.
type rig struct {
	Options
	t               testing.TB
	provider, model string
	prices          price.Table
	rules           []map[string]any
	// serve may stand in for the provider. It returns false to let the script answer.
	serve func(w http.ResponseWriter, r *http.Request) bool

	close func() // the latest run

	mu       sync.Mutex
	requests []string
}

func newRig(t testing.TB, harnesses ...string) *rig {
	dir := t.TempDir()
	return &rig{t: t, provider: "openai", model: "m", Options: Options{
		Out: filepath.Join(dir, "out"),
		Matrix: Matrix{
			Harnesses: harnesses,
			Agents:    []agent.Agent{agent.Builtin},
			Grant:     []abi.Effect{abi.EffectExec, abi.EffectModel},
		},
		TaskChoice: settings.TaskChoice{Tasks: filepath.Join(dir, "tasks"), Forbidden: task.DefaultForbidden},
		Schedule:   settings.Schedule{Reps: 1, Jobs: 3},
		Budget:     budget.PerEpisode{MaxModelCalls: 10, MaxTokens: 1e6},
		Services: Services{
			Retry:   gateway.RetryPolicy{First: time.Millisecond, Down: 5 * time.Millisecond, Outage: 5 * time.Millisecond, Silent: 2 * time.Second},
			Builder: build.Builder{CacheDir: filepath.Join(must(os.UserCacheDir()), "cavesson-test")},
		},
	}}
}

// task writes a task. more holds pairs of a path and its content.
func (r *rig) task(name, instruction, test string, more ...string) {
	files := files.Tree{"task.toml": nil, "instruction.md": []byte(instruction), "tests/test.sh": []byte(test)}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = []byte(more[i+1])
	}
	if err := files.Write(filepath.Join(r.Tasks, name)); err != nil {
		r.t.Fatal(err)
	}
}

// plays has the model run these commands on the tasks whose instruction holds task.
func (r *rig) plays(task string, commands ...string) {
	var replies []map[string]string
	for _, c := range commands {
		replies = append(replies, map[string]string{"bash": c})
	}
	r.rules = append(r.rules, map[string]any{"task": task, "replies": replies})
}

func (r *rig) plan() (*Plan, error) {
	if r.Models == nil {
		r.provide()
	}
	return NewPlan(context.Background(), r.Options)
}

func (r *rig) provide() {
	r.plays("no task says this", "true")
	played := must(script.Parse(must(json.Marshal(map[string]any{"rules": r.rules}))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body := string(must(io.ReadAll(req.Body)))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
		req.Body = must(req.GetBody())
		r.mu.Lock()
		r.requests = append(r.requests, body)
		r.mu.Unlock()
		if !strings.Contains(req.Header.Get("Authorization")+req.Header.Get("X-Api-Key")+req.Header.Get("X-Goog-Api-Key"), key) {
			http.Error(w, "no key", http.StatusUnauthorized)
		} else if r.serve == nil || !r.serve(w, req) {
			played.ServeHTTP(w, req)
		}
	}))
	r.t.Cleanup(server.Close)
	base := server.URL + map[string]string{"openai": "/v1", "openai-responses": "/v1"}[r.provider]
	catalog := model.NewCatalog(func(string) string { return key })
	catalog.Prices = r.prices
	r.Models = []*model.Model{must(catalog.Resolve(r.provider+"/"+r.model, base))}
}

func (r *rig) create() *Run {
	r.t.Helper()
	plan, err := r.plan()
	if err != nil {
		r.t.Fatal(err)
	}
	run := must(plan.Create())
	r.close = sync.OnceFunc(func() {
		plan.Close()
		if err := run.Close(); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.close)
	return run
}

func (r *rig) run() *Summary {
	r.t.Helper()
	summary, err := r.create().Execute(context.Background(), func(*trial.Result) {})
	r.close()
	if err != nil {
		r.t.Fatal(err)
	}
	return summary
}

func (r *rig) file(harness, task, name string) string {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.Out, "trials", harness, task, "1", name))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(data)
}

// expect checks a stored result. A reward of -1 stands for null.
func (r *rig) expect(harness, task string, status trial.Status, reward float64, reason string) trial.Result {
	r.t.Helper()
	var result trial.Result
	text := r.file(harness, task, trial.ResultFile)
	err := json.Unmarshal([]byte(text), &result)
	got := -1.0
	if result.Reward != nil {
		got = *result.Reward
	}
	if err != nil || result.Status != status || got != reward || !strings.Contains(result.Reason, reason) {
		r.t.Errorf("want %s, %v and %q; got %s", status, reward, reason, text)
	}
	return result
}

func (r *rig) trace(harness, task string) (records []*trace.Record) {
	r.t.Helper()
	from := must(trace.NewReader(strings.NewReader(r.file(harness, task, trace.File))))
	for {
		record, err := from.Next()
		if errors.Is(err, io.EOF) {
			return records
		}
		records = append(records, must(record, err))
	}
}

func (r *rig) finalText(harness, task string) string {
	r.t.Helper()
	records := r.trace(harness, task)
	return records[len(records)-1].End.FinalText
}

// holding lists the files under dir that hold text.
func holding(dir, text string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			paths = append(paths, must(filepath.Rel(dir, path)))
		}
		return nil
	})
	return paths
}
