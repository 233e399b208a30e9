package harnesscheck

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

const instruction, final = "Make the tests in this folder pass.", "The tests pass now."

const workdir, contextWindow = "/app", 200_000

type sample struct {
	name  string
	event *abi.Event
}

// episodeSamples returns the events of an episode of two turns, with a long output and a call to each of the harness's tools.
func episodeSamples(m *abi.Manifest, start abi.Start) []sample {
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
		e.Turn, e.ElapsedMS = turn, uint64(len(list))*1000
		e.Seed, e.Conversation = 1, abi.MainConversation
		e.Left = &abi.Budget{ModelCalls: maxModelCalls - turn, Tokens: 1_000_000, TimeMS: 600_000 - e.ElapsedMS}
		list = append(list, sample{name, &e})
	}
	add("a task", abi.Event{Hook: abi.HookStart, Start: &abi.Start{
		Instruction: instruction, Agent: agent.Builtin.Name, Hooks: agent.Builtin.Hooks(), Effects: m.Effects,
		Tools: agent.Builtin.Tools(), CanDefineTools: true, Workdir: workdir, ContextWindow: contextWindow,
		Memory: start.Memory, Attempt: start.Attempt, AttemptInput: start.AttemptInput,
	}})
	add("the first turn", abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{
		Messages: []abi.Message{{Role: abi.RoleUser, Text: instruction}}, ContextWindow: contextWindow,
	}})
	add("a tool call", abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{
		Reply: &asked, Finish: abi.FinishToolCalls, InputTokens: 300, OutputTokens: 30,
	}})
	add(call.Command, abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &call})
	add("a long, failing output", abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{
		Call: &call, Output: output, ExitCode: 2, DurationMS: 800,
	}})
	list = append(list, toolSamples(m.Tools, *list[len(list)-1].event)...)
	add("the second turn", abi.Event{Hook: abi.HookBeforeModel, BeforeModel: &abi.BeforeModel{
		Messages: []abi.Message{asked, told}, TokensUsed: 330, ContextTokens: 330, ContextWindow: contextWindow,
	}})
	add("a final answer", abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{
		Reply: &abi.Message{Role: abi.RoleAssistant, Text: final}, Finish: abi.FinishDone, InputTokens: 5000, OutputTokens: 10,
	}})
	add("the first stop", abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: final}})
	return list
}

// subAgentSamples returns the events of a sub-agent's instance, which gets no start: the shell call of the sample episode.
func subAgentSamples(m *abi.Manifest) (list []sample) {
	for _, s := range episodeSamples(m, abi.Start{}) {
		if e := s.event; e.AfterTool != nil || e.BeforeTool != nil && e.BeforeTool.Kind == abi.ToolKindShell {
			e.SubAgent, e.Conversation = true, trace.SubAgentConversation(1)
			list = append(list, sample{s.name + ", in a sub-agent", e})
		}
	}
	return list
}

// learnSamples returns a sample event for the learn hook. Each example has both labels and an episode, as a harness may need either.
func learnSamples() []sample {
	example := func(instruction, label string, reward float64) abi.Example {
		return abi.Example{Instruction: instruction, Labels: []string{label}, Episode: &abi.Episode{
			Messages:  []abi.Message{{Role: abi.RoleUser, Text: instruction}, {Role: abi.RoleAssistant, Text: final}},
			FinalText: final, Reward: reward, EndedBy: "agent",
		}}
	}
	return []sample{{"two training tasks", &abi.Event{
		Hook: abi.HookLearn, Seed: 1, Left: &abi.Budget{ModelCalls: maxModelCalls, Tokens: 1_000_000, TimeMS: 600_000},
		Learn: &abi.Learn{MaxMemoryBytes: budget.MaxMemoryBytes, Examples: []abi.Example{
			example("Make the tests of the parser pass.", "parser", 0), example("Rename the build script.", "build", 1),
		}},
	}}}
}

// toolSamples returns calls to each tool: with no arguments, as a model may make by mistake, with those that its schema requires,
// and with all of them.
func toolSamples(tools []abi.Tool, like abi.Event) (list []sample) {
	for _, tool := range tools {
		var tried []string
		for _, s := range []struct{ name, arguments string }{
			{"no arguments", "{}"},
			{"its required arguments", fittingArguments(tool.Schema, false)},
			{"all its arguments", fittingArguments(tool.Schema, true)},
		} {
			if slices.Contains(tried, s.arguments) {
				continue
			}
			tried = append(tried, s.arguments)
			call := &abi.ToolCall{ID: "call_2", Name: tool.Name, Arguments: s.arguments}
			list = append(list, sample{tool.Name + " with " + s.name, &abi.Event{
				Hook: abi.HookBeforeTool, BeforeTool: call,
				Turn: like.Turn, ElapsedMS: like.ElapsedMS, Left: like.Left, Seed: like.Seed, Conversation: like.Conversation,
			}})
		}
	}
	return list
}

// withAddedTools returns the samples that are left, with calls to the tools that a decision has added after the next tool's result.
func withAddedTools(left []sample, d *abi.Decision) []sample {
	var added []abi.Tool
	switch {
	case d.Start != nil:
		added = d.Start.Tools
	case d.BeforeModel != nil && d.BeforeModel.Tools != nil:
		added = d.BeforeModel.Tools.Add
	}
	i := slices.IndexFunc(left, func(s sample) bool { return s.event.AfterTool != nil })
	if i < 0 {
		return left
	}
	return slices.Insert(left, i+1, toolSamples(added, *left[i].event)...)
}
