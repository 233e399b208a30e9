//go:build linux && tools

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/script"
)

const (
	evolvedSeed = `package main
import "github.com/cavesson-dev/cavesson/guest-sdk/harness"
func init() { harness.OnStart(func(s *harness.Start) { s.AppendSystem("Hurry.") }) }
func main() {}`
	evolvedScript = `rules:
- {task: Improve the harness, replies: [{bash: "sed -i 's/Hurry/Take care/' main.go"}, {text: Care helps.}]}
- {system: Take care., replies: [{bash: touch done}]}
- {replies: [{text: No.}]}`
)

// An evolver runs `evolve` against a model that answers only so many requests, and leaves the next ones waiting.
type evolver struct {
	*testing.T
	dir, url string

	mu                      sync.Mutex
	answered, upTo, waiting int
}

func newEvolver(t *testing.T) *evolver {
	e := &evolver{T: t, dir: t.TempDir()}
	tree := files.Tree{"seed.go": []byte(evolvedSeed), "tasks/splits.yaml": []byte("train: [a, b]\nvalidation: [c]\ntest: [d, e, f, g, h, i]")}
	for _, name := range strings.Split("abcdefghi", "") {
		tree.Add("tasks/"+name, files.Tree{
			"task.toml": nil, "instruction.md": []byte("Do " + name), "tests/test.sh": []byte("ls done | wc -l >/logs/verifier/reward.txt"),
		})
	}
	played, err := script.Parse([]byte(evolvedScript))
	e.must(err)
	e.must(tree.Write(e.dir))
	e.must(os.Mkdir(e.dir+"/temp", 0o755))
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		if e.answered < e.upTo {
			defer e.mu.Unlock()
			e.answered++
			played.ServeHTTP(w, r)
			return
		}
		e.waiting++
		e.mu.Unlock()
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that its client is gone
		<-r.Context().Done()
	}))
	t.Cleanup(provider.Close)
	e.url = provider.URL
	return e
}

func (e *evolver) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *evolver) command(out string, upTo int, args ...string) *exec.Cmd {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.upTo, e.waiting = upTo, 0
	cmd := exec.CommandContext(e.Context(), "cavesson", append([]string{
		"evolve", "--from", "seed.go", "--tasks", "tasks", "--model", "vllm/m", "--base-url", e.url + "/v1",
		"--iterations", "1", "--jobs", "1", "--out", out, "--resume", "--json",
	}, args...)...)
	cmd.Dir, cmd.Stderr = e.dir, e.Output()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + e.dir + "/temp", "HOME=" + e.dir + "/home", "CAVESSON_CACHE_DIR=" + sharedCacheDir(e)}
	return cmd
}

// finish runs the evolution to its end. It returns the summary without its times, and the number of requests answered so far.
func (e *evolver) finish(out string, args ...string) (s evolve.Summary, answered int) {
	output, err := e.command(out, 1<<30, args...).Output()
	e.must(err)
	e.must(json.Unmarshal(output, &s))
	s.Out, s.ElapsedMS = "", 0
	for _, o := range s.Openings {
		o.At = time.Time{}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return s, e.answered
}

// kill starts the evolution, lets the model answer until it has answered upTo requests in all, and kills the process as soon
// as moment returns true.
func (e *evolver) kill(out string, upTo int, moment func() bool) {
	cmd := e.command(out, upTo)
	e.must(cmd.Start())
	for deadline := time.Now().Add(3 * time.Minute); !moment(); time.Sleep(2 * time.Millisecond) {
		if !alive(cmd.Process.Pid) || time.Now().After(deadline) {
			e.Fatalf("the moment after request %d never came", upTo)
		}
	}
	e.must(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
}

// asking reports whether a request is waiting for an answer.
func (e *evolver) asking() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.waiting > 0
}

// graded returns the text of each graded trial's result, by its path.
func (e *evolver) graded(out string) map[string]string {
	paths, err := filepath.Glob(filepath.Join(e.dir, out, "runs/*/trials/*/*/*/result.json"))
	e.must(err)
	results := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		e.must(err)
		if strings.Contains(string(text), `"graded"`) {
			results[path] = string(text)
		}
	}
	return results
}

func TestKillsLoseNothingOfAnEvolution(t *testing.T) {
	t.Parallel()
	// These count the requests up to the end of each stage. The seed makes one in a trial, the proposer makes two, and its
	// candidate makes two in a trial.
	const seeded, proposed, raced, challenged, whole = 2, 2 + 2, 4 + 2*2, 8 + 1 + 2, 11 + 6*(1+2)
	want, paid := newEvolver(t).finish("out")
	if !want.Gain || paid != whole {
		t.Fatalf("with no kill, %d requests gave %q", paid, want.Verdict)
	}

	e, finished := newEvolver(t), map[string]string{}
	hasProposed := func() bool {
		_, err := os.Stat(e.dir + "/out/candidates/c1/proposer")
		return err == nil
	}
	// Each kill falls between two episodes, so not one request may be repeated.
	for _, at := range []struct {
		request int
		moment  func() bool
	}{{seeded - 1, e.asking}, {proposed, hasProposed}, {proposed + 2, e.asking}, {raced + 1, e.asking}, {challenged + 3*(1+2), e.asking}} {
		e.kill("out", at.request, at.moment)
		now := e.graded("out")
		maps.Copy(now, finished) // keep each result as it was first seen
		finished = now
	}
	got, paid := e.finish("out")
	if a, b := asJSON(got), asJSON(want); a != b || paid != whole {
		t.Errorf("%d requests gave\n%s\nand with no kill, %d gave\n%s", paid, a, whole, b)
	}
	now := e.graded("out")
	for path, was := range finished {
		if now[path] != was {
			t.Errorf("%s has been run again", path)
		}
	}
	if len(finished) < 2+4+2+6 {
		t.Errorf("only %d trials were finished before the last kill", len(finished))
	}
}

func asJSON(v any) string {
	text, err := json.Marshal(v)
	return fmt.Sprint(string(text), err)
}

func TestAKillKeepsTheTimeThatWasSpent(t *testing.T) {
	t.Parallel()
	const seeded = 2
	e := newEvolver(t)
	e.kill("out", seeded, func() bool { // the proposer waits for its first answer
		s, err := evolution.Read(e.dir + "/out")
		return err == nil && s != nil && s.ElapsedMS >= 4000
	})
	if s, paid := e.finish("out", "--max-time", "4s"); s.StoppedBy != "time" || paid != seeded {
		t.Errorf("it stopped at its limit on %s, after %d requests", s.StoppedBy, paid)
	}
	// The control: with time left, it does go on.
	if s, _ := e.finish("out", "--max-time", "1h"); !s.Gain {
		t.Errorf("got %q", s.Verdict)
	}
}
