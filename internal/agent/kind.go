package agent

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/agent/claude"
	"github.com/cavesson-dev/cavesson/internal/agent/codex"
	"github.com/cavesson-dev/cavesson/internal/agent/gemini"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// kinds lists every kind of agent. An agent belongs to the first that matches it, and the last matches any agent.
// To add one, implement [kind] in a new file, or [adapter.Adapter] in a new package, and add a line here.
var kinds = []kind{
	builtinKind{Builtin.Name, builtin.BashTool, builtin.BashRevision},
	builtinKind{Terminal.Name, builtin.TerminalTool, builtin.TerminalRevision},
	adapterKind{claude.Adapter},
	adapterKind{codex.Adapter},
	adapterKind{gemini.Adapter},
	recipeKind{},
	solutionKind{},
	commandKind{},
}

// A kind is one way to find, identify and start an agent.
type kind interface {
	// name returns the value of --agent that chooses this kind, or "" if there is no fixed one.
	name() string
	// find does the work of [Find]. It returns errOtherKind if the value of --agent does not stand for this kind.
	find(value string, o Options) (a Agent, dropped []string, err error)
	// matches reports whether an agent is of this kind. An agent that was read from JSON lacks Install, Settings and Recipe.
	matches(Agent) bool
	traits(Agent) traits
	digest(Agent) (string, error)
	// launch returns the command that starts the agent, and its configuration files by their paths inside the fence.
	launch(Agent, *model.Model, adapter.Setup) (fence.Command, map[string]string)
}

var errOtherKind = errors.New("the agent is of another kind")

// traits say what an agent needs and supports. The zero value describes a program of which nothing is known.
// A field without a comment is documented at the [Agent] method that returns or calls it.
type traits struct {
	adapter.Facts
	// flag is the command-line flag by which messages refer to an agent that has no name of its own.
	flag string
	// revision is a built-in agent's version, as MAJOR or MAJOR.MINOR. It is empty for any other agent.
	revision string
	// runsCavesson is true if cavesson's binary runs inside the fence, as the agent or its hook command.
	runsCavesson bool
	// readsStartUp is true if it runs there only to read the start-up files, in an image that has bash.
	readsStartUp                                   bool
	toolHooks, alwaysCallsModel, speaksEveryFormat bool
	usesTape                                       bool
	solutionDir                                    string
	adapter                                        adapter.Adapter
	describe                                       func(*abi.ToolCall)
	newSession                                     func(adapter.Hooks) adapter.Session
	readEvents                                     func(stdout io.Reader) adapter.Events
}

func (a Agent) kind() kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.matches(a) })]
}

func (a Agent) traits() traits { return a.kind().traits(a) }

// Names lists the agents that --agent can choose by name alone.
func Names() (names []string) {
	for _, k := range kinds {
		if k.name() != "" {
			names = append(names, k.name())
		}
	}
	return names
}

// NamesWithAdapter lists those of [Names] that are other makers' agents.
func NamesWithAdapter() (names []string) {
	for _, k := range kinds {
		if k, ok := k.(adapterKind); ok {
			names = append(names, k.name())
		}
	}
	return names
}

func choices() string { return english.WordSeries(Names(), "or") }

// Options are the user's choices for an agent that has an adapter.
type Options struct {
	// Path is the file that starts the agent. The default is found on PATH.
	Path string
	// Settings is the path of a settings file in the agent's own format.
	Settings string
	// Instructions lets the agent load the workspace's instruction files.
	Instructions bool
}

// Find returns the agent that a value of --agent stands for, and the keys that were dropped from its settings.
// It starts no program.
func Find(value string, o Options) (a Agent, dropped []string, err error) {
	for _, k := range kinds {
		if a, dropped, err := k.find(value, o); !errors.Is(err, errOtherKind) {
			return a, dropped, err
		}
	}
	if near := text.Nearest(value, Names()); near != "" {
		return Agent{}, nil, fmt.Errorf("unknown agent %q; did you mean %q?", value, near)
	}
	return Agent{}, nil, fmt.Errorf("unknown agent %q; use %s, describe it in a .yaml file, or start it with --agent-cmd", value, choices())
}
