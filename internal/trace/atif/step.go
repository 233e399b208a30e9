package atif

import (
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// callIDs holds the ids in use. The format wants them unique, and some servers repeat them or give none.
type callIDs map[string]bool

// step returns nil for what the harness did out of the model's sight.
func (ids callIDs) step(e *transcript.Entry) *Step {
	s := &Step{Source: source(e.Role), Message: e.Text}
	switch e.Kind {
	case transcript.Prompt:
	case transcript.Message:
		s.Copied = s.Source == "agent" // the model did not say it here
	case transcript.Reply:
		s.answer(e)
	case transcript.Tool:
		s.Source, s.ModelCalls = "agent", new(0)
	case transcript.History:
		s.history(e.Span)
	default:
		return nil
	}
	s.Extra.set(e.Hook != abi.HookUnspecified, "harness_hook", e.Hook)
	s.Extra.set(e.Original != nil, "original", e.Original)
	s.Extra.set(e.Unsent, "unsent", true)
	s.Extra.set(e.Passing, "withdrawn", true)
	s.Extra.set(e.Images > 0, "images", e.Images)
	for _, c := range e.Calls {
		s.call(ids.unique(c.ID), c)
	}
	return s
}

func source(role abi.Role) string {
	switch role {
	case abi.RoleAssistant:
		return "agent"
	case abi.RoleSystem:
		return "system"
	}
	return "user"
}

func (s *Step) answer(e *transcript.Entry) {
	a := e.Answer
	s.ModelCalls, s.Model = new(1), a.Params.Model
	if a.Params.Effort != abi.EffortUnspecified {
		s.Effort = a.Params.Effort.String()
	}
	if a.Error == nil {
		s.Metrics = &Metrics{a.InputTokens, a.OutputTokens}
	}
	s.Extra.set(a.Error != nil, "error", a.Error)
	s.Extra.set(e.Hook == abi.HookAfterModel, "retried", true)
}

// history tells of messages that were replaced. The earlier steps stay, since the model saw them in their time.
func (s *Step) history(span *transcript.Span) {
	s.Source = "system"
	s.Message = fmt.Sprintf("The harness replaced %d of the history's messages with %d.", len(span.Removed), len(span.Added))
	s.Extra = Extra{"history_edit": Extra{"from": span.From, "to": span.From + len(span.Removed), "messages": len(span.Added)}}
	for _, m := range span.Added {
		r := Result{Content: m.Text, Extra: Extra{"source": source(m.Role)}}
		r.Extra.set(len(m.ToolCalls) > 0, "tool_calls", m.ToolCalls)
		r.Extra.set(len(m.ToolResults) > 0, "tool_results", m.ToolResults)
		r.Extra.set(len(m.Images) > 0, "images", len(m.Images))
		s.observe(r)
	}
}

func (s *Step) call(id string, c *transcript.Call) {
	call := ToolCall{ID: id, Name: c.Name}
	var ok bool
	call.Arguments, ok = object(c.Arguments)
	call.Extra.set(!ok, "raw_arguments", c.Arguments)
	call.Extra.set(id != c.ID, "original_id", c.ID)
	call.Extra.set(c.Rewritten != nil, "rewritten", c.Rewritten)
	s.Source, s.ToolCalls = "agent", append(s.ToolCalls, call)
	if c.Output == nil {
		return
	}
	r := Result{CallID: id, Content: *c.Output}
	r.Extra.set(c.Original != nil, "original", c.Original)
	r.Extra.set(c.Denied, "denied", true)
	r.Extra.set(c.Answered, "answered", true)
	r.Extra.set(c.IsError, "is_error", true)
	r.Extra.set(c.ExitCode != nil, "exit_code", c.ExitCode)
	r.Extra.set(!c.Sent, "unsent", true)
	s.observe(r)
}

func (s *Step) observe(r Result) {
	if s.Observation == nil {
		s.Observation = new(Observation)
	}
	s.Observation.Results = append(s.Observation.Results, r)
}

func (ids callIDs) unique(id string) string {
	id = strings.ToValidUTF8(id, "\ufffd")
	for id == "" || ids[id] {
		id = fmt.Sprintf("%s#%d", id, len(ids)+1)
	}
	ids[id] = true
	return id
}
