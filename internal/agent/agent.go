// Package agent describes the programs that solve tasks: what each supports, and how it is started in the fence.
package agent

import (
	"fmt"
	"io"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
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
