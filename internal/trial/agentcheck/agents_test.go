//go:build tools

package agentcheck

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
)

var (
	only = flag.String("checks", "", "make only the checks whose names match this `pattern`")
	slow = flag.Duration("slow", time.Second, "how long the slow provider and the slow hook take")
)

func options() Options { return Options{Slow: *slow, Only: regexp.MustCompile(*only).MatchString} }

func TestAgents(t *testing.T) {
	agenttest.Each(t, func(t *testing.T, a agent.Agent) { conforms(t, a, options()) })
}

func TestRecipe(t *testing.T) {
	dir := t.TempDir()
	recipe, err := os.ReadFile("../../../examples/agents/pi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "pi.yaml"), recipe, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"node", "node_modules"} {
		if err := os.Symlink(filepath.Join(agenttest.Dir(t), name), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	a, _, err := agent.Find(filepath.Join(dir, "pi.yaml"), agent.Options{})
	if err != nil {
		t.Fatal(err)
	}
	conforms(t, a, options())
}
