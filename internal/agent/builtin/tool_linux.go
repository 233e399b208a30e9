package builtin

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// hookOutput and modelOutput are the most bytes of a command's output that the harness and the model, respectively, are given.
const (
	hookOutput  = 1 << 20
	modelOutput = 30_000
)

func bashTool(timeout time.Duration) abi.Tool {
	return abi.Tool{
		Name: ToolName,
		Description: fmt.Sprintf("Run a bash command and get its output. The working folder, variables and functions "+
			"carry over to the next call. There is no terminal and no input, so nothing interactive works. A command is "+
			"stopped after %g seconds: start longer work in the background with its output sent to a file, and keep "+
			"track of it by process id, since job numbers do not carry over. The middle of a long output is cut.", timeout.Seconds()),
		Schema: `{"type":"object","properties":{"command":{"type":"string","description":"The command, of one or more lines."}},"required":["command"]}`,
	}
}

// callTool fires before_tool for one call, and then runs, denies or answers it as the harness decides.
func (a *agent) callTool(call abi.ToolCall) (abi.ToolResult, error) {
	failed := func(text string) (abi.ToolResult, error) {
		return abi.ToolResult{CallID: call.ID, Output: clip(text).String(), IsError: true}, nil
	}
	mistake := readCommand(&call)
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
		call.Command = *d.Command
		call.Arguments = `{"command":` + wire.Quote(call.Command) + `}`
		mistake = ""
	}
	if mistake != "" {
		return failed(mistake)
	}
	output, err := a.execute(&call)
	return abi.ToolResult{CallID: call.ID, Output: output}, err
}

// readCommand fills in the call's Kind and Command. If the call is invalid, it returns what to tell the model.
func readCommand(call *abi.ToolCall) (mistake string) {
	const shape = `Send {"command": "..."}, with the command as one JSON string.`
	if call.Name != ToolName {
		return fmt.Sprintf("There is no tool %q. Use one of the tools that you were offered.", call.Name)
	}
	call.Kind, call.Command = abi.ToolKindShell, ""
	if !wire.IsObject(call.Arguments) {
		return "The arguments are not a JSON object; they may have been cut short. " + shape
	}
	command := gjson.Get(call.Arguments, "command")
	if command.Type != gjson.String {
		return `The argument "command" is missing or is not a string. ` + shape
	}
	call.Command = command.Str
	return ""
}

// execute runs the call, fires after_tool, and returns what to tell the model.
func (a *agent) execute(call *abi.ToolCall) (string, error) {
	// The harness and the model get a buffer each, so that each buffer's truncation note counts all the bytes that its reader misses.
	forHook, forModel := text.NewCappedBuffer(hookOutput), text.NewCappedBuffer(modelOutput)
	began := awake.Now()
	end := a.shell.run(call.Command, io.MultiWriter(forHook, forModel))
	took := awake.Since(began)
	logger.Printf("%.200q: exit code %d after %v", call.Command, end.code, took.Round(time.Millisecond))
	decision, err := a.gateway.fire(&abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{
		Call: call, Output: forHook.String(), ExitCode: int32(end.code), DurationMS: uint64(took.Milliseconds()),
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
	if end.code != 0 {
		end.notes = append(end.notes, fmt.Sprintf("exit code %d", end.code))
	}
	text := forModel.String()
	for _, note := range end.notes {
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
