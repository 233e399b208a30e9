// Package transcripttest writes small traces for tests.
package transcripttest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// Trace returns a trace with a header and these records, each given as the value of a [trace.Record] field, such as an *abi.Event.
func Trace(t testing.TB, records ...any) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), trace.File)
	w, err := trace.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	_ = w.Write(trace.Record{Type: trace.TypeHeader, Header: trace.NewHeader(nil)}) // Close reports a failed write
	for _, r := range records {
		_ = w.Write(record(r))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func record(field any) trace.Record {
	switch v := field.(type) {
	case *abi.Event:
		return trace.Record{Type: trace.TypeEvent, Event: v}
	case *abi.Decision:
		return trace.Record{Type: trace.TypeDecision, Decision: v}
	case *abi.EffectCall:
		return trace.Record{Type: trace.TypeEffectCall, EffectCall: v}
	case *abi.EffectReply:
		return trace.Record{Type: trace.TypeEffectReply, EffectReply: v}
	case *host.Fault:
		return trace.Record{Type: trace.TypeFault, Fault: v}
	case *trace.Prompt:
		return trace.Record{Type: trace.TypePrompt, Prompt: v}
	case *trace.Aside:
		return trace.Record{Type: trace.TypeAside, Aside: v}
	}
	return trace.Record{Type: trace.TypeEnd, End: field.(*trace.End)}
}

// Start returns a start event.
func Start(instruction string) *abi.Event {
	return &abi.Event{Hook: abi.HookStart, Start: &abi.Start{Instruction: instruction}}
}

// Request returns a before_model event with these new messages.
func Request(news ...abi.Message) *abi.Event {
	return &abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{Messages: news}}
}

// Reply returns an after_model event.
func Reply(m abi.Message) *abi.Event {
	return &abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{Reply: &m, InputTokens: 100, OutputTokens: 10}}
}

// BeforeTool returns a before_tool event.
func BeforeTool(c abi.ToolCall) *abi.Event {
	return &abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &c}
}

// AfterTool returns an after_tool event.
func AfterTool(c abi.ToolCall, output string) *abi.Event {
	return &abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: &c, Output: output}}
}

// Stop returns a stop event.
func Stop() *abi.Event { return &abi.Event{Hook: abi.HookStop, Stop: new(abi.Stop)} }

// In moves an event to another conversation.
func In(conversation string, e *abi.Event) *abi.Event {
	e.Conversation = conversation
	return e
}

// User returns a message from the user.
func User(text string) abi.Message { return abi.Message{Role: abi.RoleUser, Text: text} }

// Says returns a message from the model.
func Says(text string, calls ...abi.ToolCall) abi.Message {
	return abi.Message{Role: abi.RoleAssistant, Text: text, ToolCalls: calls}
}

// Result returns a message with one tool's output.
func Result(id, output string) abi.Message {
	return abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: id, Output: output}}}
}

// Bash returns a call of the shell tool.
func Bash(id, command string) abi.ToolCall {
	return abi.ToolCall{ID: id, Name: "bash", Kind: abi.ToolKindShell, Command: command, Arguments: `{"command":"` + command + `"}`}
}

// Busy returns the records of an episode in which the harness makes every kind of edit. Each text in them ends with tail.
func Busy(tail string) []any {
	text := func(s string) *string { return new(s + tail) }
	one, two, three := Bash("a"+tail, *text("make")), Bash("b"+tail, *text("rm x")), Bash("c", *text("ls"))
	two.Name += tail
	first := Says(*text("Looking."), one, two)
	start := &abi.StartDecision{AppendTask: *text("Be brief."), HideTools: []string{*text("web")}}
	summary := abi.HistoryEdit{From: 1, To: 4, Messages: []abi.Message{User(*text("Summary."))}}
	return []any{
		Start(*text("Fix it.")),
		&abi.EffectCall{Exec: &abi.ExecCall{Command: *text("pwd")}}, &abi.EffectReply{Exec: &abi.ExecReply{Output: *text("/app")}},
		&abi.Decision{Notes: []string{*text("briefed")}, Start: start},
		&trace.Prompt{System: *text("You code."), Edited: text("You code well.")},
		Request(User("Task: " + *text("Fix it.") + "\n\n" + *text("Be brief."))), Reply(first),
		BeforeTool(one), &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Command: text("make -s")}},
		AfterTool(one, *text("long")), &abi.Decision{AfterTool: &abi.AfterToolDecision{Output: text("short")}},
		BeforeTool(two), &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Deny: text("No.")}},
		Request(first, Result(one.ID, *text("short")), Result(two.ID, *text("No."))), Reply(Says(*text("Hm."))),
		&abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: text("Again.")}},
		Request(Says(*text("Hm.")), User(*text("Again."))),
		&abi.Decision{BeforeModel: &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{summary}, Append: []abi.Message{User(*text("Hurry."))}}},
		&trace.Aside{Conversation: *text("sub-1"), Reply: Says(*text("Helping."), three)},
		In(*text("sub-1"), BeforeTool(three)), In(*text("sub-1"), AfterTool(three, *text("files"))),
		Reply(Says(*text("Done."))), Stop(), &abi.Decision{Stop: &abi.StopDecision{ContinueWith: text("Check.")}},
		Request(Says(*text("Done.")), User("Hook says: "+*text("Check."))), Reply(Says(*text("Checked."))),
		Stop(), &host.Fault{Harness: *text("h"), Hook: abi.HookStop, Cause: *text("panicked")},
		&trace.End{By: "fault", Reason: *text("it panicked"), FinalText: *text("Checked.")},
	}
}
