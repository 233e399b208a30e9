package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// TestMain keeps image pulls from the user's Docker credentials, which t.Setenv cannot do for a parallel test. It also raises
// the default of -parallel, since these tests spend much of their time waiting on queues.
func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "docker-"))
	defer os.RemoveAll(dir)
	must(0, os.WriteFile(dir+"/config.json", []byte(`{"auths": {"none.invalid": {}}}`), 0o600))
	must(0, os.Setenv("DOCKER_CONFIG", dir))
	must(0, flag.Set("test.parallel", "8"))
	m.Run()
}

var roles = []Role{RoleWorker, RoleGrader}

// wantsDone is a test script that passes if the agent made the file "done".
const wantsDone = "if [ -f done ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"

// A rig is a run with a coordinator and its server, and whichever workers a test adds, all in this process and on loopback.
type rig struct {
	run.Options
	t      testing.TB
	config Config
	c      *Coordinator
	prices price.Table
	rules  []map[string]any
	url    string // the provider's
	// onRequest, if set, is called with the worker's name before the provider answers.
	onRequest func(worker string)

	mu       sync.Mutex
	requests map[string]int // the provider's requests, by the worker's name in their API key
	notes    []string
}

func newRig(t testing.TB, harnesses ...string) *rig {
	dir, key := t.TempDir(), newKey()
	key.signer = must(nkeys.FromSeed([]byte(key.SigningKey)))
	r := &rig{t: t, requests: map[string]int{}, Options: run.Options{
		Out: dir + "/out",
		Matrix: run.Matrix{
			Harnesses: append(harnesses, runfolder.Bare),
			Agents:    []agent.Agent{agent.Builtin},
			Grant:     []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt},
		},
		TaskChoice: settings.TaskChoice{Tasks: dir + "/tasks"},
		Schedule:   settings.Schedule{Reps: 1, Jobs: 3},
		Budget:     budget.PerEpisode{MaxModelCalls: 10, MaxTokens: 1e6},
		Services:   run.Services{Builder: build.Builder{CacheDir: filepath.Join(must(os.UserCacheDir()), "cavesson-test")}},
	}}
	r.config = Config{Key: key, Listen: "127.0.0.1:0", Invites: map[Role]string{RoleWorker: dir + "/invite"}, Note: func(line string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notes = append(r.notes, line)
	}}
	return r
}

func (r *rig) withGraders() *rig {
	r.config.Invites[RoleGrader] = r.config.Invites[RoleWorker] + "-grader"
	return r
}

// task writes a task. more holds pairs of a path and its content.
func (r *rig) task(name, instruction, test string, more ...string) {
	files := files.Tree{"task.toml": nil, "instruction.md": []byte(instruction), "tests/test.sh": []byte(test)}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = []byte(more[i+1])
	}
	r.check(files.Write(filepath.Join(r.Tasks, name)))
}

// scriptCommand has the model run a command on the tasks whose instruction holds task.
func (r *rig) scriptCommand(task, command string) {
	r.rules = append(r.rules, map[string]any{"task": task, "replies": []map[string]string{{"bash": command}}})
}

// catalog returns a catalog whose API key ends in its owner's name. It starts the provider on first use.
func (r *rig) catalog(owner string) *model.Catalog {
	if r.url == "" {
		r.scriptCommand("", "touch done")
		played := must(script.Parse(must(json.Marshal(map[string]any{"rules": r.rules}))))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			who := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer sk-made-up-0123456789-")
			req.Body = io.NopCloser(strings.NewReader(string(must(io.ReadAll(req.Body)))))
			r.mu.Lock()
			r.requests[who]++
			r.mu.Unlock()
			if r.onRequest != nil {
				r.onRequest(who)
			}
			played.ServeHTTP(w, req)
		}))
		r.t.Cleanup(server.Close)
		r.url = server.URL + "/v1"
	}
	catalog := model.NewCatalog(func(string) string { return "sk-made-up-0123456789-" + owner })
	catalog.Prices = r.prices
	return catalog
}

