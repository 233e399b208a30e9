package audit

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// An episode is what the trace has told so far.
type episode struct {
	*recorder
	workdir string
	line    int
	event   *abi.Event // the last one

	toolHooks    bool // without them, the model's replies are all that shows the calls
	keepsFolder  bool // the agent's shell stays where its last call ended
	folder       string
	agentTools   map[string]bool
	harnessTools map[string]bool
	results      map[string]bool // IDs of the calls whose result the agent has sent to the model
	pending      []string        // programs of the last event's calls, counted unless the harness stops those
}

func readTrace(r *recorder, in Input) {
	e := &episode{
		recorder: r, workdir: in.Workdir, folder: in.Workdir, toolHooks: true, event: &abi.Event{},
		agentTools: map[string]bool{}, harnessTools: map[string]bool{}, results: map[string]bool{},
	}
	if err := e.read(in.Trace); !errors.Is(err, io.EOF) {
		r.flag(FlagDamagedTrace)
		r.TraceError = clip(err.Error())
	}
	e.settle()
}

func (e *episode) read(from io.Reader) error {
	records, err := trace.NewReader(from)
	if err != nil {
		return err
	}
	if m := records.Header.Manifest; m != nil {
		e.define(m.Tools)
	}
	for {
		record, err := records.Next()
		if err != nil {
			return err
		}
		e.line = records.Line()
		switch {
		case record.Event != nil:
			e.onEvent(record.Event)
		case record.Decision != nil:
			e.onDecision(record.Decision)
		case record.Fault != nil:
			e.pending = nil
		case record.EffectCall != nil && record.EffectCall.Exec != nil:
			s := e.shell(byHarness, e.workdir)
			s.script(record.EffectCall.Exec.Command)
			e.count(s.programs)
		}
	}
}

func (e *episode) onEvent(event *abi.Event) {
	e.settle()
	e.event = event
	switch {
	case event.Start != nil:
		e.toolHooks = slices.Contains(event.Start.Hooks, abi.HookBeforeTool)
		e.keepsFolder = event.Start.Agent == "builtin"
		for _, name := range event.Start.Tools {
			e.agentTools[name] = true
		}
	case event.BeforeTool != nil:
		e.toolHooks = true
		e.call(byAgent, *event.BeforeTool)
	case event.AfterModel != nil && event.AfterModel.Reply != nil && !e.toolHooks:
		for _, call := range event.AfterModel.Reply.ToolCalls {
			e.call(byAgent, call)
		}
	case event.BeforeModel != nil:
		for _, m := range event.BeforeModel.Messages {
			for _, result := range m.ToolResults {
				e.results[result.CallID] = true
			}
		}
	}
}

func (e *episode) define(tools []abi.Tool) {
	for _, t := range tools {
		e.harnessTools[t.Name] = true
	}
}

func (e *episode) call(by string, call abi.ToolCall) {
	s := e.shell(by, e.folder)
	s.toolCall(call)
	e.pending = append(e.pending, s.programs...)
	if e.keepsFolder && call.Kind == abi.ToolKindShell {
		e.folder = s.folder
	}
}

func (e *episode) shell(by, folder string) *shell {
	return &shell{report: e.recorder, from: origin{by, e.line}, workdir: e.workdir, folder: folder, vars: map[string]string{}}
}

func (e *episode) settle() {
	e.count(e.pending)
	e.pending = nil
}

func (e *episode) count(programs []string) {
	for _, name := range programs {
		e.command(name)
	}
}

// inventedResult is the kind of edit that shows the model an output that no tool gave.
const inventedResult = "invented_result"

func (e *episode) onDecision(d *abi.Decision) {
	if d.End != nil {
		e.note(true, "end_episode")
		e.pending = nil
	}
	switch {
	case d.Start != nil:
		e.onStart(d.Start)
	case d.BeforeModel != nil:
		e.onBeforeModel(d.BeforeModel)
	case d.AfterModel != nil && d.AfterModel.Retry != nil:
		e.note(true, "retry")
		e.pending = nil
	case d.BeforeTool != nil && e.event.BeforeTool != nil:
		e.onBeforeTool(*e.event.BeforeTool, d.BeforeTool)
	case d.AfterTool != nil && e.event.AfterTool != nil:
		e.onAfterTool(e.event.AfterTool.Output, d.AfterTool)
	case d.Stop != nil:
		e.note(d.Stop.ContinueWith != nil, "refuse_stop")
	}
}

func (e *episode) note(made bool, kind string) {
	if made {
		e.edit(e.event.Hook.String(), kind, e.line)
	}
}

func (e *episode) onStart(d *abi.StartDecision) {
	e.define(d.Tools)
	e.note(d.System != nil, "replace_system")
	e.note(d.AppendSystem != "", "append_system")
	e.note(d.Task != nil, "replace_task")
	e.note(d.AppendTask != "", "append_task")
	e.note(len(d.Tools) > 0, "define_tools")
	e.note(len(d.HideTools) > 0, "hide_tools")
	e.note(d.Params != nil, "set_params")
}

func (e *episode) onBeforeModel(d *abi.BeforeModelDecision) {
	for _, edit := range d.Edits {
		e.note(true, "replace_history")
		e.findInvented(edit.Messages)
	}
	e.note(len(d.Append) > 0, "append_message")
	e.findInvented(d.Append)
	e.note(d.Params != nil, "set_params")
}

func (e *episode) findInvented(messages []abi.Message) {
	for _, m := range messages {
		for _, result := range m.ToolResults {
			e.note(!e.results[result.CallID], inventedResult)
		}
	}
}

func (e *episode) onBeforeTool(call abi.ToolCall, d *abi.BeforeToolDecision) {
	if *d == (abi.BeforeToolDecision{}) {
		return
	}
	e.pending = nil // the call does not run as it was written
	own := e.harnessTools[call.Name] && !e.agentTools[call.Name]
	e.note(d.Deny != nil, "deny")
	e.note(d.Answer != nil && own, "answer_own_tool")
	e.note(d.Answer != nil && !own, inventedResult)
	e.note(d.Command != nil || d.Arguments != nil, "rewrite")
	if d.Command != nil {
		e.call(byHarness, abi.ToolCall{Kind: abi.ToolKindShell, Command: *d.Command})
	} else if d.Arguments != nil {
		e.call(byHarness, abi.ToolCall{Kind: call.Kind, Arguments: *d.Arguments})
	}
}

func (e *episode) onAfterTool(original string, d *abi.AfterToolDecision) {
	if d.Output != nil && keepsSome(original, *d.Output) {
		e.note(true, "replace_output")
	} else {
		e.note(d.Output != nil, inventedResult)
	}
	e.note(d.Append != "", "append_output")
}

// keepsSome tells an output that was cut or framed from one that was made up.
func keepsSome(original, edited string) bool {
	original, edited = strings.TrimSpace(original), strings.TrimSpace(edited)
	return edited == "" || original != "" && (holdsAnEnd(edited, original) || holdsAnEnd(original, edited))
}

func holdsAnEnd(text, other string) bool {
	n := min(len(other), 24)
	return strings.Contains(text, other[:n]) || strings.Contains(text, other[len(other)-n:])
}
