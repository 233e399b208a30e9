package agentcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// modelHooks returns the scenarios for start, before_model and after_model, which every agent fires.
func (s *suite) modelHooks() []*scenario {
	return []*scenario{s.additions(), replacements(), {
		replies: running("echo one", "touch too-late"),
		decide: func(e *abi.Event) *abi.Decision {
			if e.BeforeModel != nil && e.Turn == 2 {
				return &abi.Decision{End: new("ended-early")}
			}
			return nil
		},
		checks: []check{{"end", "a hook ends the episode", func(o *outcome) {
			o.expect(o.changes.Final == "ended-early" && len(o.requests) == 1 && !o.made("too-late"), "the episode went on")
		}}},
	}}
}

// additions returns a scenario whose decisions only add to the conversation, so each request must extend the one before.
func (s *suite) additions() *scenario {
	sc := &scenario{afterModel: true}
	sc.replies = append(running("echo one", "echo two"), reply{Text: "unwanted-reply"}, calling(shell("echo three")), reply{Text: "final-words"})
	sc.start = &abi.StartDecision{AppendSystem: "added-to-system", AppendTask: "added-to-task"}
	sc.decide = func(e *abi.Event) *abi.Decision {
		switch {
		case e.BeforeModel != nil && e.Turn == 2:
			return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: []abi.Message{{Role: abi.RoleUser, Text: "added-message"}}}}
		case e.AfterModel != nil && e.AfterModel.Reply != nil && e.AfterModel.Reply.Text == "unwanted-reply":
			return &abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: new("try-again")}}
		}
		return nil
	}
	expectOnce := func(o *outcome, text string) {
		n := strings.Count(o.last().Body, text)
		o.expect(n == 1, "the last request holds %q %d times", text, n)
	}
	sc.checks = []check{
		{"start-append", "start adds to the system prompt and the task", func(o *outcome) {
			o.expect(strings.HasSuffix(o.last().System, "added-to-system"), "the system prompt lacks the addition")
			expectOnce(o, "added-to-task")
		}},
		{"before_model-append", "before_model adds a message, which stays", func(o *outcome) { expectOnce(o, "added-message") }},
		{"after_model-retry", "after_model has the model try again", func(o *outcome) {
			expectOnce(o, "try-again")
			o.expect(len(o.requests) == len(sc.replies), "there were %d requests", len(o.requests))
		}},
		{"requests-extend", "each request extends the one before", expectRequestsExtend},
	}
	if s.agent.ToolHooks() {
		sc.checks = append(sc.checks, check{"final-text", "the final text, and any event stream, fit the gateway's record", func(o *outcome) {
			if o.Events != nil && len(o.Events.Mismatches) > 0 {
				o.expect(false, "%s", o.Events.Mismatches[0])
			}
			o.expectFinished()
			o.expect(o.changes.Final == "final-words", "the final text is %q", o.changes.Final)
		}})
	}
	return sc
}

// expectRequestsExtend expects each request to start with the previous one. It compares text, since cache markers move in the JSON.
func expectRequestsExtend(o *outcome) {
	text := func(r *wire.Request) string {
		parts := []string{r.System}
		for _, t := range r.Tools {
			parts = append(parts, t.Name)
		}
		for _, m := range r.Messages {
			parts = append(parts, fmt.Sprint(m.Message))
		}
		return strings.Join(parts, "\n")
	}
	for i := 1; i < len(o.requests); i++ {
		o.expect(strings.HasPrefix(text(o.requests[i]), text(o.requests[i-1])), "request %d does not start with request %d", i+1, i)
	}
	elsewhere := slices.ContainsFunc(o.events, func(e *abi.Event) bool { return e.Conversation != abi.MainConversation })
	o.expect(len(o.requests) > 1 && !elsewhere, "the requests are not one conversation")
}

// replacements returns a scenario whose decisions replace the prompts, the model's parameters and part of the history.
func replacements() *scenario {
	var messages uint32 // how many messages the harness has been shown
	return &scenario{
		instruction: "replaced-task",
		replies:     running("echo old-$((6*7))", "echo new-$((6*7))"),
		start:       &abi.StartDecision{System: new("new-system"), Task: new(usualTask), Params: &abi.ModelParams{MaxOutputTokens: 31337}},
		decide: func(e *abi.Event) *abi.Decision {
			if e.BeforeModel == nil {
				return nil
			}
			from := messages
			messages += uint32(len(e.BeforeModel.Messages))
			if e.Turn != 2 {
				return nil
			}
			summary := []abi.Message{{Role: abi.RoleAssistant, Text: "a-summary"}, {Role: abi.RoleUser, Text: "Go on."}}
			return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{From: from, To: messages, Messages: summary}}}}
		},
		checks: []check{
			{"start-replace", "start replaces the system prompt and the task", func(o *outcome) {
				o.expect(o.last().System == "new-system" && o.sent(usualTask) && !o.sent("replaced-task"), "the old text is still there")
			}},
			{"start-params", "start sets the model's parameters", func(o *outcome) { o.expect(o.sent("31337"), "no request has the limit") }},
			{"before_model-replace", "before_model replaces history, for good", func(o *outcome) {
				o.expectResult("new-42")
				o.expect(strings.Contains(o.last().Body, "a-summary") && !o.sent("old-42"), "the old messages are still there")
			}},
		},
	}
}

// delaysAndFailures returns the scenarios in which an agent must wait for something slow, or the episode must report a failure.
func (s *suite) delaysAndFailures() []*scenario {
	waited := func(o *outcome) {
		o.expectFinished()
		o.expectResult("ran-42")
		o.expect(len(o.requests) == 2, "there were %d requests for 2 turns", len(o.requests))
	}
	// Reject with "too long", which reaches the agent once the model has answered. At most other rejections the gateway ends the episode.
	rejected := func(name, shows string, after time.Duration) *scenario {
		return &scenario{
			replies: running("true"), later: interception{after, "prompt is too long"},
			checks: []check{{name, shows, func(o *outcome) {
				o.expect(o.err == nil && o.AgentFailed, "the episode was ended by %s, and the agent counts as having finished", o.EndedBy)
			}}},
		}
	}
	all := []*scenario{{
		replies: running("echo ran-$((6*7))"), first: interception{after: s.Slow},
		checks: []check{{"slow-provider", "the agent waits for a slow provider", waited}},
	}, {
		replies: running("echo ran-$((6*7))"),
		decide: func(e *abi.Event) *abi.Decision {
			if e.BeforeTool != nil || e.BeforeModel != nil && e.Turn == 1 && !s.agent.ToolHooks() {
				time.Sleep(s.Slow)
			}
			return nil
		},
		checks: []check{{"slow-hook", "and for a slow hook", waited}},
	},
		rejected("model-error", "a rejected request is no success", 0),
		rejected("late-model-error", "nor is one rejected after its stream has opened", min(s.Slow/2, 16*time.Second)),
	}
	if s.agent.Adapter() == nil {
		return all
	}
	return append(all, &scenario{
		replies: running("touch unguarded"), test: agent.Test{DisconnectHooks: true},
		checks: []check{{"no-hooks", "the episode ends, and says so, if hooks never arrive", func(o *outcome) {
			o.expect(o.EndedBy == episode.ByError && o.err != nil && strings.Contains(o.Reason, "never arrived") && len(o.requests) == 0,
				"it was ended by %s after %d requests", o.EndedBy, len(o.requests))
		}}},
	})
}
