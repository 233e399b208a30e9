package agentcheck

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func (s *suite) modelHooks() []*scenario {
	return []*scenario{s.additions(), s.replacements(), {
		replies: runs("echo one", "touch too-late"),
		decide: func(e *abi.Event) *abi.Decision {
			if e.BeforeModel != nil && e.Turn == 2 {
				return &abi.Decision{End: new("ended-early")}
			}
			return nil
		},
		checks: []check{{"end", "a hook ends the episode", func(o *outcome) error {
			return expect(o.changes.Final == "ended-early" && len(o.requests) == 1 && !o.made("too-late"), "the episode went on")
		}}},
	}}
}

// additions makes the decisions that keep every request an extension of the one before.
func (s *suite) additions() *scenario {
	sc := &scenario{holdsReplies: true}
	sc.replies = append(runs("echo one", "echo two"), reply{Text: "unwanted-reply"}, uses(shell("echo three")), reply{Text: "final-words"})
	sc.decide = func(e *abi.Event) *abi.Decision {
		switch {
		case e.Start != nil:
			return &abi.Decision{Start: &abi.StartDecision{AppendSystem: "added-to-system", AppendTask: "added-to-task"}}
		case e.BeforeModel != nil && e.Turn == 2:
			return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: []abi.Message{{Role: abi.RoleUser, Text: "added-message"}}}}
		case e.AfterModel != nil && e.AfterModel.Reply != nil && e.AfterModel.Reply.Text == "unwanted-reply":
			return &abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: new("try-again")}}
		}
		return nil
	}
	count := func(o *outcome, text string) error {
		n := strings.Count(o.last().Body, text)
		return expect(n == 1, "the last request holds %q %d times", text, n)
	}
	sc.checks = []check{
		{"start-append", "start adds to the system prompt and the task", func(o *outcome) error {
			return cmp.Or(expect(strings.HasSuffix(o.last().System, "added-to-system"), "the system prompt lacks the addition"), count(o, "added-to-task"))
		}},
		{"before_model-append", "before_model adds a message, which stays", func(o *outcome) error { return count(o, "added-message") }},
		{"after_model-retry", "after_model has the model try again", func(o *outcome) error {
			return cmp.Or(count(o, "try-again"), expect(len(o.requests) == len(sc.replies), "there were %d requests", len(o.requests)))
		}},
		{"requests-extend", "each request extends the one before", (*outcome).extends},
	}
	if s.agent.ToolHooks() {
		sc.checks = append(sc.checks, check{"final-text", "the final text, and any event stream, fit the gateway's record", func(o *outcome) error {
			if o.Events != nil && len(o.Events.Mismatches) > 0 {
				return errors.New(o.Events.Mismatches[0])
			}
			return cmp.Or(o.finished(), expect(o.changes.Final == "final-words", "the final text is %q", o.changes.Final))
		}})
	}
	return sc
}

// extends compares what the model reads, since agents move their cache breakpoints.
func (o *outcome) extends() error {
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
		if !strings.HasPrefix(text(o.requests[i]), text(o.requests[i-1])) {
			return fmt.Errorf("request %d does not start with request %d", i+1, i)
		}
	}
	elsewhere := slices.ContainsFunc(o.events, func(e *abi.Event) bool { return e.Conversation != abi.MainConversation })
	return expect(len(o.requests) > 1 && !elsewhere, "the requests are not one conversation")
}

func (s *suite) replacements() *scenario {
	known := 0
	return &scenario{
		instruction: "replaced-task",
		replies:     runs("echo old-$((6*7))", "echo new-$((6*7))"),
		decide: func(e *abi.Event) *abi.Decision {
			if e.Start != nil {
				params := &abi.ModelParams{MaxOutputTokens: 31337}
				return &abi.Decision{Start: &abi.StartDecision{System: new("new-system"), Task: new(usualTask), Params: params}}
			}
			if e.BeforeModel == nil {
				return nil
			}
			from := known
			known += len(e.BeforeModel.Messages)
			if e.Turn != 2 {
				return nil
			}
			summary := []abi.Message{{Role: abi.RoleAssistant, Text: "a-summary"}, {Role: abi.RoleUser, Text: "Go on."}}
			return &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{From: uint32(from), To: uint32(known), Messages: summary}}}}
		},
		checks: []check{
			{"start-replace", "start replaces the system prompt and the task", func(o *outcome) error {
				return expect(o.last().System == "new-system" && o.sent(usualTask) && !o.sent("replaced-task"), "the old text is still there")
			}},
			{"start-params", "start sets the model's parameters", func(o *outcome) error { return expect(o.sent("31337"), "no request has the limit") }},
			{"before_model-replace", "before_model replaces history, for good", func(o *outcome) error {
				return cmp.Or(o.told("new-42"), expect(strings.Contains(o.last().Body, "a-summary") && !o.sent("old-42"), "the old messages are still there"))
			}},
		},
	}
}
