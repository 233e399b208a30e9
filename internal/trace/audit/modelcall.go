package audit

import (
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/agenttool"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

func (t *traceReader) onBeforeModel(d *abi.BeforeModelDecision) {
	for _, edit := range d.Edits {
		t.note(true, "replace_history")
		t.findInvented(edit.Messages)
	}
	t.note(len(d.Append) > 0, "append_message")
	t.findInvented(d.Append)
	t.note(len(d.AppendOnce) > 0, "append_once")
	t.findInvented(d.AppendOnce)
	t.note(d.System != nil, "replace_system")
	t.note(d.AppendSystem != "", "append_system")
	if d.Tools != nil {
		t.note(true, "set_tools")
		t.define(d.Tools.Add)
	}
	t.note(d.Params != nil, "set_params")
}

// findInvented records each tool result in the harness's messages that the agent itself never sent.
func (t *traceReader) findInvented(messages []abi.Message) {
	for _, m := range messages {
		for _, result := range m.ToolResults {
			t.note(!t.results[result.CallID], inventedResult)
		}
	}
}

// onReplyEdit records an edit of a reply. The calls that the harness wrote into it are the harness's doing, though the agent runs them.
func (t *traceReader) onReplyEdit(reply abi.Message, d *abi.AfterModelDecision) {
	edited := history.Reply(reply, d, t.event.Turn)
	t.note(edited.Text != reply.Text, "replace_reply_text")
	if slices.Equal(edited.ToolCalls, reply.ToolCalls) {
		return
	}
	t.note(true, "replace_tool_calls")
	for _, call := range edited.ToolCalls {
		if !slices.Contains(reply.ToolCalls, call) {
			t.written = append(t.written, agenttool.Written(call, reply.ToolCalls))
		}
	}
	if t.toolHooks {
		return
	}
	t.pending = nil // only the edited reply's programs count
	for _, call := range edited.ToolCalls {
		if slices.Contains(reply.ToolCalls, call) {
			t.countAgain(call)
		}
	}
	for _, call := range t.written { // the agent gets only the arguments, which may say more than the command
		t.call(byHarness, abi.ToolCall{Name: call.Name, Arguments: call.Arguments})
	}
}

// countAgain makes the programs of a call pending again. What else it does has been reported already.
func (t *traceReader) countAgain(call abi.ToolCall) {
	s := newShell(newRecorder(t.in.Commands), t.in, t.folder)
	s.toolCall(call)
	t.pending = append(t.pending, s.programs...)
}

// author returns who wrote a call of the latest reply. It also goes by the command, since Codex gives a call in a script a new id.
func (t *traceReader) author(call abi.ToolCall) string {
	if slices.ContainsFunc(t.written, func(c abi.ToolCall) bool { return c.ID == call.ID || c.Command != "" && c.Command == call.Command }) {
		return byHarness
	}
	return byAgent
}