// open starts a coordinator, at the address of any earlier one.
func (r *rig) open() *rig {
	r.t.Helper()
	var c *Coordinator
	var err error
	waitUntil(r.t, func() bool { // another test may have been given the port meanwhile
		c, err = Open(r.t.Context(), r.config)
		return !errors.Is(err, syscall.EADDRINUSE)
	})
	r.check(err)
	r.c, r.Executor = c, c
	r.config.Listen = c.server.Addr().(*net.TCPAddr).String()
	r.t.Cleanup(func() { r.check(c.Close()) })
	return r
}

func (r *rig) workerConfig(role Role, name string) WorkerConfig {
	return WorkerConfig{Invite: must(ReadInvite(r.config.Invites[role])), Name: name, Slots: 2}
}

func (r *rig) newRunner(name string) *runner {
	r.t.Helper()
	m, err := newRunner(r.t.Context(), Machine{Catalog: r.catalog(name), BaseURL: r.url, Builder: r.Builder})
	r.check(err)
	r.t.Cleanup(func() { r.check(m.close()) })
	return m
}

// join adds an honest worker.
func (r *rig) join(role Role, name string) (stop func() error) {
	return r.joinWith(r.workerConfig(role, name), r.newRunner(name).run)
}

// joinWith adds a worker that runs its jobs with h. stop ends the worker, and returns its error.
func (r *rig) joinWith(config WorkerConfig, h jobFunc) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended, dir := make(chan error), r.t.TempDir()
	go func() { ended <- serve(ctx, config, dir, h) }()
	stop = sync.OnceValue(func() error { cancel(); return <-ended })
	r.t.Cleanup(func() { _ = stop() })
	return stop
}

// joinIdle connects a worker that takes no jobs by itself, so that the test can act in its name.
func (r *rig) joinIdle(role Role, name string) *worker {
	r.t.Helper()
	w := &worker{WorkerConfig: r.workerConfig(role, name), quit: func(error) {}}
	w.version = r.c.version
	r.check(w.join(r.t.Context()))
	r.t.Cleanup(w.conn.Close)
	return w
}

// start runs the plan until ctx ends. wait returns its results by harness, task and repetition, and fails if one came twice.
func (r *rig) start(ctx context.Context) (wait func() (map[string]*trial.Result, *run.Summary)) {
	r.t.Helper()
	catalog := r.catalog("coordinator")
	r.Models = []*model.Model{must(catalog.Resolve("openai/m", r.url))}
	plan, err := run.NewPlan(ctx, r.Options)
	r.check(err)
	opened, err := plan.Create()
	r.check(err)
	var summary *run.Summary
	results, ended := map[string]*trial.Result{}, make(chan error, 1)
	go func() {
		var err error
		summary, err = opened.Execute(ctx, func(got *trial.Result) {
			name := filepath.Join(got.Harness, got.Task, strconv.Itoa(got.Rep))
			if results[name] != nil {
				r.t.Errorf("%s was recorded twice", name)
			}
			results[name] = got
		})
		plan.Close()
		ended <- errors.Join(err, opened.Close())
	}()
	return func() (map[string]*trial.Result, *run.Summary) {
		r.t.Helper()
		err := receive(r.t, ended)
		if ctx.Err() == nil {
			r.check(err)
		}
		return results, summary
	}
}

func (r *rig) run() (map[string]*trial.Result, *run.Summary) {
	r.t.Helper()
	return r.start(r.t.Context())()
}

func (r *rig) noted(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(strings.Join(r.notes, "\n"), text)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// forever limits each wait, only so that a test which hangs says where.
const forever = 5 * time.Minute

func receive[T any](t testing.TB, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(forever):
		t.Fatal("nothing came")
	}
	return v
}

func waitUntil(t testing.TB, holds func() bool) {
	t.Helper()
	for begun := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(begun) > forever {
			t.Fatal("it never came to hold")
		}
	}
}

// filesIn maps the paths under dir to their contents.
func filesIn(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path) // it may be gone by now
			files[path[len(dir)+1:]] = string(data)
		}
		return nil
	})
	return files
}
