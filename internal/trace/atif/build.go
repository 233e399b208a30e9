package atif

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

const notes = "Steps hold what the model saw, after the harness's edits; extra holds the originals. " +
	"The totals include sub-agents, side requests and the harness's own model calls."

// Build returns a valid trajectory for any trace, even a cut or empty one. It fails only if the trace cannot be read.
func Build(trace io.Reader, info Info) (*Trajectory, error) {
	s, err := transcript.Read(trace)
	if err != nil {
		return nil, fmt.Errorf("reading the trace: %w", err)
	}
	agent := Agent{Name: cmp.Or(info.Agent, "unknown"), Version: cmp.Or(info.Version, "unknown"), Model: info.Model}
	agent.Extra.setIf(s.Harness != "", "harness", s.Harness)
	root := &Trajectory{SchemaVersion: Version, SessionID: info.SessionID, TrajectoryID: abi.MainConversation, Agent: agent, Notes: notes}
	byName := map[string]*Trajectory{abi.MainConversation: root}
	ids := callIDs{}
	for _, e := range s.Entries {
		step := ids.step(e)
		if step == nil {
			continue
		}
		t := byName[e.Conversation]
		if t == nil {
			t = &Trajectory{SchemaVersion: Version, SessionID: info.SessionID, TrajectoryID: fmt.Sprint(len(byName) + 1), Agent: agent}
			t.Extra = Extra{"conversation": e.Conversation}
			byName[e.Conversation] = t
			root.Others = append(root.Others, t)
		}
		t.add(step)
	}
	if len(root.Steps) == 0 { // the format requires at least one step
		root.add(&Step{Source: "system", Extra: Extra{"placeholder": true}})
	}
	root.addTotals(s, info)
	return root, nil
}

func (t *Trajectory) add(s *Step) {
	t.Steps = append(t.Steps, s)
	s.ID = len(t.Steps)
}

func (t *Trajectory) addTotals(s *transcript.Transcript, info Info) {
	u := info.Usage
	t.FinalMetrics = &FinalMetrics{u.InputTokens, u.OutputTokens, u.CachedTokens, nil, len(t.Steps), Extra{"model_calls": u.ModelCalls}}
	if cost, known := u.Cost(); known {
		t.FinalMetrics.Cost = &cost
	}
	t.Extra.setIf(s.End != nil, "end", s.End)
	t.Extra.setIf(s.Damage != "", "trace_damage", s.Damage)
	for _, e := range s.Entries {
		t.Extra.setIf(e.Fault != nil, "fault", e.Fault)
	}
}

// callIDs holds the tool-call ids in use. The format requires unique ids, but some servers repeat them or give none.
type callIDs map[string]bool

