package audit

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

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
