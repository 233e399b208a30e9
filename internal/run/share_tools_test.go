//go:build tools

package run

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func (r *rig) use(a agent.Agent) {
	r.Agents[0] = a
	if a.Adapter() != nil {
		r.provider, r.model = map[string]string{"claude": "anthropic", "codex": "openai", "gemini": "gemini"}[a.Name], a.Adapter().Facts().ScriptedModelName
	}
}

func TestRealAgentsShareReplies(t *testing.T) {
	t.Parallel()
	agenttest.Each(t, func(t *testing.T, a agent.Agent) {
		r := stoppers(t)
		r.use(a)
		r.ShareReplies, r.Jobs = true, 3
		s := r.run()
		r.expect("stop3", "task", trial.Graded, 1, "")
		if s.Usage.ModelCalls != 56 || len(r.requests) != 16 {
			t.Errorf("the provider got %d of %d calls, and should have got 16 of 56", len(r.requests), s.Usage.ModelCalls)
		}
	})
}
