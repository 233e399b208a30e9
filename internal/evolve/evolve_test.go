package evolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const (
	instruction = "Please make a file that has the right name in this folder. "
	// The scripted agent does its task only if it is told to take care.
	careful = `s.AppendSystem("Take care.")`
	// This body takes care only on the training tasks, which it recognises by quoting them.
	fitted = `if strings.Contains(s.Instruction, "` + instruction + `Seen") { ` + careful + ` }`
)

func harness(body string) string {
	return "package main\nimport (\"strings\"; \"github.com/cavesson-dev/cavesson/guest-sdk/harness\")\nvar _ = strings.Contains\n" +
		"func init() { harness.OnStart(func(s *harness.Start) { " + body + " }) }\nfunc main() {}\n"
}

// A server is a scripted model provider that records the requests that it gets.
type server struct {
	mu       sync.Mutex
	requests []string
	down     func(request string) bool
	status   int // The HTTP status for a request for which down returns true. The default is 401.
	rules    func(request string) []any
}

func (s *server) model(t testing.TB, ref, base string) *model.Model {
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		s.mu.Lock()
		s.requests, r.Body = append(s.requests, body), io.NopCloser(strings.NewReader(body))
		rules, down := s.rules(body), s.down != nil && s.down(body)
		s.mu.Unlock()
		if down {
			http.Error(w, "no", cmp.Or(s.status, http.StatusUnauthorized))
			return
		}
		must(script.Parse(must(json.Marshal(map[string]any{"rules": rules})))).ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	catalog, prices := model.NewCatalog(func(string) string { return "sk-made-up-0123456789" }), filepath.Join(t.TempDir(), "prices.yaml")
	must(0, os.WriteFile(prices, []byte(ref+": {input: 1, output: 1}"), 0o644))
	catalog.Prices = must(price.Load(prices))
	return must(catalog.Resolve(ref, listener.URL+base))
}

type rig struct {
	Options
	t                testing.TB
	worker, proposer server
}

// newRig sets up an evolution with two training tasks, one validation task and six test tasks. Each proposal is a
// harness whose start hook has the next of the bodies.
func newRig(t testing.TB, bodies ...string) *rig {
	dir, r := t.TempDir(), &rig{t: t}
	tree := files.Tree{"seed.go": []byte(harness("")), "tasks/splits.yaml": []byte("train: [a, b]\nvalidation: [c]\ntest: [d, e, f, g, h, i]")}
	for _, name := range strings.Split("abcdefghi", "") {
		canary := "HELD-OUT "
		if name < "c" {
			canary = "Seen "
		}
		tree.Add("tasks/"+name, files.Tree{
			"task.toml": nil, "instruction.md": []byte(instruction + canary + name),
			"tests/test.sh": []byte("echo ORACLE-CANARY; ls done | wc -l > /logs/verifier/reward.txt"),
		})
	}
	must(0, tree.Write(dir))
	r.worker.rules = func(string) []any {
		return []any{map[string]any{"system": "Take care.", "replies": []any{map[string]any{"bash": "touch done"}}}, map[string]any{"replies": []any{map[string]any{"text": "No."}}}}
	}
	proposals := 0
	r.proposer.rules = func(request string) []any {
		if !strings.Contains(request, "grep -r") { // This is the first request of a proposal.
			proposals++
		}
		return []any{map[string]any{"replies": []any{
			map[string]any{"bash": "grep -rhoE 'ORACLE-.ANARY|HELD-.UT|Seen [ab]|undefined: [a-z]+' /history /reference /harness | sort -u; touch /history/x || echo READ''ONLY\n" +
				"cat > main.go <<'END'\n" + harness(bodies[min(proposals, len(bodies))-1]) + "END"},
			map[string]any{"calls": []any{map[string]any{"name": checkTool, "arguments": map[string]any{}}}},
			map[string]any{"text": fmt.Sprint("Idea ", proposals)},
		}}}
	}
	r.Options = Options{
		Iterations: len(bodies), InFlight: 1,
		Proposer: Proposer{Agent: agent.Builtin, Model: r.proposer.model(t, "anthropic/p", ""), Guidance: "Be bold.", Limits: budget.Limits{ModelCalls: 10, Time: 5 * time.Minute}},
		Options: run.Options{
			Out: filepath.Join(dir, "out"),
			Matrix: run.Matrix{
				Harnesses: []string{filepath.Join(dir, "seed.go")},
				Agents:    []agent.Agent{agent.Builtin},
				Models:    []*model.Model{r.worker.model(t, "openai/m", "/v1")},
			},
			TaskChoice: settings.TaskChoice{Tasks: filepath.Join(dir, "tasks")},
			Schedule:   settings.Schedule{Reps: 1, Jobs: 3, Seed: 1},
			Budget:     budget.PerEpisode{MaxModelCalls: 10},
			Services: run.Services{
				Retry:   gateway.RetryPolicy{First: time.Millisecond, Down: 5 * time.Millisecond, Outage: 5 * time.Millisecond},
				Builder: build.Builder{CacheDir: filepath.Join(must(os.UserCacheDir()), "cavesson-test")},
			},
		},
	}
	return r
}

