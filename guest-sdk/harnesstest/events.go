package harnesstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/host"
)

// Started is an episode's prompts, tools and model parameters after the start hook has run.
type Started struct {
	// System is the harness's part of the system prompt: the text that it replaced the prompt with, and then the text that it appended.
	System string
	// Task is the instruction that the agent gets.
	Task string
	// Tools are the tools that the harness defines. Hidden names the tools that it hides from the model.
	Tools  []harness.Tool
	Hidden []string
	Params harness.Params
}

// Start fires the start hook, as the built-in agent would.
func (h *Harness) Start(instruction string) Started {
	h.t.Helper()
	return h.start(&abi.Start{Instruction: instruction})
}

func (h *Harness) start(s *abi.Start) Started {
	h.t.Helper()
	manifest := h.module.Manifest()
	s.Hooks = []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookAfterModel, abi.HookBeforeTool, abi.HookAfterTool, abi.HookStop}
	s.Agent, s.Tools, s.CanDefineTools, s.Workdir = "builtin", h.AgentTools, true, workdir
	s.Effects, s.Models, s.Memory, s.ContextWindow = manifest.Effects, h.Models, h.Memory, uint64(h.ContextWindow)
	d := value(h.must(&abi.Event{Hook: abi.HookStart, Start: s}).Start)
	task := *cmp.Or(d.Task, &s.Instruction)
	if d.AppendTask != "" {
		task = strings.TrimRight(task, "\n") + "\n\n" + d.AppendTask
	}
	return Started{
		System: join(value(d.System), "\n\n", d.AppendSystem), Task: task,
		Tools: append(manifest.Tools, d.Tools...), Hidden: d.HideTools, Params: value(d.Params),
	}
}

// Request is a model call after the harness's before_model hook has edited it.
type Request struct {
	// Messages is the whole history.
	Messages []harness.Message
	Params   harness.Params
	// Once is the messages that follow the history in this call only.
	Once []harness.Message
	// System is the harness's part of the system prompt for this call only, as in [Started].
	System string
	// Tools names the tools that this call offers.
	Tools []string
}

// BeforeModel adds messages to the conversation and fires before_model. An edit that a run would refuse, such as one that separates
// a tool call from its result, fails the test.
func (h *Harness) BeforeModel(messages ...harness.Message) Request {
	h.t.Helper()
	d := value(h.must(&abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{
		Messages: messages, TokensUsed: uint64(h.TokensUsed), ContextTokens: uint64(h.ContextTokens), ContextWindow: uint64(h.ContextWindow),
	}}).BeforeModel)
	c := h.conversations[h.Conversation]
	return Request{
		Messages: slices.Clone(c.history), Params: value(d.Params), Once: d.AppendOnce,
		System: join(value(d.System), "\n\n", d.AppendSystem), Tools: h.offered(c),
	}
}

// AfterModel fires after_model on a reply, and reports whether the harness retries, and with what message. A reply that is not
// retried joins the history only if the test passes it, or [Harness.Reply], to [Harness.BeforeModel].
func (h *Harness) AfterModel(reply harness.Message) (message string, retried bool) {
	h.t.Helper()
	return h.afterModel(&abi.AfterModel{Reply: &reply, Finish: finishOf(reply.ToolCalls)})
}

// ModelError is [Harness.AfterModel] for a request that the provider rejected.
func (h *Harness) ModelError(err harness.Error) (message string, retried bool) {
	h.t.Helper()
	return h.afterModel(&abi.AfterModel{Error: &err})
}

func (h *Harness) afterModel(told *abi.AfterModel) (string, bool) {
	h.t.Helper()
	retry := value(h.must(&abi.Event{Hook: abi.HookAfterModel, AfterModel: told}).AfterModel).Retry
	return value(retry), retry != nil
}

// Verdict is the harness's decision on a tool call: to let it run, perhaps rewritten, to deny it, or to answer it.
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

// BeforeTool fires before_tool. The test fails if the harness neither answers nor denies a call to a tool that it defined.
func (h *Harness) BeforeTool(call harness.Call) Verdict {
	h.t.Helper()
	unavailable := fmt.Sprintf("The tool %q is not available.", call.Name)
	if c := h.conversations[h.Conversation]; c != nil && c.tools != nil && h.withholds(c, call) {
		return Verdict{Call: call, Denied: true, Output: unavailable} // a run fires no hook for a tool that this call's list left out
	}
	d := value(h.must(&abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &call}).BeforeTool)
	switch {
	case d.Deny != nil || d.Answer != nil:
	case h.withholds(h.conversations[h.Conversation], call):
		d.Deny = &unavailable
	case d.Command != nil:
		call.Command, call.Arguments = *d.Command, Bash(*d.Command).Arguments
	case d.Arguments != nil:
		call.Arguments = *d.Arguments
	}
	return Verdict{call, d.Deny != nil, d.Answer != nil, value(cmp.Or(d.Deny, d.Answer))}
}

// Result is the outcome of a tool call, for a test to pass to [Harness.AfterTool].
type Result struct {
	Output   string
	ExitCode int
	Duration time.Duration
}

// AfterTool fires after_tool, and returns the tool's output with the harness's edits applied.
func (h *Harness) AfterTool(call harness.Call, r Result) string {
	h.t.Helper()
	d := value(h.must(&abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{
		Call: &call, Output: r.Output, ExitCode: int32(r.ExitCode), DurationMS: uint64(r.Duration.Milliseconds()),
	}}).AfterTool)
	output := *cmp.Or(d.Output, &r.Output)
	if strings.HasSuffix(output, "\n") {
		return output + d.Append
	}
	return join(output, "\n", d.Append)
}

// Stop fires the stop hook. It returns the message with which the harness keeps the agent working, or "" if the agent may stop.
func (h *Harness) Stop(finalText string) string {
	h.t.Helper()
	d := value(h.must(&abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: finalText, Refused: h.refused}}).Stop)
	return value(d.ContinueWith)
}

func join(a, separator, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + separator + b
}

// maxMemory is the limit, in bytes, that a real run puts on a harness's learned memory.
const maxMemory = 1 << 20

// Learn fires the learn hook on one batch of examples, and returns the updated [Harness.Memory]. As in a run, each batch gets an
// instance of its own, in which only the model effect works.
func (h *Harness) Learn(examples ...harness.Example) string {
	h.t.Helper()
	h.must(&abi.Event{Hook: abi.HookLearn, Learn: &abi.Learn{Examples: examples, Memory: h.Memory}})
	return h.Memory
}

func (h *Harness) learn(e *abi.Event) (*abi.Decision, error) {
	h.t.Helper()
	refuse := func(context.Context, *abi.EffectCall) (*abi.EffectReply, error) {
		return invalid(errors.New("learn has no workspace, so only the model effect works there"))
	}
	instance, err := h.module.Start(host.Effects{
		abi.EffectExec: refuse, abi.EffectModel: h.ask, abi.EffectAttempt: refuse, abi.EffectFiles: refuse, abi.EffectAgent: refuse,
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = instance.Close() }()
	e.Learn.MaxMemoryBytes = cmp.Or(e.Learn.MaxMemoryBytes, maxMemory)
	d, err := h.call(instance, e)
	if err == nil {
		h.Memory = *cmp.Or(value(d.Learn).Memory, &e.Learn.Memory)
	}
	return d, err
}
