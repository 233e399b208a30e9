// Package harnesscheck fires each of a harness's hooks on sample events. It answers effects with samples too, so it runs no
// command and calls no model.
package harnesscheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

// A Call is one hook's answer to a sample.
type Call struct {
	Hook     abi.Hook      `json:"hook"`
	Sample   string        `json:"sample"`
	Effects  []abi.Effect  `json:"effects,omitempty"`
	Decision *abi.Decision `json:"decision"`
	Fuel     int64         `json:"fuel"`
	Log      string        `json:"log,omitempty"`
}

// Run has the harness learn from samples and then plays a short episode, and each attempt that this asks for. It returns
// the calls up to and including the first that fails.
func Run(ctx context.Context, m *host.Module) ([]Call, error) {
	p := &player{module: m, manifest: m.Manifest()}
	err := p.play(ctx, learning())
	if err == nil {
		err = p.play(ctx, samples(p.manifest, abi.Start{Memory: p.memory}))
	}
	if len(p.attempts) > 0 && err == nil {
		err = p.play(ctx, samples(p.manifest, abi.Start{Memory: p.memory, Attempt: 1, AttemptInput: p.attempts[0].Input}))
	}
	return p.calls, err
}

type player struct {
	module   *host.Module
	manifest *abi.Manifest
	calls    []Call
	memory   string
	attempts []*abi.AttemptCall

	// Of the running instance:
	used            []abi.Effect
	learns, attempt bool
}

func (p *player) play(ctx context.Context, list []sample) error {
	instance, err := p.module.Start(host.Effects{abi.EffectExec: p.answer, abi.EffectModel: p.answer, abi.EffectAttempt: p.answer})
	if err != nil {
		return err
	}
	defer instance.Close()
	first := list[0].event
	p.learns, p.attempt = first.Learn != nil, first.Start != nil && first.Start.Attempt != 0
	var messages []abi.Message
	for _, s := range list {
		if !slices.Contains(p.manifest.Hooks, s.event.Hook) {
			continue
		} else if p.used = nil; p.attempt {
			s.name += ", in an attempt"
		}
		result, err := instance.Call(ctx, s.event)
		d := result.Decision
		if p.calls = append(p.calls, Call{s.event.Hook, s.name, p.used, d, result.Fuel, result.Log}); err != nil {
			return err
		}
		if e := s.event.BeforeModel; e != nil {
			messages, err = history.Edit(append(messages, e.Messages...), d.BeforeModel)
		} else if d.Learn != nil && d.Learn.Memory != nil {
			p.memory = *d.Learn.Memory
		}
		if d.Adopt != 0 && (p.attempt || int64(d.Adopt) > int64(len(p.attempts))) {
			err = fmt.Errorf("there is no attempt %d to adopt", d.Adopt)
		}
		if err != nil {
			return &host.Fault{Harness: p.module.Name(), Hook: s.event.Hook, Kind: host.FaultDecision, Cause: "made an invalid decision: " + err.Error()}
		}
	}
	return nil
}

func (p *player) answer(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	p.used = append(p.used, call.Effect())
	if p.learns && call.Model == nil || call.Attempt != nil && (p.attempt || len(p.attempts) == budget.MaxAttempts) {
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: "this effect does not work here"}}, nil
	} else if call.Attempt != nil {
		p.attempts = append(p.attempts, call.Attempt)
	}
	return sampleReply(call, len(p.attempts)), nil
}

const instruction, final = "Make the tests in this folder pass.", "The tests pass now."

type sample struct {
	name  string
	event *abi.Event
}

