package agentcheck

import (
	"cmp"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// trouble is what an episode must bear, or else report.
func (s *suite) trouble() []*scenario {
	once := func(o *outcome) error {
		return cmp.Or(o.finished(), o.told("ran-42"), expect(len(o.requests) == 2, "there were %d requests for 2 turns", len(o.requests)))
	}
	// Most rejections end the episode in error. One that is too long reaches the agent, once the model has answered.
	rejected := func(name, shows string, after time.Duration) *scenario {
		return &scenario{
			replies: runs("true"),
			intercept: func(n int) *answer {
				if n == 1 {
					return nil
				}
				return &answer{after, "prompt is too long"}
			},
			checks: []check{{name, shows, func(o *outcome) error {
				return expect(o.err == nil && o.AgentFailed, "the episode was ended by %s, and the agent counts as having finished", o.EndedBy)
			}}},
		}
	}
	all := []*scenario{{
		replies: runs("echo ran-$((6*7))"),
		intercept: func(n int) *answer {
			if n == 1 {
				return &answer{after: s.Slow}
			}
			return nil
		},
		checks: []check{{"slow-provider", "the agent waits for a slow provider", once}},
	}, {
		replies: runs("echo ran-$((6*7))"),
		decide: func(e *abi.Event) *abi.Decision {
			if e.BeforeTool != nil || e.BeforeModel != nil && e.Turn == 1 && !s.agent.ToolHooks() {
				time.Sleep(s.Slow)
				return &abi.Decision{}
			}
			return nil
		},
		checks: []check{{"slow-hook", "and for a slow hook", once}},
	},
		rejected("model-error", "a rejected request is no success", 0),
		rejected("late-model-error", "nor is one rejected after its stream has opened", min(s.Slow/2, 16*time.Second)),
	}
	if s.agent.Adapter() == nil {
		return all
	}
	return append(all, &scenario{
		replies: runs("touch unguarded"), test: agent.Test{Deaf: true},
		checks: []check{{"no-hooks", "the episode ends, and says so, if hooks never arrive", func(o *outcome) error {
			return expect(o.EndedBy == episode.ByError && o.err != nil && strings.Contains(o.Reason, "never arrived") && len(o.requests) == 0,
				"it was ended by %s after %d requests", o.EndedBy, len(o.requests))
		}}},
	})
}
