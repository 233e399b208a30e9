package harness

import (
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
)

// Start is the start of an episode. What is decided here holds for all of it.
type Start struct {
	Event
	// Instruction is the task, as the agent will get it.
	Instruction string
	// Agent is the kind of agent, such as "builtin".
	Agent string
	// Tools names the agent's own tools, as far as they are known.
	Tools []string
	// CanDefineTools is whether the agent can call a harness's tools.
	CanDefineTools bool
	// Models are the aliases that the operator set up for [Params].
	Models []string
	// Workdir is where the workspace is, inside the fence.
	Workdir string
	// Memory is what [OnLearn] kept.
	Memory string
	// Attempt is the number of the attempt that this copy of the harness serves, and 0 in the episode itself.
	Attempt int
	// AttemptInput is that attempt's [AttemptCall.Input].
	AttemptInput string
	// ContextWindow is the most input tokens that the agent's model accepts, or 0 if that is not known.
	ContextWindow int
}

func newStart(base Event, s *abi.Start) *Start {
	return &Start{
		Event: base, Instruction: s.Instruction, Agent: s.Agent, Tools: s.Tools, CanDefineTools: s.CanDefineTools, Models: s.Models,
		Workdir: s.Workdir, Memory: s.Memory, Attempt: int(s.Attempt), AttemptInput: s.AttemptInput, ContextWindow: int(s.ContextWindow),
	}
}

func (s *Start) decide() *abi.StartDecision { return part(&s.decision.Start) }

// AppendSystem adds a paragraph to the system prompt.
func (s *Start) AppendSystem(text string) {
	s.decide().AppendSystem = join(s.decide().AppendSystem, "\n\n", text)
}

// ReplaceSystem replaces the agent's own system prompt. What was appended stays.
func (s *Start) ReplaceSystem(text string) { s.decide().System = &text }

// AppendTask adds a paragraph to the task's instruction.
func (s *Start) AppendTask(text string) {
	s.decide().AppendTask = join(s.decide().AppendTask, "\n\n", text)
	s.Instruction = join(s.Instruction, "\n\n", text)
}

// ReplaceTask replaces the task's instruction, with all that was appended to it.
func (s *Start) ReplaceTask(text string) {
	s.decide().Task, s.decide().AppendTask = &text, ""
	s.Instruction = text
}

// DefineTool is like the function [DefineTool], for this episode alone. The harness must have a before_tool hook,
// which the function [DefineTool] or [BeforeTool] gives it.
func (s *Start) DefineTool(t Tool, answer func(*ToolCall)) {
	if !slices.Contains(manifest.Hooks, abi.HookBeforeTool) {
		panic("a tool defined at start is answered in before_tool, so call harness.BeforeTool in init")
	}
	s.decide().Tools = append(s.decide().Tools, t)
	answers[t.Name] = answer
}

// HideTool keeps a tool from the model.
func (s *Start) HideTool(name string) { s.decide().HideTools = append(s.decide().HideTools, name) }

// SetParams changes how the agent's model is called.
func (s *Start) SetParams(p Params) { mergeParams(part(&s.decide().Params), p) }
