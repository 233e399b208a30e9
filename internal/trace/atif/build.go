package atif

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

const notes = "Steps hold what the model saw, after the harness's edits; extra holds the originals. " +
	"The totals include sub-agents, side requests and the harness's own model calls."

// Build returns a valid trajectory for any trace, also a cut or empty one. It fails only if reading does.
func Build(trace io.Reader, info Info) (*Trajectory, error) {
	s, err := transcript.Read(trace)
	if err != nil {
		return nil, fmt.Errorf("reading the trace: %w", err)
	}
	agent := Agent{Name: cmp.Or(info.Agent, "unknown"), Version: cmp.Or(info.Version, "unknown"), Model: info.Model}
	agent.Extra.set(s.Harness != "", "harness", s.Harness)
	root := &Trajectory{SchemaVersion: Version, SessionID: info.SessionID, TrajectoryID: abi.MainConversation, Agent: agent, Notes: notes}
	byName, ids := map[string]*Trajectory{abi.MainConversation: root}, callIDs{}
	for _, e := range s.Entries {
		step := ids.step(e)
		if step == nil {
			continue
		}
		t := byName[e.Conversation]
		if t == nil {
			t = &Trajectory{SchemaVersion: Version, SessionID: info.SessionID, TrajectoryID: fmt.Sprint(len(byName) + 1), Agent: agent}
			t.Extra.set(true, "conversation", e.Conversation)
			byName[e.Conversation], root.Others = t, append(root.Others, t)
		}
		t.add(step)
	}
	if len(root.Steps) == 0 { // the format wants one
		root.add(&Step{Source: "system", Extra: Extra{"placeholder": true}})
	}
	root.conclude(s, info)
	return root, nil
}

func (t *Trajectory) add(s *Step) {
	t.Steps = append(t.Steps, s)
	s.ID = len(t.Steps)
}

func (t *Trajectory) conclude(s *transcript.Transcript, info Info) {
	u := info.Usage
	t.FinalMetrics = &FinalMetrics{u.InputTokens, u.OutputTokens, u.CachedTokens, nil, len(t.Steps), Extra{"model_calls": u.ModelCalls}}
	if cost, known := u.Cost(); known {
		t.FinalMetrics.Cost = &cost
	}
	t.Extra.set(s.End != nil, "end", s.End)
	t.Extra.set(s.Damage != "", "trace_damage", s.Damage)
	for _, e := range s.Entries {
		t.Extra.set(e.Fault != nil, "fault", e.Fault)
	}
}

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

// Readers in Python refuse JSON that nests much deeper, or has much longer numbers.
const (
	maxDepth  = 64
	maxDigits = 1000
)

// object returns a call's arguments if they are a JSON object that others can read, and else an empty one. Encoding
// them anew repairs bytes that are not UTF-8 and halves of surrogate pairs.
func object(arguments string) (_ json.RawMessage, ok bool) {
	var fields map[string]any
	d := json.NewDecoder(strings.NewReader(arguments))
	d.UseNumber()
	if !json.Valid([]byte(arguments)) || d.Decode(&fields) != nil || fields == nil || !readable(fields, maxDepth) {
		return json.RawMessage("{}"), strings.TrimSpace(arguments) == ""
	}
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(fields) // it was just decoded
	return json.RawMessage(strings.TrimSpace(out.String())), true
}

func readable(value any, depth int) bool {
	switch v := value.(type) {
	case json.Number:
		return len(v) <= maxDigits
	case []any:
		for _, item := range v {
			if depth == 0 || !readable(item, depth-1) {
				return false
			}
		}
	case map[string]any:
		for _, item := range v {
			if depth == 0 || !readable(item, depth-1) {
				return false
			}
		}
	}
	return true
}