// step converts a transcript's entry to a [Step]. It returns nil for an action of the harness that the model never saw.
func (ids callIDs) step(e *transcript.Entry) *Step {
	s := &Step{Source: source(e.Role), Message: e.Text}
	switch e.Kind {
	case transcript.Prompt:
	case transcript.Message:
		s.Copied = s.Source == "agent" // an assistant's message that no model call of this conversation produced
	case transcript.Reply:
		s.describeReply(e)
	case transcript.Tool:
		s.Source, s.ModelCalls = "agent", new(0)
	case transcript.History:
		s.describeHistoryEdit(e.Span)
	default:
		return nil
	}
	s.Extra.setIf(e.Hook != abi.HookUnspecified, "harness_hook", e.Hook)
	s.Extra.setIf(e.Original != nil, "original", e.Original)
	s.Extra.setIf(e.Unsent, "unsent", true)
	s.Extra.setIf(e.Withdrawn, "withdrawn", true)
	s.Extra.setIf(e.Images > 0, "images", e.Images)
	for _, c := range e.Calls {
		s.addCall(ids.unique(c.ID), c)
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

func (s *Step) describeReply(e *transcript.Entry) {
	a := e.Answer
	s.ModelCalls, s.Model = new(1), a.Params.Model
	if a.Params.Effort != abi.EffortUnspecified {
		s.Effort = a.Params.Effort.String()
	}
	if a.Error == nil {
		s.Metrics = &Metrics{a.InputTokens, a.OutputTokens}
	}
	s.Extra.setIf(a.Error != nil, "error", a.Error)
	s.Extra.setIf(e.Hook == abi.HookAfterModel && !e.Edited, "retried", true)
	if e.OriginalCalls != nil {
		s.Extra.setIf(true, "original_tool_calls", append([]abi.ToolCall{}, *e.OriginalCalls...)) // a list, even if it is empty
	}
}

// describeHistoryEdit makes s describe an edit of the history. Replaced messages keep their own steps, since the model saw them.
func (s *Step) describeHistoryEdit(span *transcript.HistoryEdit) {
	s.Source = "system"
	s.Message = fmt.Sprintf("The harness replaced %d of the history's messages with %d.", len(span.Removed), len(span.Added))
	s.Extra = Extra{"history_edit": Extra{"from": span.From, "to": span.From + len(span.Removed), "messages": len(span.Added)}}
	for _, m := range span.Added {
		r := Result{Content: m.Text, Extra: Extra{"source": source(m.Role)}}
		r.Extra.setIf(len(m.ToolCalls) > 0, "tool_calls", m.ToolCalls)
		r.Extra.setIf(len(m.ToolResults) > 0, "tool_results", m.ToolResults)
		r.Extra.setIf(len(m.Images) > 0, "images", len(m.Images))
		s.addResult(r)
	}
}

func (s *Step) addCall(id string, c *transcript.Call) {
	arguments, ok := argumentsObject(c.Arguments)
	call := ToolCall{ID: id, Name: c.Name, Arguments: arguments}
	call.Extra.setIf(!ok, "raw_arguments", c.Arguments)
	call.Extra.setIf(id != c.ID, "original_id", c.ID)
	call.Extra.setIf(c.Rewritten != nil, "rewritten", c.Rewritten)
	call.Extra.setIf(c.ByHarness, "by_harness", true)
	s.Source = "agent"
	s.ToolCalls = append(s.ToolCalls, call)
	if c.Output == nil {
		return
	}
	r := Result{CallID: id, Content: *c.Output}
	r.Extra.setIf(c.Original != nil, "original", c.Original)
	r.Extra.setIf(c.Denied, "denied", true)
	r.Extra.setIf(c.Answered, "answered", true)
	r.Extra.setIf(c.IsError, "is_error", true)
	r.Extra.setIf(c.ExitCode != nil, "exit_code", c.ExitCode)
	r.Extra.setIf(!c.Sent, "unsent", true)
	s.addResult(r)
}

func (s *Step) addResult(r Result) {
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

// maxDepth and maxDigits limit the nesting and the numbers in a tool call's arguments. Python refuses JSON that is far beyond them.
const (
	maxDepth  = 64
	maxDigits = 1000
)

// argumentsObject returns a call's arguments if they are a JSON object that other programs can read. Otherwise it returns an
// empty object, and ok is false unless the arguments were blank. Encoding them again repairs invalid UTF-8 and lone surrogates.
func argumentsObject(arguments string) (_ json.RawMessage, ok bool) {
	var fields map[string]any
	d := json.NewDecoder(strings.NewReader(arguments))
	d.UseNumber()
	if !json.Valid([]byte(arguments)) || d.Decode(&fields) != nil || fields == nil || !readable(fields, maxDepth) {
		return json.RawMessage("{}"), strings.TrimSpace(arguments) == ""
	}
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(fields) // cannot fail on a value that was just decoded
	return json.RawMessage(strings.TrimSpace(out.String())), true
}

// readable reports whether a decoded JSON value nests at most depth deep, and holds no number longer than maxDigits.
func readable(value any, depth int) bool {
	var items []any
	switch v := value.(type) {
	case json.Number:
		return len(v) <= maxDigits
	case []any:
		items = v
	case map[string]any:
		items = slices.Collect(maps.Values(v))
	}
	return !slices.ContainsFunc(items, func(item any) bool { return depth == 0 || !readable(item, depth-1) })
}
