//go:build tools

package loops

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const candidate = `package main

// EVOLVE-BLOCK-START

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

func init() {
	harness.OnStop(func(s *harness.Stop) {
		if s.Refused == 0 {
			s.Continue(%s)
		}
	})
}

// EVOLVE-BLOCK-END

func main() {}
`

const (
	advice     = `"Check your work once more."`
	buildError = "undefined: reminder"
)

var broken, better = fmt.Sprintf(candidate, "reminder"), fmt.Sprintf(candidate, advice)

// These are the commands of docs/evolving.md, with other folders and numbers of iterations.
const (
	gepa       = "loops/run_gepa.py loops/seed/main.go --tasks tasks --proposer proposer --output out --iterations"
	openEvolve = "-m openevolve.cli loops/seed/main.go loops/openevolve_adapter.py --config loops/openevolve.yaml --api-base URL --primary-model proposer --output out --iterations"
	shinka     = "loops/run_shinka.py loops/seed/main.go --proposer local/proposer@URL --output out --iterations"
)

func TestTheBetterCandidateWins(t *testing.T) {
	t.Parallel()
	for name, loop := range map[string]struct{ command, iterations, winner string }{
		"gepa":       {gepa, "3", "out/best.go"},
		"openevolve": {openEvolve, "4", "out/best/best_program.go"}, // it asks for two proposals before it scores one
		"shinka":     {shinka, "3", "out/best/main.go"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, mendOnceTold)
			output, err := p.python(loop.command, loop.iterations)
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			if i := slices.IndexFunc(p.asked(), hasBuildError); i < 1 {
				t.Fatalf("the build error should come after the first prompt, and is in number %d:\n%s\n%s", i, p.asked(), output)
			}
			if winner := p.read(loop.winner); !strings.Contains(winner, advice) {
				t.Errorf("the winner is\n%s\n%s", winner, output)
			}
			if all := strings.Join(p.asked(), "\n"); !strings.Contains(all, "fix-script") || strings.Contains(all, "reshape-csv") {
				t.Errorf("the proposer should hear of the training tasks, and of no other:\n%s", all)
			}
		})
	}
}

func hasBuildError(prompt string) bool { return strings.Contains(prompt, buildError) }

// mendOnceTold repeats its mistake until a prompt has shown it the compiler's message.
func mendOnceTold(p *project, _ string) string {
	if slices.ContainsFunc(p.prompts, hasBuildError) {
		return better
	}
	return broken
}

// loseTheModel lets the seed be scored, and makes cavesson fail on the first proposal.
func loseTheModel(p *project, _ string) string {
	if err := os.RemoveAll(p.path("model.yaml")); err != nil {
		p.Error(err)
	}
	return better
}

func TestOurFailureEndsTheEvolution(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{"gepa": gepa, "openevolve": openEvolve} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, loseTheModel)
			output, err := p.python(command, "1")
			if err == nil || len(p.asked()) != 1 || !strings.Contains(output, "cavesson eval ended with status") || !strings.Contains(output, "model.yaml") {
				t.Fatalf("after %d proposals: %v\n%s", len(p.asked()), err, output)
			}
			for _, pattern := range []string{"out/gepa_state.bin", "out/checkpoints/*/programs/*"} {
				files, err := filepath.Glob(p.path(pattern))
				p.must(err)
				for _, file := range files {
					if strings.Contains(p.read(strings.TrimPrefix(file, p.dir)), "Check your work") {
						t.Errorf("%s holds the candidate that was never scored", file)
					}
				}
			}
		})
	}
}

func TestShinkaStoresOurFailureWithNoScore(t *testing.T) {
	p := newProject(t, loseTheModel)
	if output, err := p.python(shinka, "2"); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	rows, err := p.python("-m sqlite3 out/programs.sqlite", "select correct, combined_score from programs order by generation")
	if want := "(1, 0.5)\n(0, None)\n(0, None)\n"; err != nil || rows != want {
		t.Errorf("got %v\n%swant\n%s", err, rows, want)
	}
}

// In this case cavesson does print its JSON, but with a null score.
func TestASpentLimitIsNoScore(t *testing.T) {
	p := newProject(t, mendOnceTold)
	p.write("prices.yaml", "scripted: {input: 1000, output: 1000}\n")
	p.write("cavesson.yaml", p.read("cavesson.yaml")+"prices: prices.yaml\nmax-cost: 0.01\n")
	output, err := p.python("loops/shinka_adapter.py --program_path loops/seed/main.go --results_dir out")
	if err == nil || !strings.Contains(output, "ended with status 1") || !strings.Contains(output, "--max-cost") {
		t.Fatalf("%v\n%s", err, output)
	}
	if metrics := p.read("out/metrics.json"); !strings.Contains(metrics, `"combined_score": null`) {
		t.Errorf("the metrics are %s", metrics)
	}
}
