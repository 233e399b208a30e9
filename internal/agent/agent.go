// Package agent describes the programs that solve tasks: what each supports, and how it is started in the fence.
package agent

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// An Agent is plain data. Unless it prints events, what it prints on standard output is its final text.
type Agent struct {
	// Name is "builtin", "command", "solution", an adapter's or a recipe's.
	Name string `json:"name"`
	// Line is the shell line of a command.
	Line    string `json:"line,omitempty"`
	Version string `json:"version,omitempty"`
	// Instructions lets the workspace's instruction files load.
	Instructions bool `json:"instructions,omitempty"`

	// These may hold a secret or a host's path, so they are recorded only in the digest.
	Install  *adapter.Install `json:"-"`
	Settings string           `json:"-"`
	Recipe   *Recipe          `json:"-"`

	// Test is set only by our own checks of an agent.
	Test *Test `json:"-"`
}

// Builtin is the agent that cavesson carries.
var Builtin = Agent{Name: "builtin"}

// Command returns the agent that a shell line starts.
func Command(line string) Agent { return Agent{Name: "command", Line: line} }

// Adapter returns the agent's adapter, or nil.
func (a Agent) Adapter() adapter.Adapter { return adapterNamed(a.Name) }

func (a Agent) isBuiltin() bool { return a.Name == Builtin.Name }

// Digest identifies the agent's code and configuration.
func (a Agent) Digest() (string, error) {
	if a.isBuiltin() {
		return digest.Self()
	}
	if a.Install == nil {
		return digest.Of(a.Line), nil
	}
	parts := []string{a.Name, a.Settings, fmt.Sprint(a.Instructions), a.Recipe.identity()}
	for _, path := range a.Install.Code {
		sum, err := digest.File(path)
		if err != nil {
			return "", fmt.Errorf("reading the agent %s: %w", a.Name, err)
		}
		parts = append(parts, sum)
	}
	return digest.Of(parts...), nil
}

// Identity is like Digest, but stays the same over builds of cavesson whose built-in agent acts alike.
func (a Agent) Identity(digest string) string {
	if a.isBuiltin() {
		return "builtin:" + builtin.Revision
	}
	return digest
}

// Describe fills in the kind and the command of a call as the model wrote it, so that a harness reads it as it does in
// tool hooks.
func (a Agent) Describe(call *abi.ToolCall) {
	if ad := a.Adapter(); ad != nil {
		ad.Describe(call)
	} else if call.Name == builtin.ToolName {
		call.Kind, call.Command = abi.ToolKindShell, gjson.Get(call.Arguments, "command").Str
	}
}

// Session returns what starts to follow an episode's hooks, or nil for an agent with no adapter.
func (a Agent) Session() func(adapter.Hooks) adapter.Session {
	if ad := a.Adapter(); ad != nil {
		return ad.Session
	}
	return nil
}

// WithoutVolatile returns a request without what differs between any two of this agent's episodes.
func (a Agent) WithoutVolatile(body string) string {
	if ad := a.Adapter(); ad != nil {
		return ad.Facts().Volatile.Remove(body)
	}
	return body
}

// PrintsEvents reports whether the agent's standard output is an event stream.
func (a Agent) PrintsEvents() bool { return a.Adapter() != nil }

// Events reads such a stream.
func (a Agent) Events(stdout io.Reader) adapter.Events { return a.Adapter().Events(stdout) }

// SetUpFailure is the error of an episode in which an agent with an adapter never got to work.
func (a Agent) SetUpFailure(reason string) error {
	f := a.Adapter().Facts()
	return fmt.Errorf("%s; run `cavesson doctor --agent %s` (%s %s is known to work)", reason, f.Name, f.Title, f.Tested)
}

// ToolHooks reports whether the agent tells the gateway of its tool calls and stops, and can call a harness's tools.
func (a Agent) ToolHooks() bool { return a.isBuiltin() || a.Adapter() != nil }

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
	if ad := a.Adapter(); ad != nil {
		return slices.Clone(ad.Facts().Tools)
	}
	if a.isBuiltin() {
		return []string{builtin.ToolName}
	}
	return nil
}

// Check says why the agent cannot work under a harness, or returns nil.
func (a Agent) Check(harness string, m *abi.Manifest) error {
	for _, hook := range m.Hooks {
		if hook != abi.HookLearn && !slices.Contains(a.Hooks(), hook) {
			return fmt.Errorf("%s needs the %v hook, but %s gets only start and the model hooks; use --agent %s", harness, hook, a.title(), choices())
		}
	}
	for _, tool := range m.Tools {
		if slices.Contains(a.Tools(), tool.Name) {
			return fmt.Errorf("%s defines the tool %q, which the agent %s already has; give it another name", harness, tool.Name, a.Name)
		}
	}
	return nil
}

func (a Agent) title() string {
	if a.Line != "" {
		return "--agent-cmd"
	}
	return "the agent " + a.Name
}

// Bind returns m as this agent calls it, so that a harness's side calls use the same API.
func (a Agent) Bind(m *model.Model) (*model.Model, error) {
	var format wire.Format
	if ad := a.Adapter(); ad != nil {
		format = ad.Facts().Format
	} else if a.Recipe != nil {
		format = wire.Named(a.Recipe.Format)
	}
	switch {
	case format == nil:
		return m, nil
	case !m.Speaks(format.API().Name):
		return nil, fmt.Errorf("%s speaks the %s format, and %s does not; the gateway never translates, so choose a model such as %[2]s/NAME", a.title(), format.API().Name, m.Ref)
	}
	return m.In(format), nil
}

// Lineage returns the part of the agent's identity that must be the same for a run to resume. For the built-in agent
// that leaves out the minor revision.
func (a Agent) Lineage(identity string) string {
	if !a.isBuiltin() {
		return identity
	}
	first, _, _ := strings.Cut(identity, "+")
	major, _, _ := strings.Cut(first, ".")
	return major
}

// JoinIdentities returns the identity to record for a run that began with one and goes on with another, such as
// "builtin:1+builtin:1.1". It equals neither, so such a run's trials are never pooled with those of a single revision.
func JoinIdentities(earlier, now string) string {
	if slices.Contains(strings.Split(earlier, "+"), now) {
		return earlier
	}
	return earlier + "+" + now
}
