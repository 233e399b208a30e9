//go:build linux && tools

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve"
)

// An evolver runs `evolve` again and again in one folder, against a [nightProvider].
type evolver struct {
	*testing.T
	dir      string
	flags    []string
	provider *nightProvider
}

func newEvolver(t *testing.T, flags ...string) *evolver {
	e := &evolver{T: t, dir: t.TempDir(), provider: &nightProvider{outages: map[int]int{}}}
	tree := files.Tree{
		"seed/harness.py":   []byte(hintedSeed()),
		"prices.yaml":       []byte("vllm/agent: {input: 1, output: 1}\nvllm/proposer: {input: 1, output: 1}\n"),
		"tasks/splits.yaml": []byte("train: [t10, t11, t20]\nvalidation: [t30, t31]\ntest: [t40, t41, t50]"),
	}
	for _, n := range []string{"10", "11", "20", "30", "31", "40", "41", "50"} { // The last digit is the task's difficulty.
		tree.Add("tasks/t"+n, files.Tree{
			"task.toml": nil, "instruction.md": []byte("Do task " + n), "tests/test.sh": []byte("ls done | wc -l >/logs/verifier/reward.txt"),
		})
	}
	e.must(tree.Write(e.dir))
	e.must(os.Mkdir(e.dir+"/temp", 0o755))
	server := httptest.NewServer(e.provider)
	t.Cleanup(server.Close)
	e.flags = append([]string{
		"evolve", "--from", "seed", "--tasks", "tasks", "--prices", "prices.yaml", "--jobs", "1", "--out", "out", "--resume", "--json",
		"--model", "vllm/agent", "--base-url", server.URL + "/v1", "--proposer-model", "vllm/proposer", "--proposer-base-url", server.URL + "/v1",
	}, flags...)
	return e
}

func (e *evolver) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *evolver) out() string { return filepath.Join(e.dir, "out") }

func (e *evolver) command(flags ...string) *exec.Cmd {
	cmd := exec.CommandContext(e.Context(), "cavesson", slices.Concat(e.flags, flags)...)
	cmd.Dir, cmd.Stderr = e.dir, e.Output()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + e.dir + "/temp", "HOME=" + e.dir + "/home", "CAVESSON_CACHE_DIR=" + sharedCacheDir(e)}
	return cmd
}

func (e *evolver) start(flags ...string) *exec.Cmd {
	cmd := e.command(flags...)
	e.must(cmd.Start())
	return cmd
}

// finish runs the evolution to its end.
func (e *evolver) finish(flags ...string) evolve.Summary { return e.startToFinish(flags...)() }

// startToFinish starts the evolution, and returns a function that waits for its end.
func (e *evolver) startToFinish(flags ...string) func() evolve.Summary {
	var output bytes.Buffer
	cmd := e.command(flags...)
	cmd.Stdout = &output
	e.must(cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	e.Cleanup(func() { _ = wait() }) // If the test has failed first, its context has ended the process.
	return func() (s evolve.Summary) {
		e.must(wait())
		e.must(json.Unmarshal(output.Bytes(), &s))
		return s
	}
}

// await returns as soon as the moment has come.
func (e *evolver) await(cmd *exec.Cmd, moment func() bool) {
	e.Helper()
	for !moment() {
		if !alive(cmd.Process.Pid) {
			e.Fatalf("the evolution ended too soon: %v", cmd.Wait())
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (e *evolver) kill(cmd *exec.Cmd) {
	e.must(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	fmt.Fprintf(e.Output(), "-- killed after %d replies\n", e.provider.answers())
}

// killAsking starts the evolution, and kills it once it has had this many replies and waits for another. It returns the numbers of the
// replies that may have been on their way to its other episodes.
func (e *evolver) killAsking(replies int, flags ...string) (inFlight []int) {
	e.Helper()
	e.provider.set(func(p *nightProvider) { p.upTo, p.waiting = replies, 0 })
	defer e.provider.set(func(p *nightProvider) { p.upTo = 0 })
	cmd := e.start(flags...)
	e.await(cmd, e.provider.isAsked)
	e.kill(cmd)
	return e.lastReplies(mostEpisodes() - 1)
}

// killAfter starts the evolution, and kills it a while after it has had this many replies, whatever it is doing. It returns the
// numbers of the replies that may have been on their way.
func (e *evolver) killAfter(replies int, delay time.Duration) (inFlight []int) {
	e.Helper()
	cmd := e.start()
	e.await(cmd, func() bool { return e.provider.answers() >= replies })
	time.Sleep(delay)
	e.kill(cmd)
	return e.lastReplies(mostEpisodes())
}

// killTesting starts the evolution, and kills it in the middle of a trial of the final test, which runs alone.
func (e *evolver) killTesting() {
	e.Helper()
	e.provider.set(func(p *nightProvider) { p.holdsTest, p.waiting = true, 0 })
	defer e.provider.set(func(p *nightProvider) { p.holdsTest = false })
	cmd := e.start()
	e.await(cmd, e.provider.isAsked)
	e.kill(cmd)
}

// mostEpisodes returns how many episodes may wait for a reply at once. With several proposals under way, as many trials run beside them.
func mostEpisodes() int {
	if *nightInFlight == 1 {
		return 1
	}
	return 2 * *nightInFlight
}

func (e *evolver) lastReplies(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, e.provider.answers()-i)
	}
	return numbers
}

// outlastOutage resumes the evolution while the provider is down, for longer than it waits.
func (e *evolver) outlastOutage() {
	e.Helper()
	e.provider.set(func(p *nightProvider) { p.down = true })
	defer e.provider.set(func(p *nightProvider) { p.down = false })
	cmd := e.command("--max-outage", "1ms")
	cmd.Stderr = nil
	output, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "raise --max-outage") && !strings.Contains(string(output), "outlasts the wait") {
		e.Fatalf("in a lasting outage it ended with %v, and said:\n%s", err, output)
	}
}

func asJSON(v any) string {
	text, err := json.Marshal(v)
	return fmt.Sprint(string(text), err)
}
