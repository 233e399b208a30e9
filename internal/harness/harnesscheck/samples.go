package harnesscheck

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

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
