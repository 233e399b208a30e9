// Package agent describes the programs that solve tasks: what each supports, and how it is started in the fence.
package agent

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/digest"
	"github.com/cavesson-dev/cavesson/internal/fence"
	"github.com/cavesson-dev/cavesson/internal/model"
)

// InstructionFile is where every agent finds its task.
const InstructionFile = "/run/cavesson/instruction.md"

const gatewayURL = "http://" + fence.GatewayAddr

// An Agent is plain data. What it prints on standard output is its final text.
type Agent struct {
	// Name is "builtin" or "command".
	Name string `json:"name"`
	// Line is the shell line of a command.
	Line string `json:"line,omitempty"`
}

// Builtin is the agent that cavesson carries.
var Builtin = Agent{Name: "builtin"}

// Command returns the agent that a shell line starts.
func Command(line string) Agent { return Agent{Name: "command", Line: line} }

// ByName returns an agent that needs no more than its name.
func ByName(name string) (Agent, error) {
	if name != Builtin.Name {
		return Agent{}, fmt.Errorf("unknown agent %q; use builtin, or start any other with --agent-cmd", name)
	}
	return Builtin, nil
}

// Digest identifies the agent: the binary that holds the built-in one, or a command's line.
func (a Agent) Digest() (string, error) {
	if a == Builtin {
		return digest.Self()
	}
	return digest.Of(a.Line), nil
}

// ToolHooks reports whether the agent tells the gateway of its tool calls and stops, and can call a harness's tools.
func (a Agent) ToolHooks() bool { return a == Builtin }

// Hooks returns the hooks that the agent fires.
func (a Agent) Hooks() []abi.Hook {
	hooks := []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookAfterModel}
	if a.ToolHooks() {
		hooks = append(hooks, abi.HookBeforeTool, abi.HookAfterTool, abi.HookStop)
	}
	return hooks
}

// Tools names the agent's own tools, as far as they are known.
func (a Agent) Tools() []string {
	if a == Builtin {
		return []string{builtin.ToolName}
	}
	return nil
}

// Describe fills in the kind and the command of a call as the model wrote it, so that a harness reads it as it does in
// tool hooks.
func Describe(call *abi.ToolCall) {
	if call.Name == builtin.ToolName {
		call.Kind, call.Command = abi.ToolKindShell, gjson.Get(call.Arguments, "command").Str
	}
}

// Check says why the agent cannot work under a harness, or returns nil.
func (a Agent) Check(harness string, m *abi.Manifest) error {
	for _, hook := range m.Hooks {
		if !slices.Contains(a.Hooks(), hook) {
			return fmt.Errorf("%s needs the %v hook, but --agent-cmd gives only start and the model hooks; use --agent builtin", harness, hook)
		}
	}
	return nil
}

// Launch returns the command that runs the agent. The fence needs [fence.Spec.Self] and [InstructionFile].
func (a Agent) Launch(m *model.Model, token string) fence.Command {
	instruction := builtin.EnvInstructionFile + "=" + InstructionFile
	if a != Builtin {
		env := append(m.AgentEnv(gatewayURL, token), instruction, builtin.EnvModel+"="+m.Name)
		return fence.Command{Args: []string{"/bin/sh", "-c", a.Line}, Env: env}
	}
	return fence.Command{Args: []string{fence.Self}, Name: builtin.Name, Env: []string{
		instruction, builtin.EnvModel + "=" + m.Name, builtin.EnvFormat + "=" + m.Format(),
		builtin.EnvGateway + "=" + gatewayURL, builtin.EnvToken + "=" + token,
	}}
}
