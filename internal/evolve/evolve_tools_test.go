//go:build tools

package evolve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

func installed(t *testing.T, name string) agent.Agent {
	a, _, err := agent.Find(name, agent.Options{Path: filepath.Join(agenttest.Dir(t), "node_modules", ".bin", name)})
	return must(a, err)
}

func TestClaudeCodeProposes(t *testing.T) {
	t.Parallel()
	findsTheBetterOne(t, installed(t, "claude"))
}

func TestTheOtherAgentsPropose(t *testing.T) {
	t.Parallel()
	for name, provider := range map[string][2]string{"codex": {"openai/p", "/v1"}, "gemini": {"gemini/p", ""}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, careful)
			r.Proposer.Agent, r.Proposer.Model = installed(t, name), r.proposer.model(t, provider[0], provider[1])
			if s := r.expect("iterations", evolution.Seed, evolution.Promoted); !s.Gain || s.Candidates[1].Hypothesis != "Idea 1" {
				t.Errorf("got %q from %+v", s.Verdict, s.Candidates[1])
			}
			r.expectShown("Seen a", "READONLY", "Be bold.", "It builds, and")
		})
	}
}

func TestASeedInRust(t *testing.T) {
	t.Parallel()
	const seed = `cavesson::export!(harness);
fn harness() -> cavesson::Harness<()> { cavesson::Harness::new(()).on_start(|_, start| { start.append_system("Hurry."); }) }`
	edits := []string{"s/append_system/missing/", "s/Hurry/Take care/"}
	r := newRig(t, "")
	r.Iterations, r.Harnesses = len(edits), []string{filepath.Join(t.TempDir(), "seed.rs")}
	must(0, os.WriteFile(r.Harnesses[0], []byte(seed), 0o644))
	r.proposer.rules = func(string) []any {
		return []any{map[string]any{"replies": []any{
			map[string]any{"bash": "sed -i '" + edits[(len(r.proposer.requests)-1)/3] + "' src/lib.rs; ls /reference/guest-sdk/rust/src"},
			map[string]any{"calls": []any{map[string]any{"name": checkTool, "arguments": map[string]any{}}}},
		}}}
	}
	s := r.expect("iterations", evolution.Seed, evolution.Refused, evolution.Promoted)
	if winner := string(must(os.ReadFile(filepath.Join(r.Out, "winner/source/src/lib.rs")))); !s.Gain || !strings.Contains(winner, "Take care.") {
		t.Errorf("got %q for %s", s.Verdict, winner)
	}
	r.expectShown("no method named `missing`", "It builds, and")
}
