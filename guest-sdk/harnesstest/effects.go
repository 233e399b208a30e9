package harnesstest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

// These are the limits that a real run puts on the exec effect.
const maxCommand, maxOutput = 128_000, 1 << 20

// RunIn returns a [Harness.Exec] that really runs each command, with bash in dir. There is no fence: it has the test's own rights.
func RunIn(t testing.TB, dir string) func(harness.Command) harness.ExecResult {
	return func(c harness.Command) harness.ExecResult {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(c.Timeout, time.Minute))
		defer cancel()
		cmd := exec.CommandContext(ctx, "bash", "-c", "--", c.Line)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(c.Stdin)
		cmd.WaitDelay = 100 * time.Millisecond // a background process may hold the output open
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil && ctx.Err() == nil {
			t.Errorf("running %q: %v", c.Line, err)
		}
		r := harness.ExecResult{Output: string(output), ExitCode: cmd.ProcessState.ExitCode(), TimedOut: err != nil && ctx.Err() != nil}
		if len(output) > maxOutput {
			r.Output = r.Output[:maxOutput/2] + r.Output[len(output)-maxOutput/2:]
			r.Truncated = true
		}
		return r
	}
}

func invalid(err error) (*abi.EffectReply, error) {
	return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: err.Error()}}, nil
}

func (h *Harness) exec(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Exec
	if h.Exec == nil {
		return nil, fmt.Errorf("%s ran %.200q; set Harness.Exec to answer it", h.module.Name(), c.Command)
	}
	if err := checkCommand(c.Command); err != nil {
		return invalid(err)
	}
	return &abi.EffectReply{Exec: newExecReply(h.Exec(newCommand(c)))}, nil
}

func checkCommand(line string) error {
	if len(line) > maxCommand || strings.ContainsRune(line, 0) {
		return errors.New("a command may not hold a NUL byte or more than 128,000 bytes; pass data as standard input")
	}
	return nil
}

func newCommand(c *abi.ExecCall) harness.Command {
	return harness.Command{Line: c.Command, Stdin: c.Stdin, Timeout: time.Duration(c.TimeoutMS) * time.Millisecond}
}

func newExecReply(r harness.ExecResult) *abi.ExecReply {
	return &abi.ExecReply{Output: r.Output, ExitCode: int32(r.ExitCode), TimedOut: r.TimedOut, Truncated: r.Truncated}
}

func (h *Harness) ask(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Model
	if h.Model == nil {
		return nil, fmt.Errorf("%s made a side call; set Harness.Model to answer it", h.module.Name())
	}
	if err := h.checkAlias(c.Params); err != nil {
		return nil, fmt.Errorf("%s made an invalid side call: %w", h.module.Name(), err)
	}
	if len(c.Messages) == 0 {
		return invalid(errors.New("a model call needs at least one message"))
	}
	if err := history.CheckPairs(c.Messages); err != nil {
		return invalid(err)
	}
	r, failure := h.Model(harness.ModelCall{System: c.System, Messages: c.Messages, Params: value(c.Params), Tools: c.Tools})
	if failure != nil {
		return &abi.EffectReply{Error: failure}, nil
	}
	return &abi.EffectReply{Model: &abi.ModelReply{
		Text: r.Text, ToolCalls: r.ToolCalls, Finish: cmp.Or(r.Finish, finishOf(r.ToolCalls)),
		InputTokens: uint64(r.InputTokens), OutputTokens: uint64(r.OutputTokens),
	}}, nil
}

func finishOf(calls []abi.ToolCall) abi.Finish {
	if len(calls) > 0 {
		return abi.FinishToolCalls
	}
	return abi.FinishDone
}

const shellTool = "bash"

var calls atomic.Int64

// Tool returns a call, with a new ID, to a tool such as one of the harness's own. arguments is turned into JSON.
func Tool(name string, arguments map[string]any) harness.Call {
	text, err := json.Marshal(arguments)
	if err != nil {
		panic(err)
	}
	return harness.Call{ID: "call_" + strconv.FormatInt(calls.Add(1), 10), Name: name, Arguments: string(text)}
}

// Bash returns a call to the shell.
func Bash(command string) harness.Call {
	call := Tool(shellTool, map[string]any{"command": command})
	call.Kind, call.Command = harness.KindShell, command
	return call
}

// Exchange returns the two messages that a tool call leaves in a history.
func Exchange(call harness.Call, output string) []harness.Message {
	return []harness.Message{
		{Role: harness.RoleAssistant, ToolCalls: []harness.Call{call}},
		{Role: harness.RoleUser, ToolResults: []harness.Result{{CallID: call.ID, Output: output}}},
	}
}

// maxAttempts is the limit that a real run puts on the attempts of one episode.
const maxAttempts = 16

// StartAttempt is [Harness.Start] for an instance inside an attempt (a sub-episode), which cannot make attempts. number counts from 1.
func (h *Harness) StartAttempt(instruction string, number int, input string) Started {
	h.t.Helper()
	if number < 1 {
		h.t.Fatal("attempts count from 1; use Start for the episode itself")
	}
	return h.start(&abi.Start{Instruction: instruction, Attempt: uint32(number), AttemptInput: input})
}

func (h *Harness) attempt(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c, check := call.Attempt, value(call.Attempt.Check)
	if err := h.checkAttempt(c); err != nil {
		return invalid(err)
	}
	if err := checkCommand(check.Command); err != nil {
		return invalid(err)
	}
	if h.Attempt == nil {
		return nil, fmt.Errorf("%s made an attempt; set Harness.Attempt to answer it", h.module.Name())
	}
	r, failure := h.Attempt(harness.AttemptCall{
		AppendTask: c.AppendTask, Input: c.Input, From: int(c.From), MaxModelCalls: int(c.MaxModelCalls),
		Timeout: time.Duration(c.TimeoutMS) * time.Millisecond, Check: newCommand(&check),
	})
	if failure != nil {
		return &abi.EffectReply{Error: failure}, nil
	}
	h.attempts++
	reply := &abi.AttemptReply{Number: h.attempts, FinalText: r.FinalText, EndedBy: cmp.Or(r.EndedBy, "agent"), Files: r.Files, ModelCalls: uint32(r.ModelCalls)}
	if c.Check != nil && r.Check != nil {
		reply.Check = newExecReply(*r.Check)
	}
	return &abi.EffectReply{Attempt: reply}, nil
}

func (h *Harness) checkAttempt(c *abi.AttemptCall) error {
	switch {
	case h.inSubAgent:
		return errInSubAgent
	case h.inAttempt:
		return errors.New("an attempt cannot make attempts; look at its number in the start hook")
	case h.attempts == maxAttempts:
		return fmt.Errorf("an episode can make at most %d attempts", maxAttempts)
	case c.From > h.attempts:
		return fmt.Errorf("there is no attempt %d to go on from; use the number of an earlier one, or 0", c.From)
	}
	return nil
}
