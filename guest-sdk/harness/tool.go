package harness

import (
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

type (
	// Tool describes a tool that the harness offers the model. Its Schema is a JSON Schema of type "object".
	Tool = abi.Tool
	// Call is the model's request to use a tool: its ID, Name, Arguments (JSON), Kind and, for a shell, Command.
	Call = abi.ToolCall
	// Result is what a [Message] tells the model of a call: its CallID, Output and IsError.
	Result = abi.ToolResult
	// Kind says what a tool does, whatever the agent calls it.
	Kind = abi.ToolKind
)

// The kinds of tool.
const (
	KindOther = abi.ToolKindOther
	KindShell = abi.ToolKindShell
	KindRead  = abi.ToolKindRead
	KindEdit  = abi.ToolKindEdit
)

// ShellCall returns a call to the agent's shell, whatever its name, for [ModelReply.ReplaceToolCalls].
func ShellCall(command string) Call { return Call{Kind: KindShell, Command: command} }

var answers = map[string]func(*ToolCall){}

// DefineTool offers the model a tool. answer gets its calls, after any [BeforeTool] hooks, and must call
// [ToolCall.Answer] or [ToolCall.Deny].
func DefineTool(t Tool, answer func(*ToolCall)) {
	mustBeInInit()
	declare(&manifest.Hooks, abi.HookBeforeTool)
	manifest.Tools = append(manifest.Tools, t)
	answers[t.Name] = answer
}

// ToolCall is a tool call that has not run yet. Once it is denied or answered, later hooks do not see it.
type ToolCall struct {
	Event
	Call
}

func runBeforeTool(c *ToolCall) {
	for _, f := range beforeTool {
		f(c)
		if c.settled() {
			return
		}
	}
	if answer := answers[c.Name]; answer != nil {
		answer(c)
	}
}

func (c *ToolCall) settled() bool {
	d := c.decision.BeforeTool
	return d != nil && (d.Deny != nil || d.Answer != nil)
}

// Deny keeps the call from running, and tells the model why, as an error.
func (c *ToolCall) Deny(reason string) {
	c.decision.BeforeTool = &abi.BeforeToolDecision{Deny: &reason}
}

// Answer keeps the call from running, and gives the model this as its output.
func (c *ToolCall) Answer(output string) {
	c.decision.BeforeTool = &abi.BeforeToolDecision{Answer: &output}
}

// Rewrite runs another shell line in place of Command. Arguments stays as the model wrote it. It never undoes a denial
// or an answer.
func (c *ToolCall) Rewrite(command string) {
	if !c.settled() {
		c.Command, c.decision.BeforeTool = command, &abi.BeforeToolDecision{Command: &command}
	}
}

// RewriteArguments runs a tool that is not a shell with another JSON object in place of Arguments. It never undoes a
// denial or an answer.
func (c *ToolCall) RewriteArguments(arguments string) {
	if !c.settled() {
		c.Arguments, c.decision.BeforeTool = arguments, &abi.BeforeToolDecision{Arguments: &arguments}
	}
}

// ToolResult is a tool call that has run.
type ToolResult struct {
	Event
	Call
	// Output is what the model will be told. It may not be valid UTF-8.
	Output   string
	ExitCode int
	Duration time.Duration
}

func newToolResult(base Event, r *abi.AfterTool) *ToolResult {
	return &ToolResult{base, *part(&r.Call), r.Output, int(r.ExitCode), milliseconds(r.DurationMS)}
}

// Replace tells the model this in place of the output.
func (r *ToolResult) Replace(output string) {
	r.Output, r.decision.AfterTool = output, &abi.AfterToolDecision{Output: &output}
}

// Append adds text after the output, on a line of its own.
func (r *ToolResult) Append(text string) {
	d := part(&r.decision.AfterTool)
	d.Append, r.Output = addLine(d.Append, text), addLine(r.Output, text)
}

func addLine(text, line string) string {
	if strings.HasSuffix(text, "\n") {
		return text + line
	}
	return join(text, "\n", line)
}
