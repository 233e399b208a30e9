//go:build peers && linux

package bench

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

const (
	trialsName  = "bench-trials"
	trialRounds = 3
)

// trials is the job that measures what a trial costs. Each runner does one trial and then 1+Many, of a task that takes Commands
// commands.
type trials struct {
	Cavesson, Harness, Python, Runners, Task string
	Commands, Many                           int

	model counter
}

// BenchmarkTrialCost has each runner solve and grade the same task against one model server. It reports the medians
// for a command that runs one trial, and for each further trial in one process.
func BenchmarkTrialCost(b *testing.B) {
	cavesson, harness := buildCavesson(b), filepath.Join(b.TempDir(), "clip.wasm")
	prepare(b, cavesson, "build", "../examples/harnesses/clip", "-o", harness)
	python := installed(b, os.Getenv("CAVESSON_TEST_RUNNERS"))
	for _, size := range []struct{ commands, many int }{{1, 200}, {20, 30}} {
		b.Run(fmt.Sprint("commands=", size.commands), func(b *testing.B) {
			work := &trials{
				Cavesson: cavesson, Harness: harness, Python: python, Runners: must(filepath.Abs("runners")),
				Task: writeTask(b, size.commands), Commands: size.commands, Many: size.many,
			}
			costs := figures{}
			for b.Loop() {
				costs.offline(b, trialsName, work, []string{
					"HOME=" + b.TempDir(), "TMPDIR=" + b.TempDir(), "PATH=/usr/bin:/bin", madeUpKey,
					"LITELLM_LOCAL_MODEL_COST_MAP=True", // Otherwise LiteLLM would try to fetch its prices at each start.
				})
			}
			b.ReportMetric(0, "ns/op")
			for name := range costs {
				b.ReportMetric(costs.median(name), name)
			}
		})
	}
}

func (t *trials) measure() (figures, error) {
	t.model.commands = t.Commands
	server := httptest.NewServer(&t.model)
	defer server.Close()
	must(server, os.Setenv("OPENAI_BASE_URL", server.URL+"/v1"))
	runners := map[string]func(n, out string) []string{
		"cavesson": func(n, out string) []string {
			return []string{
				t.Cavesson, "run", "--harness", t.Harness, "--tasks", t.Task, "--model", "openai/gpt-4o", "--base-url", server.URL + "/v1",
				"--jobs", "1", "--reps", n, "--max-trials", n, "--out", out, "--json",
			}
		},
		"mini": func(n, out string) []string { return []string{t.Python, t.Runners + "/with_mini.py", t.Task, n, out} },
		"inspect": func(n, out string) []string {
			return []string{t.Python, t.Runners + "/with_inspect.py", t.Task, n, out}
		},
	}
	costs := figures{}
	for round := range 1 + trialRounds {
		for name, argv := range runners {
			one, err := t.run(argv, 1)
			if err != nil {
				return nil, err
			}
			if round == 0 { // The first round only warms the caches.
				continue
			}
			many, err := t.run(argv, 1+t.Many)
			if err != nil {
				return nil, err
			}
			for unit, value := range map[string]float64{
				"one-ms": one.wall, "one-cpu-ms": one.cpu, "one-MiB": one.memory,
				"next-ms": (many.wall - one.wall) / float64(t.Many), "next-cpu-ms": (many.cpu - one.cpu) / float64(t.Many),
			} {
				costs[name+"-"+unit] = append(costs[name+"-"+unit], value)
			}
		}
	}
	return costs, nil
}

func (t *trials) run(argv func(n, out string) []string, n int) (cost, error) {
	out := must(os.MkdirTemp("", "")) // Keep it: removing it would keep the disk busy during the next run.
	args := argv(strconv.Itoa(n), out+"/out")
	c, output, err := costOf(exec.Command(args[0], args[1:]...))
	// The other runners exit with an error unless every trial passes. Ours reports that in its summary.
	failed := args[0] == t.Cavesson && !bytes.Contains(output, []byte(`"reward": 1,`))
	if calls, _ := t.model.take(); err == nil && (failed || len(calls) != n*(t.Commands+1)) {
		err = fmt.Errorf("%q made %d model calls:\n%s", args, len(calls), output)
	}
	return c, err
}
