package harnesstest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/internal/history"
)

// Started is an episode as the start hook set it up.
type Started struct {
	// System is what the harness wrote of the system prompt: its replacement, and then its addition.
	System string
	// Task is the instruction that the agent gets.
	Task string
	// Tools are all of the harness's own, and Hidden names those that it keeps from the model.
	Tools  []harness.Tool
	Hidden []string
	Params harness.Params
}

// Start fires the start hook, as the built-in agent would.
func (h *Harness) Start(instruction string) Started {
	h.t.Helper()
	manifest := h.module.Manifest()
	d := value(h.must(&abi.Event{Hook: abi.HookStart, Start: &abi.Start{
		Instruction: instruction, Agent: "builtin", Hooks: manifest.Hooks, Effects: manifest.Effects, Tools: []string{"bash"}, CanDefineTools: true,
	}}).Start)
	return Started{
		System: join(value(d.System), "\n\n", d.AppendSystem), Task: join(*cmp.Or(d.Task, &instruction), "\n\n", d.AppendTask),
		Tools: append(manifest.Tools, d.Tools...), Hidden: d.HideTools, Params: value(d.Params),
	}
}

// Request is a model call as the harness left it.
type Request struct {
	// Messages is the whole history.
	Messages []harness.Message
	Params   harness.Params
}

// BeforeModel adds messages to the conversation and fires before_model. An edit that a run would refuse, such as one
// that parts a tool call from its result, fails the test.
func (h *Harness) BeforeModel(messages ...harness.Message) Request {
	h.t.Helper()
	messages, h.retried = append(h.retried, messages...), nil
	d := h.must(&abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{
		Messages: messages, TokensUsed: uint64(h.TokensUsed), ContextTokens: uint64(h.ContextTokens),
	}}).BeforeModel
	var err error
	if h.history, err = history.Edit(append(h.history, messages...), d); err != nil {
		h.t.Fatalf("%s: before_model made an invalid decision: %v", h.module.Name(), err)
	}
	return Request{slices.Clone(h.history), value(value(d).Params)}
}

// AfterModel fires after_model on a reply, and reports whether the harness retries, and with what message.
func (h *Harness) AfterModel(reply harness.Message) (message string, retried bool) {
	h.t.Helper()
	finish := abi.FinishDone
	if len(reply.ToolCalls) > 0 {
		finish = abi.FinishToolCalls
	}
	return h.afterModel(&abi.AfterModel{Reply: &reply, Finish: finish})
}

// ModelError is [Harness.AfterModel] for a request that the provider rejected.
func (h *Harness) ModelError(err harness.Error) (message string, retried bool) {
	h.t.Helper()
	return h.afterModel(&abi.AfterModel{Error: &err})
}

func (h *Harness) afterModel(told *abi.AfterModel) (string, bool) {
	h.t.Helper()
	retry := value(h.must(&abi.Event{Hook: abi.HookAfterModel, AfterModel: told}).AfterModel).Retry
	if message := value(retry); message != "" {
		if text := value(told.Reply).Text; text != "" {
			h.retried = append(h.retried, harness.Assistant(text))
		}
		h.retried = append(h.retried, harness.User(message))
	}
	return value(retry), retry != nil
}

// Verdict is what the harness made of a tool call.
type Verdict struct {
	// Call is the call after any rewrite.
	harness.Call
	Denied, Answered bool
	// Output is the reason for a denial, or the answer.
	Output string
}

// Shell is short for BeforeTool(Bash(command)).
func (h *Harness) Shell(command string) Verdict {
	h.t.Helper()
	return h.BeforeTool(Bash(command))
}

// BeforeTool fires before_tool.
func (h *Harness) BeforeTool(call harness.Call) Verdict {
	h.t.Helper()
	d := value(h.must(&abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &call}).BeforeTool)
	call.Command, call.Arguments = *cmp.Or(d.Command, &call.Command), *cmp.Or(d.Arguments, &call.Arguments)
	return Verdict{call, d.Deny != nil, d.Answer != nil, value(cmp.Or(d.Deny, d.Answer))}
}

// Result is what a tool did.
type Result struct {
	Output   string
	ExitCode int
	Duration time.Duration
}

// AfterTool fires after_tool, and returns the output as the harness left it.
func (h *Harness) AfterTool(call harness.Call, r Result) string {
	h.t.Helper()
	d := value(h.must(&abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{
		Call: &call, Output: r.Output, ExitCode: int32(r.ExitCode), DurationMS: uint64(r.Duration.Milliseconds()),
	}}).AfterTool)
	return join(*cmp.Or(d.Output, &r.Output), "\n", d.Append)
}

// Stop fires stop. It returns the message with which the harness refuses, or "" if it accepts.
func (h *Harness) Stop(finalText string) string {
	h.t.Helper()
	message := value(h.must(&abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: finalText, Refused: h.refused}}).Stop).ContinueWith
	if message != nil {
		h.refused++
	}
	return value(message)
}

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
	call := Tool("bash", map[string]any{"command": command})
	call.Kind, call.Command = harness.KindShell, command
	return call
}

// Exchange returns the two messages that a tool call leaves in a history.
func Exchange(call harness.Call, output string) []harness.Message {
	call.Kind, call.Command = harness.KindOther, ""
	return []harness.Message{
		{Role: harness.RoleAssistant, ToolCalls: []harness.Call{call}},
		{Role: harness.RoleUser, ToolResults: []abi.ToolResult{{CallID: call.ID, Output: output}}},
	}
}

// join puts b after a, so that the separator stands between them once.
func join(a, separator, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return strings.TrimSuffix(a, "\n") + separator + b
}