func (r *rig) try(ctx context.Context) (*Summary, error) {
	e, err := Open(ctx, r.Options)
	if err != nil {
		return nil, err
	}
	s, err := e.Execute(ctx)
	return s, errors.Join(err, e.Close())
}

func (r *rig) expect(stoppedBy string, want ...evolution.Status) *Summary {
	r.t.Helper()
	s, err := r.try(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	var got []evolution.Status
	for _, c := range s.Candidates {
		if !c.IsProbe() {
			got = append(got, c.Status)
		}
	}
	if !slices.Equal(got, want) || s.StoppedBy != stoppedBy {
		r.t.Fatalf("want %v, stopped by %s; got %s", want, stoppedBy, must(json.MarshalIndent(s, "", " ")))
	}
	return s
}

// shown returns the text of the proposer's requests and of every file in the history.
func (r *rig) shown() string {
	all := strings.Join(r.proposer.requests, "")
	must(0, filepath.WalkDir(filepath.Join(r.Out, historyDir), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all += string(must(os.ReadFile(path)))
		}
		return err
	}))
	return all
}

// expectShown checks that the proposer's requests hold these texts, and that no canary is in them or in the history.
func (r *rig) expectShown(wanted ...string) {
	r.t.Helper()
	asked := strings.Join(r.proposer.requests, "")
	for _, want := range wanted {
		if !strings.Contains(asked, want) {
			r.t.Errorf("the proposer never saw %q", want)
		}
	}
	if all := r.shown(); strings.Contains(all, "HELD-OUT") || strings.Contains(all, "ORACLE-CANARY") {
		r.t.Error("the proposer was shown an oracle's output or a held-out task")
	}
}

func findsTheBetterOne(t *testing.T, proposer agent.Agent) {
	r := newRig(t, "missing()", `panic("no")`, "/* the seed again */", fitted, careful)
	r.Proposer.Agent = proposer
	s := r.expect("iterations", evolution.Seed, evolution.Refused, evolution.Refused, evolution.Duplicate, evolution.NotPromoted, evolution.Promoted)
	if c := s.Openings[0].Analysis.Comparisons[0]; !s.Gain || s.Incumbent != 5 || len(s.Openings) != 1 || c.Tasks != 6 || *c.Diff != 1 {
		t.Errorf("got %s", must(json.Marshal(s)))
	}
	if !strings.Contains(s.Verdict, "times the cost") {
		t.Errorf("the gain has no cost: %s", s.Verdict)
	}
	if fit, best := s.Candidates[4], s.Candidates[5]; fit.Training.Mean != 1 || !slices.Equal(fit.Flags, []string{FlagTaskText}) || best.Flags != nil || best.Hypothesis != "Idea 5" {
		t.Errorf("got %+v and %+v", fit, best)
	}
	if !strings.Contains(string(must(os.ReadFile(filepath.Join(r.Out, "winner/source/main.go")))), careful) {
		t.Error("the winner was not exported")
	}
	r.expectShown("Seen a", "undefined: missing", "READONLY", "Be bold.", "It builds, and")
}

func TestAnEvolutionFindsTheBetterOne(t *testing.T) {
	t.Parallel()
	findsTheBetterOne(t, agent.Builtin)
}

// This test is also the control for expectShown: it shows that the canaries can reach the proposer.
func TestWhatTheOperatorReleases(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.NoHoldout, r.ReleaseOracleOutput = true, true
	r.Only = strings.Split("abcdef", "") // Six tasks are the fewest that could show a gain.
	s := r.expect("iterations", evolution.Seed, evolution.Promoted)
	if all := r.shown(); s.Gain || !strings.Contains(s.Verdict, "searched on") || !strings.Contains(all, "HELD-OUT") || !strings.Contains(all, "ORACLE-CANARY") {
		t.Errorf("got %q", s.Verdict)
	}
}

func TestEveryRunHidesTheTestTasks(t *testing.T) {
	t.Parallel()
	r := newRig(t, careful)
	r.TestTasks = t.TempDir()
	must(0, files.Tree{"task.toml": nil, "instruction.md": []byte("Another."), "tests/test.sh": []byte("true")}.Write(r.TestTasks))
	e := must(Open(t.Context(), r.Options))
	defer e.Close()
	if hidden := e.runOptions(task.Train, "any").Sandboxes.Hide; !slices.Contains(hidden, r.TestTasks) {
		t.Errorf("an agent that trains is kept only from %v", hidden)
	}
}
