// Package agenttest gives tests the agents that `make test-all` installs, and never a user's own.
package agenttest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
)

// Dir returns the folder in which `make test-all` has installed node and the agents' node_modules.
func Dir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("CAVESSON_TEST_AGENTS")
	if dir == "" {
		t.Fatal("this test needs the pinned agents; run make test-all")
	}
	return dir
}

// Each runs test as a subtest for the built-in agent and for every agent that has an adapter.
func Each(t *testing.T, test func(*testing.T, agent.Agent)) {
	for _, name := range agent.Names() {
		t.Run(name, func(t *testing.T) {
			a, _, err := agent.Find(name, agent.Options{Path: filepath.Join(Dir(t), "node_modules", ".bin", name)})
			if err != nil {
				t.Fatal(err)
			}
			test(t, a)
		})
	}
}
