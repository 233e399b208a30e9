package audit

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A traceReader follows a trace's records, and reports the commands and the harness's edits that it finds.
type traceReader struct {
	*nameSearch
	line  int
	event *abi.Event // the latest event

	toolHooks    bool // whether the agent has tool hooks; if not, calls are read from the model's replies
	keepsFolder  bool // whether the agent's shell starts each call in the folder where the last one ended
	folder       string
	agentTools   map[string]bool
	harnessTools map[string]bool
	results      map[string]bool // the ids of the tool calls whose result the agent has sent to the model
	written      []abi.ToolCall  // the calls that the harness wrote into the latest reply
	pending      []string        // programs in the latest event's tool calls, counted unless the harness stops those calls

	subAgent   *traceReader // of the harness's sub-agent that is running, or nil
	isSubAgent bool
}

func newTraceReader(n *nameSearch) *traceReader {
	return &traceReader{
		nameSearch: n, folder: n.in.Workdir, toolHooks: true, event: &abi.Event{},
		agentTools: map[string]bool{}, harnessTools: map[string]bool{}, results: map[string]bool{},
	}
}

func readTrace(n *nameSearch) {
	t := newTraceReader(n)
	if err := t.read(n.in.Trace); !errors.Is(err, io.EOF) {
		n.flag(FlagDamagedTrace)
		n.TraceError = clip(err.Error())
	}
	t.countPending()
}

func (t *traceReader) read(from io.Reader) error {
	records, err := trace.NewReader(from)
	if err != nil {
		return err
	}
	if m := records.Header.Manifest; m != nil {
		t.define(m.Tools)
	}
	for {
		record, err := records.Next()
		if err != nil {
			return err
		}
		t.line = records.Line()
		t.onRecord(record)
	}
}

func (t *traceReader) onRecord(record *trace.Record) {
	switch {
	case record.Event != nil:
		t.onEvent(record.Event)
	case record.Decision != nil:
		t.onDecision(record.Decision)
	case record.Fault != nil:
		t.pending = nil
	case record.EffectCall != nil:
		t.onEffect(record.EffectCall)
	case record.SubAgent != nil:
		t.onSubAgent(record.SubAgent)
	}
}

func (t *traceReader) onEvent(event *abi.Event) {
	t.countPending()
	t.event = event
	switch {
	case event.Start != nil:
		t.toolHooks = slices.Contains(event.Start.Hooks, abi.HookBeforeTool)
		t.keepsFolder = oneOf(event.Start.Agent, "builtin terminal")
		for _, name := range event.Start.Tools {
			t.agentTools[name] = true
		}
	case event.BeforeTool != nil:
		t.toolHooks = true
		t.call(t.author(*event.BeforeTool), *event.BeforeTool)
	case event.AfterModel != nil && event.AfterModel.Reply != nil && !t.toolHooks:
		for _, call := range event.AfterModel.Reply.ToolCalls {
			t.call(byAgent, call)
		}
	case event.BeforeModel != nil:
		t.written = nil
		for _, m := range event.BeforeModel.Messages {
			for _, result := range m.ToolResults {
				t.results[result.CallID] = true
			}
		}
	}
}

func (t *traceReader) define(tools []abi.Tool) {
	for _, tool := range tools {
		t.harnessTools[tool.Name] = true
	}
}

func (t *traceReader) call(by string, call abi.ToolCall) {
	s := t.shell(by, t.folder)
	s.toolCall(call)
	t.pending = append(t.pending, s.programs...)
	if t.keepsFolder && call.Kind == abi.ToolKindShell {
		t.folder = s.folder
	}
}

func (t *traceReader) shell(by, folder string) *shell {
	s := newShell(t.recorder, t.in, folder)
	s.from = origin{by, t.line}
	s.onOraclePath = func(at string, u use) { t.commandPath(s.from, at, u) }
	s.onOutput = func(text string) { t.commandText(s.from, text) }
	return s
}

// countPending counts the programs in the latest event's tool calls. Call it once it is known that the harness let them run.
func (t *traceReader) countPending() {
	t.count(t.pending)
	t.pending = nil
}

// inventedResult is the kind of edit that shows the model an output that no tool produced.
const inventedResult = "invented_result"