// samples is an episode of two turns, with a long output and a call to each of the harness's own tools.
func samples(m *abi.Manifest, start abi.Start) []sample {
	call := abi.ToolCall{ID: "call_1", Name: "bash", Arguments: `{"command":"make test"}`}
	agent.Builtin.Describe(&call)
	asked := abi.Message{Role: abi.RoleAssistant, Text: "I will run the tests.", ToolCalls: []abi.ToolCall{call}}
	output := strings.Repeat("ok   a test passed\n", 1000) + "FAIL the last test\n"
	told := abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: call.ID, Output: output}}}

	var list []sample
	var turn uint32
	add := func(name string, e abi.Event) {
		if e.Hook == abi.HookBeforeModel {
			turn++
		}
		e.Turn, e.ElapsedMS, e.Seed, e.Conversation = turn, uint64(len(list))*1000, 1, abi.MainConversation
		e.Left = &abi.Budget{ModelCalls: 100 - turn, Tokens: 1_000_000, TimeMS: 600_000 - e.ElapsedMS}
		list = append(list, sample{name, &e})
	}
	add("a task", abi.Event{Hook: abi.HookStart, Start: &abi.Start{
		Instruction: instruction, Agent: agent.Builtin.Name, Hooks: agent.Builtin.Hooks(), Effects: m.Effects,
		Tools: agent.Builtin.Tools(), CanDefineTools: true, Workdir: "/app",
		Memory: start.Memory, Attempt: start.Attempt, AttemptInput: start.AttemptInput,
	}})
	add("the first turn", abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{
		Messages: []abi.Message{{Role: abi.RoleUser, Text: instruction}},
	}})
	add("a tool call", abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{
		Reply: &asked, Finish: abi.FinishToolCalls, InputTokens: 300, OutputTokens: 30,
	}})
	add(call.Command, abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &call})
	add("a long, failing output", abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: &call, Output: output, ExitCode: 2, DurationMS: 800}})
	for _, tool := range m.Tools {
		add(tool.Name+" with no arguments", abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &abi.ToolCall{ID: "call_2", Name: tool.Name, Arguments: "{}"}})
	}
	add("the second turn", abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{
		Messages: []abi.Message{asked, told}, TokensUsed: 330, ContextTokens: 330,
	}})
	add("a final answer", abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{
		Reply: &abi.Message{Role: abi.RoleAssistant, Text: final}, Finish: abi.FinishDone, InputTokens: 5000, OutputTokens: 10,
	}})
	add("the first stop", abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: final}})
	return list
}

// learning is a batch whose examples have both labels and an episode, so that it suits a harness that wants either.
func learning() []sample {
	example := func(instruction, label string, reward float64) abi.Example {
		return abi.Example{Instruction: instruction, Labels: []string{label}, Episode: &abi.Episode{
			Messages:  []abi.Message{{Role: abi.RoleUser, Text: instruction}, {Role: abi.RoleAssistant, Text: final}},
			FinalText: final, Reward: reward, EndedBy: "agent",
		}}
	}
	return []sample{{"two training tasks", &abi.Event{
		Hook: abi.HookLearn, Seed: 1, Left: &abi.Budget{ModelCalls: 100, Tokens: 1_000_000, TimeMS: 600_000},
		Learn: &abi.Learn{MaxMemoryBytes: budget.MaxMemoryBytes, Examples: []abi.Example{
			example("Make the tests of the parser pass.", "parser", 0), example("Rename the build script.", "build", 1),
		}},
	}}}
}

func sampleReply(call *abi.EffectCall, attempts int) *abi.EffectReply {
	output := &abi.ExecReply{Output: "A sample output.\n"}
	switch {
	case call.Exec != nil:
		return &abi.EffectReply{Exec: output}
	case call.Model != nil:
		return &abi.EffectReply{Model: &abi.ModelReply{Text: "A sample answer.", Finish: abi.FinishDone, InputTokens: 100, OutputTokens: 10}}
	case call.Attempt.Check == nil:
		output = nil
	}
	return &abi.EffectReply{Attempt: &abi.AttemptReply{
		Number: uint32(attempts), FinalText: final, EndedBy: "agent", Check: output, ModelCalls: 2,
		Files: []abi.File{{Path: "notes.txt", Size: 10, Content: "A sample.\n"}},
	}}
}
