package harness

import (
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// Effect is work that the host does for a harness. Using one without [Needs] is a fault.
type Effect = abi.Effect

// The effects.
const (
	EffectExec    = abi.EffectExec    // [Exec] and [Run]
	EffectModel   = abi.EffectModel   // [Ask] and [CallModel]
	EffectAttempt = abi.EffectAttempt // [Attempt]
	EffectFiles   = abi.EffectFiles   // [ReadFile], [WriteFile] and [WriteExecutable]
	EffectAgent   = abi.EffectAgent   // [RunAgent]
)

// Command is a line of bash to run in the workspace, inside the agent's fence, in a shell of its own.
type Command struct {
	Line  string
	Stdin string
	// Timeout is one minute by default.
	Timeout time.Duration
}

// ExecResult is what a command did.
type ExecResult struct {
	// Output is standard output and error together.
	Output   string
	ExitCode int
	TimedOut bool
	// Truncated is set if the output passed 1 MiB, and its middle is left out.
	Truncated bool
}

// Exec runs a line of bash. A command that fails or times out is a result; the error is for one that could not be run.
func Exec(line string) (ExecResult, error) { return Run(Command{Line: line}) }

// Run is [Exec] with standard input or a timeout.
func Run(c Command) (ExecResult, error) {
	reply, err := perform(&abi.EffectCall{Exec: c.call()})
	return newExecResult(part(&reply.Exec)), err
}

func (c Command) call() *abi.ExecCall {
	return &abi.ExecCall{Command: c.Line, Stdin: c.Stdin, TimeoutMS: inMilliseconds(c.Timeout)}
}

func newExecResult(r *abi.ExecReply) ExecResult {
	return ExecResult{r.Output, int(r.ExitCode), r.TimedOut, r.Truncated}
}

// inMilliseconds rounds up, since 0 stands for the default.
func inMilliseconds(d time.Duration) uint64 {
	return uint64((max(d, 0) + time.Millisecond - 1) / time.Millisecond)
}

// Quote makes text one word of a shell line, whatever it holds.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// ModelCall is a side call to a model. It spends the episode's budget, fires no hook, and the agent never sees it.
type ModelCall struct {
	System   string
	Messages []Message
	Params   Params
	// Tools are offered to the model. Nothing runs their calls: to go on, add [ModelResult.Message] and then [Results] to
	// Messages, and call again.
	Tools []Tool
}

// ModelResult is the answer to a side call.
type ModelResult struct {
	Text                      string
	Finish                    Finish
	InputTokens, OutputTokens int
	// ToolCalls are the model's calls to [ModelCall.Tools].
	ToolCalls []Call
}

// Message returns the answer as a message for the next side call. Providers refuse an empty message, so an answer with neither
// text nor tool calls gets the text "(no reply)".
func (r ModelResult) Message() Message {
	if strings.TrimSpace(r.Text) == "" && len(r.ToolCalls) == 0 {
		return Assistant("(no reply)")
	}
	return Message{Role: RoleAssistant, Text: r.Text, ToolCalls: r.ToolCalls}
}

// Ask makes a side call with one message, and returns the answer's text. Its error is an [*Error].
func Ask(prompt string, images ...Image) (string, error) {
	r, err := CallModel(ModelCall{Messages: []Message{User(prompt, images...)}})
	return r.Text, err
}

// CallModel makes a side call. Its error is an [*Error].
func CallModel(c ModelCall) (ModelResult, error) {
	reply, err := perform(&abi.EffectCall{Model: &abi.ModelCall{System: c.System, Messages: c.Messages, Params: &c.Params, Tools: c.Tools}})
	r := part(&reply.Model)
	return ModelResult{r.Text, r.Finish, int(r.InputTokens), int(r.OutputTokens), r.ToolCalls}, err
}

func perform(call *abi.EffectCall) (*abi.EffectReply, error) {
	reply := new(abi.EffectReply)
	if err := reply.Decode(exchange(call.Append(nil))); err != nil {
		panic(err)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}
