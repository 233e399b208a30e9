package evolve

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// The proposer reads 100 KB, through a provider that refuses any request of more than 60 KB.
func TestTheProposerSurvivesAFullContext(t *testing.T) {
	t.Parallel()
	steps := append(slices.Repeat([]any{bashStep("seq 10000 11666")}, 10), writeStep(careful), map[string]any{"text": "An idea."})
	windows := map[string]int64{"anthropic/claude-sonnet-5-5": 15_000, "openai/gpt-6-luna": 0, "gemini/gemini-3.8-flash": 0} // 0 is unknown.
	for ref, window := range windows {
		t.Run(ref, func(t *testing.T) {
			t.Parallel()
			r := newToolRig(t)
			provider := providertest.Start(t, string(must(json.Marshal(map[string]any{"rules": []any{map[string]any{"replies": steps}}}))))
			provider.Context = 60_000
			r.Proposer.Model = must(model.Resolve(ref, provider.BaseURL(ref), providertest.Getenv))
			r.Proposer.Model.Traits.MaxInput = window
			c := must(r.proposeOnce(t.Context())).Candidates[1]
			if c.Status != evolution.Racing || c.Hypothesis != "An idea." || (window == 0) != (len(provider.Refusals()) > 0) {
				t.Errorf("got %+v after the refusals %q", c, provider.Refusals())
			}
			if window == 0 {
				return
			}
			// The control: the same episode fails without our hooks.
			r.Resume = true
			e := must(Open(t.Context(), r.Options))
			defer e.Close()
			must(0, e.updateHistory())
			config := must(e.proposerEpisode(t.Context(), c, must(e.scratch.Make())))
			config.StandIn = nil
			if o := must(episode.Run(t.Context(), config, t.TempDir())); !strings.Contains(o.Reason, "too long") {
				t.Errorf("the control ended with %q", o.Reason)
			}
		})
	}
}