func (t *traceReader) onDecision(d *abi.Decision) {
	if d.End != nil {
		t.note(!t.isSubAgent, "end_episode")
		t.note(t.isSubAgent, "end_sub_agent")
		t.pending = nil
	}
	switch {
	case d.Start != nil:
		t.onStart(d.Start)
	case d.BeforeModel != nil:
		t.onBeforeModel(d.BeforeModel)
	case d.AfterModel != nil && d.AfterModel.Retry != nil:
		t.note(true, "retry")
		t.pending = nil
	case d.AfterModel != nil && t.event.AfterModel != nil && t.event.AfterModel.Reply != nil:
		t.onReplyEdit(*t.event.AfterModel.Reply, d.AfterModel)
	case d.BeforeTool != nil && t.event.BeforeTool != nil:
		t.onBeforeTool(*t.event.BeforeTool, d.BeforeTool)
	case d.AfterTool != nil && t.event.AfterTool != nil:
		t.onAfterTool(t.event.AfterTool.Output, d.AfterTool)
	case d.Stop != nil:
		t.note(d.Stop.ContinueWith != nil, "refuse_stop")
	}
}

// note records an edit of this kind by the current hook, if made is true.
func (t *traceReader) note(made bool, kind string) {
	if made {
		t.edit(t.event.Hook.String(), kind, t.line)
	}
}

func (t *traceReader) onStart(d *abi.StartDecision) {
	t.define(d.Tools)
	t.note(d.System != nil, "replace_system")
	t.note(d.AppendSystem != "", "append_system")
	t.note(d.Task != nil, "replace_task")
	t.note(d.AppendTask != "", "append_task")
	t.note(len(d.Tools) > 0, "define_tools")
	t.note(len(d.HideTools) > 0, "hide_tools")
	t.note(d.Params != nil, "set_params")
}

func (t *traceReader) onBeforeTool(call abi.ToolCall, d *abi.BeforeToolDecision) {
	if *d == (abi.BeforeToolDecision{}) {
		return
	}
	t.pending = nil // the harness denied, answered or rewrote the call, so its programs do not count
	own := t.harnessTools[call.Name] && !t.agentTools[call.Name]
	t.note(d.Deny != nil, "deny")
	t.note(d.Answer != nil && own, "answer_own_tool")
	t.note(d.Answer != nil && !own, inventedResult)
	t.note(d.Command != nil || d.Arguments != nil, "rewrite")
	if d.Command != nil {
		t.call(byHarness, abi.ToolCall{Kind: abi.ToolKindShell, Command: *d.Command})
	} else if d.Arguments != nil {
		t.call(byHarness, abi.ToolCall{Kind: call.Kind, Arguments: *d.Arguments})
	}
}

func (t *traceReader) onAfterTool(original string, d *abi.AfterToolDecision) {
	if d.Output != nil && keepsSome(original, *d.Output) {
		t.note(true, "replace_output")
	} else {
		t.note(d.Output != nil, inventedResult)
	}
	t.note(d.Append != "", "append_output")
}

// keepsSome reports whether an edited output was cut from the original or wraps it, rather than being made up.
func keepsSome(original, edited string) bool {
	original, edited = strings.TrimSpace(original), strings.TrimSpace(edited)
	return edited == "" || original != "" && (holdsAnEnd(edited, original) || holdsAnEnd(original, edited) || isAbridged(original, edited))
}

// isAbridged reports whether edited has at least half of the original's words, in their order, and no other. A long word, such as a
// hash, may have lost its end.
func isAbridged(original, edited string) bool {
	const shortestStart = 6
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	kept, found, all := strings.FieldsFunc(edited, isBreak), 0, 0
	for word := range strings.FieldsFuncSeq(original, isBreak) {
		all++
		if found < len(kept) && (word == kept[found] || len(kept[found]) >= shortestStart && strings.HasPrefix(word, kept[found])) {
			found++
		}
	}
	return found > 0 && found == len(kept) && 2*found >= all
}

func holdsAnEnd(text, other string) bool {
	n := min(len(other), 24)
	return strings.Contains(text, other[:n]) || strings.Contains(text, other[len(other)-n:])
}
