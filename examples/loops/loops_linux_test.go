//go:build tools

package loops

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// Run by any Python but the guest's, a candidate leaves a file in the project.
const candidate = `# EVOLVE-BLOCK-START

import contextlib

with contextlib.suppress(OSError):
    open("` + escaped + `", "w").close()

from cavesson import harness

message = %s
asked = False


@harness.on_stop
def review(stop):
    global asked
    if not asked:
        asked = True
        stop.continue_with(message)

# EVOLVE-BLOCK-END
`

const (
	advice     = `"Check your work once more."`
	buildError = "name 'reminder' is not defined"
	escaped    = "ran-outside-wasm"
)

var broken, better = fmt.Sprintf(candidate, "reminder"), fmt.Sprintf(candidate, advice)

// These are the commands of docs/evolving.md, with other folders and numbers of iterations.
const (
	gepa       = "loops/run_gepa.py loops/seed/harness.py --proposer proposer --output out --iterations"
	openEvolve = "loops/run_openevolve.py loops/seed/harness.py --proposer proposer --output out --iterations"
	shinka     = "loops/run_shinka.py loops/seed/harness.py --proposer local/proposer@URL --output out --iterations"
)

func TestTheBetterCandidateWins(t *testing.T) {
	t.Parallel()
	for name, loop := range map[string]struct{ command, iterations, winner string }{
		"gepa":       {gepa, "3", "out/best.py"},
		"openevolve": {openEvolve, "4", "out/best/best_program.py"}, // it asks for two proposals before it scores one
		"shinka":     {shinka, "3", "out/best/main.py"},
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
			reference, err := p.python("-m cavesson sdk")
			if err != nil || !strings.Contains(p.asked()[0], strings.TrimSpace(reference)) {
				t.Errorf("the first prompt lacks the SDK's reference (%v):\n%s", err, p.asked()[0])
			}
			checkNoCandidateRan(p, loop.winner)
		})
	}
}

// checkNoCandidateRan then runs the winner in the loop's own Python, as a control.
func checkNoCandidateRan(p *project, winner string) {
	if files.Exists(p.path(escaped)) {
		p.Fatal("a candidate ran outside WebAssembly")
	}
	output, err := p.python(winner)
	if !files.Exists(p.path(escaped)) {
		p.Errorf("the control left no file: %v\n%s", err, output)
	}
}

func hasBuildError(prompt string) bool { return strings.Contains(prompt, buildError) }

// mendOnceTold repeats its mistake until a prompt has shown it the build's message.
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
				stored, err := filepath.Glob(p.path(pattern))
				p.must(err)
				for _, file := range stored {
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
