package builtin

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/shell"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// hookOutput and modelOutput are the most bytes of a command's output that the harness and the model, respectively, are given.
const (
	hookOutput  = 1 << 20
	modelOutput = 30_000
)

// A tool is an agent's only tool, with the system prompt that goes with it.
type tool interface {
	// prompt returns the system prompt. It holds no date and no fact about the host, so that equal episodes make equal requests.
	prompt() string
	definition() abi.Tool
	// check returns what to tell the model about invalid arguments, or "" if they are valid.
	check(arguments string) (mistake string)
	// withCommand returns the arguments of a call whose command a harness has replaced.
	withCommand(arguments, command string) string
	// run runs a call with valid arguments, and writes its output to out.
	run(arguments string, out io.Writer) shell.Ending
}

// callTool fires before_tool for one call, and then runs, denies or answers it as the harness decides.
func (a *agent) callTool(call abi.ToolCall) (abi.ToolResult, error) {
	failed := func(text string) (abi.ToolResult, error) {
		return abi.ToolResult{CallID: call.ID, Output: clip(text).String(), IsError: true}, nil
	}
	mistake := a.readCall(&call)
	decision, err := a.gateway.fire(&abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &call})
	if err != nil {
		return abi.ToolResult{}, err
	}
	d := cmp.Or(decision.BeforeTool, &abi.BeforeToolDecision{})
	switch {
	case d.Deny != nil:
		return failed(cmp.Or(*d.Deny, "The call was denied."))
	case d.Answer != nil:
		return abi.ToolResult{CallID: call.ID, Output: orNothing(clip(*d.Answer).String())}, nil
	case d.Command != nil:
		call.Arguments = a.tool.withCommand(call.Arguments, *d.Command)
		mistake = a.readCall(&call)
	case d.Arguments != nil && call.Kind != abi.ToolKindShell:
		call.Arguments = *d.Arguments
		mistake = a.readCall(&call)
	}
	if mistake != "" {
		return failed(mistake)
	}
	output, err := a.execute(&call)
	return abi.ToolResult{CallID: call.ID, Output: output}, err
}

// readCall fills in the call's Kind and Command. If the call is invalid, it returns what to tell the model.
func (a *agent) readCall(call *abi.ToolCall) (mistake string) {
	if call.Name != a.tool.definition().Name {
		return fmt.Sprintf("There is no tool %q. Use one of the tools that you were offered.", call.Name)
	}
	mistake = a.tool.check(call.Arguments)
	Describe(call)
	if mistake != "" {
		call.Command = ""
	}
	return mistake
}

const notAnObject = "The arguments are not a JSON object; they may have been cut short. "

// execute runs the call, fires after_tool, and returns what to tell the model.
func (a *agent) execute(call *abi.ToolCall) (string, error) {
	// The harness and the model get a buffer each, so that each buffer's truncation note counts all the bytes that its reader misses.
	forHook := text.NewCappedBuffer(hookOutput)
	done, err := a.runOnTape(call.Arguments, forHook)
	if err != nil {
		return "", err
	}
	forModel, end, took := done.Output, done.End, done.Took
	logger.Printf("%.200q: exit code %d after %v", cmp.Or(call.Command, call.Arguments), end.Code, took.Round(time.Millisecond))
	decision, err := a.gateway.fire(&abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{
		Call: call, Output: forHook.String(), ExitCode: int32(end.Code), DurationMS: uint64(took.Milliseconds()),
	}})
	if err != nil {
		return "", err
	}
	if d := decision.AfterTool; d != nil {
		if d.Output != nil {
			forModel = clip(*d.Output)
		}
		if d.Append != "" {
			_, _ = io.WriteString(forModel, newline(forModel.String())+d.Append)
		}
	}
	if end.Code != 0 {
		end.Notes = append(end.Notes, fmt.Sprintf("exit code %d", end.Code))
	}
	text := forModel.String()
	for _, note := range end.Notes {
		text += newline(text) + "[" + note + "]"
	}
	return orNothing(text), nil
}

// clip returns a buffer that holds s, without its middle if it is too long for the model.
func clip(s string) *text.CappedBuffer {
	b := text.NewCappedBuffer(modelOutput)
	_, _ = io.WriteString(b, s)
	return b
}

// newline returns a line break if s ends in the middle of a line, and "" otherwise.
func newline(s string) string {
	if s == "" || strings.HasSuffix(s, "\n") {
		return ""
	}
	return "\n"
}

func orNothing(s string) string {
	if strings.TrimSpace(s) == "" {
		return "(no output)"
	}
	return s
}
