// Package harnesscheck fires each of a harness's hooks on sample events. The harness's requests to run a command, call a model and
// the like (its effects) get canned replies, so nothing is really run.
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
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A Call records how one hook answered one sample event.
type Call struct {
	Hook     abi.Hook      `json:"hook"`
	Sample   string        `json:"sample"`
	Effects  []abi.Effect  `json:"effects,omitempty"`
	Decision *abi.Decision `json:"decision"`
	Fuel     int64         `json:"fuel"`
	Log      string        `json:"log,omitempty"`
	// Asked is a digest of the effect calls' contents, or empty if there were none.
	Asked string `json:"-"`
}

// Run fires the learn hook on sample tasks, and then the hooks of a short sample episode. If the harness asks for attempts (extra
// runs of the agent), it also fires the hooks of the first, and likewise for a sub-agent. It returns the calls up to and including
// the first that fails.
func Run(ctx context.Context, m *host.Module) ([]Call, error) {
	p := &player{module: m, manifest: m.Manifest(), files: map[string]string{}}
	if err := p.play(ctx, learnSamples()); err != nil {
		return p.calls, err
	}
	if err := p.play(ctx, episodeSamples(p.manifest, abi.Start{Memory: p.memory})); err != nil {
		return p.calls, err
	}
	if len(p.attempts) > 0 {
		start := abi.Start{Memory: p.memory, Attempt: 1, AttemptInput: p.attempts[0].Input}
		if err := p.play(ctx, episodeSamples(p.manifest, start)); err != nil {
			return p.calls, err
		}
	}
	if !p.ranSubAgent {
		return p.calls, nil
	}
	err := p.play(ctx, subAgentSamples(p.manifest))
	return p.calls, err
}

// A player fires sample events at a harness, and records its decisions and the effects that it asks for.
type player struct {
	module   *host.Module
	manifest *abi.Manifest
	calls    []Call
	memory   string             // what the learn hook has asked to keep
	attempts []*abi.AttemptCall // the extra runs of the agent that the harness has asked for

	ranSubAgent  bool
	files        map[string]string // what the harness has written, by absolute path
	writtenBytes int

	learning, inAttempt, inSubAgent bool         // whether the current instance gets the learn event, an attempt's events or a sub-agent's
	modelCalls                      int          // by the current instance's effects
	effects                         []abi.Effect // the effects that the current hook call has used
	asked                           string       // for [Call.Asked]
}

// play starts a new instance of the harness, and fires at it each sample event for which it has a hook.
func (p *player) play(ctx context.Context, list []sample) error {
	instance, err := p.module.Start(p.granted())
	if err != nil {
		return err
	}
	defer instance.Close()
	first := list[0].event
	p.learning = first.Learn != nil
	p.inAttempt = first.Start != nil && first.Start.Attempt != 0
	p.inSubAgent, p.modelCalls = first.SubAgent, 0
	var messages []abi.Message
	for _, s := range list {
		if !slices.Contains(p.manifest.Hooks, s.event.Hook) {
			continue
		}
		if p.inAttempt {
			s.name += ", in an attempt"
		}
		p.effects, p.asked = nil, ""
		result, err := instance.Call(ctx, s.event)
		d := result.Decision
		p.calls = append(p.calls, Call{s.event.Hook, s.name, p.effects, d, result.Fuel, result.Log, p.asked})
		if err != nil {
			return err
		}
		invalid := func(why any) error {
			cause := fmt.Sprintf("made an invalid decision: %v", why)
			return &host.Fault{Harness: p.module.Name(), Hook: s.event.Hook, Kind: host.FaultDecision, Cause: cause}
		}
		if d.Adopt != 0 && (p.inAttempt || p.inSubAgent || int64(d.Adopt) > int64(len(p.attempts))) {
			return invalid(fmt.Sprintf("there is no attempt %d to adopt", d.Adopt))
		}
		if e := s.event.BeforeModel; e != nil {
			if messages, err = history.Edit(append(messages, e.Messages...), d.BeforeModel); err != nil {
				return invalid(err)
			}
		} else if d.Learn != nil && d.Learn.Memory != nil {
			p.memory = *d.Learn.Memory
		}
	}
	return nil
}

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
	for _, tool := range m.Tools {
		call := &abi.ToolCall{ID: "call_2", Name: tool.Name, Arguments: "{}"}
		add(tool.Name+" with no arguments", abi.Event{Hook: abi.HookBeforeTool, BeforeTool: call})
	}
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
