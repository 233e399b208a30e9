// Package agent describes the programs that solve tasks: what each supports, and how it is started in the fence.
// An [Agent] is plain data. What differs between the kinds of agent is behind the interface in kind.go.
package agent

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/agent/shell"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// An Agent is the description of one agent that is stored with a run and sent to workers.
type Agent struct {
	// Name is "builtin", "terminal", "command", "solution", or the name of an adapter or a recipe.
	Name string `json:"name"`
	// Line is the shell command that starts the agent. It is set only for --agent-cmd and for a task's reference solution.
	Line    string `json:"line,omitempty"`
	Version string `json:"version,omitempty"`
	// NoStartUp keeps Line from reading an image's start-up files; see [Script].
	NoStartUp bool `json:"no_start_up,omitempty"`
	// Instructions lets the agent load the workspace's instruction files, such as CLAUDE.md.
	Instructions bool `json:"instructions,omitempty"`

	// Install, Settings and Recipe may hold a secret or a path of the host, so a run records only their digest.
	Install  *adapter.Install `json:"-"`
	Settings string           `json:"-"`
	Recipe   *Recipe          `json:"-"`

	// Test is nil except in the checks of `cavesson doctor --agent`.
	Test *Test `json:"-"`
}

// A Test changes how an agent is set up, so that doctor can check the protections that keep it from loading stray configuration.
type Test struct {
	// Unprotected lets the agent load all the configuration that it finds; see [adapter.Setup.Unprotected].
	Unprotected bool
	// DisconnectHooks replaces the agent's hook command with one that does nothing.
	DisconnectHooks bool
	// Planted holds the contents of extra files to put in the fence, by their paths there. None may be in the workspace.
	Planted map[string]string
}

// Digest identifies the agent's code and configuration.
func (a Agent) Digest() (string, error) { return a.kind().digest(a) }

// digestInstall identifies an agent by its configuration and the files that it is installed from.
func (a Agent) digestInstall() (string, error) {
	parts := []string{a.Name, a.Settings, fmt.Sprint(a.Instructions), adapter.JSON(a.Recipe)}
	for _, path := range a.Install.Code {
		sum, err := digest.File(path)
		if err != nil {
			return "", fmt.Errorf("reading the agent %s: %w", a.Name, err)
		}
		parts = append(parts, sum)
	}
	return digest.Of(parts...), nil
}

// Identity returns the string that two runs' agents must share for their results to be pooled. That is digest, except for the
// built-in agent, whose identity is its name and revision, and so stays the same across builds that behave alike.
func (a Agent) Identity(digest string) string {
	if revision := a.traits().revision; revision != "" {
		return a.Name + ":" + revision
	}
	return digest
}

// ResumeIdentity returns the part of an [Agent.Identity] that may not change when a run resumes: all but a minor revision.
func (a Agent) ResumeIdentity(identity string) string {
	if a.traits().revision == "" {
		return identity
	}
	first, _, _ := strings.Cut(identity, "+")
	major, _, _ := strings.Cut(first, ".")
	return major
}

// JoinIdentities returns the [Agent.Identity] to record for a run that began as earlier and resumes as now, such as
// "builtin:1+builtin:1.1". If the two differ it equals neither, so the run's trials are never pooled with those of a single revision.
func JoinIdentities(earlier, now string) string {
	if slices.Contains(strings.Split(earlier, "+"), now) {
		return earlier
	}
	return earlier + "+" + now
}

// Adapter returns the adapter of another maker's agent, or nil for any other kind.
func (a Agent) Adapter() adapter.Adapter { return a.traits().adapter }

// SolutionDir returns the folder that was given to [Solution], or "" for any other kind of agent.
func (a Agent) SolutionDir() string { return a.traits().solutionDir }

// Format returns the only API format that the agent speaks, or nil if it is not tied to one.
func (a Agent) Format() wire.Format { return a.traits().Format }

// Tools returns the names of the agent's own tools, as far as they are known.
func (a Agent) Tools() []string { return slices.Clone(a.traits().Tools) }

// ToolHooks reports whether the agent tells the gateway of its tool calls and stops, and can call a harness's tools.
func (a Agent) ToolHooks() bool { return a.traits().toolHooks }

// Hooks returns the hooks that the agent fires.
func (a Agent) Hooks() []abi.Hook {
	hooks := []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookAfterModel}
	if a.ToolHooks() {
		hooks = append(hooks, abi.HookBeforeTool, abi.HookAfterTool, abi.HookStop)
	}
	return hooks
}

// Describe fills in the Kind and Command of a tool call that the model wrote, so that model hooks see the same fields as tool hooks.
func (a Agent) Describe(call *abi.ToolCall) {
	if describe := a.traits().describe; describe != nil {
		describe(call)
	}
}

// Session returns the function that makes an episode's [adapter.Session], or nil if the agent needs none.
func (a Agent) Session() func(adapter.Hooks) adapter.Session { return a.traits().newSession }

// UsesTape reports whether the agent gives an account of each command, and can take it back in place of running the command.
func (a Agent) UsesTape() bool { return a.traits().usesTape }

// Volatile describes the parts of a request that differ between any two of this agent's episodes.
func (a Agent) Volatile() adapter.Volatile { return a.traits().Volatile }

// AlwaysCallsModel reports whether the agent needs a model for any work. It is false for a command or a recipe, which may call none.
func (a Agent) AlwaysCallsModel() bool { return a.traits().alwaysCallsModel }

// SpeaksEveryFormat reports whether the agent can use any API format, and so can change to another if a provider asks.
func (a Agent) SpeaksEveryFormat() bool { return a.traits().speaksEveryFormat }

// PrintsEvents reports whether the agent's standard output is a stream of JSON events, rather than its final text.
func (a Agent) PrintsEvents() bool { return a.traits().readEvents != nil }

// Events sums up the agent's standard output. Call it only if [Agent.PrintsEvents] is true.
func (a Agent) Events(stdout io.Reader) adapter.Events { return a.traits().readEvents(stdout) }

// SetUpFailure returns the error for an episode in which an agent with an adapter never started its work.
func (a Agent) SetUpFailure(reason string) error {
	t := a.traits()
	return fmt.Errorf("%s; run `cavesson doctor --agent %s` (%s %s is known to work)", reason, t.Name, t.Title, t.Tested)
}

// CheckHarness returns an error if the named harness needs a hook that the agent lacks, or defines a tool that it already has.
func (a Agent) CheckHarness(harness string, m *abi.Manifest) error {
	for _, hook := range m.Hooks {
		if hook != abi.HookLearn && !slices.Contains(a.Hooks(), hook) {
			return fmt.Errorf("%s needs the %v hook, but %s gets only start and the model hooks; use --agent %s",
				harness, hook, a.label(), choices())
		}
	}
	for _, tool := range m.Tools {
		if slices.Contains(a.Tools(), tool.Name) {
			return fmt.Errorf("%s defines the tool %q, which the agent %s already has; give it another name", harness, tool.Name, a.Name)
		}
	}
	return nil
}

// label returns how messages name the agent.
func (a Agent) label() string { return cmp.Or(a.traits().flag, "the agent "+a.Name) }

// Bind returns m set to the API format that this agent speaks, so that a harness's own model calls use that format too.
func (a Agent) Bind(m *model.Model) (*model.Model, error) {
	format := a.Format()
	if format == nil {
		return m, nil
	}
	if !m.Speaks(format.API().Name) {
		return nil, fmt.Errorf("%s speaks the %s format, and %s does not; the gateway never translates, so choose a model such as %[2]s/NAME",
			a.label(), format.API().Name, m.Ref)
	}
	return m.WithFormat(format), nil
}

// InstructionFile is the path, inside the fence, at which every agent finds its task.
const InstructionFile = "/run/cavesson/instruction.md"

// Launch returns the command that runs the agent, and the files to write first, by their paths inside the fence.
// The caller fills in the setup, but for its Model, Settings, Instructions and Unprotected.
func (a Agent) Launch(m *model.Model, s adapter.Setup) (fence.Command, map[string]string) {
	test := cmp.Or(a.Test, new(Test))
	s.Model = m.Name
	s.Settings, s.Instructions = a.Settings, a.Instructions
	s.Unprotected = test.Unprotected
	if a.Adapter() == nil {
		s.Task = withOffers(s)
	}
	command, config := a.kind().launch(a, m, s)

	files := map[string]string{InstructionFile: s.Task}
	for path, text := range test.Planted {
		if inHome(path) {
			files[path] = text
		}
	}
	for path, text := range config {
		if test.DisconnectHooks {
			text = strings.ReplaceAll(text, adapter.HookCommand, "/bin/true")
		}
		files[path] = text
	}
	return command, files
}

const bash = "/bin/bash"

// afterStartUp makes another maker's agent start, in an image, with the variables that the image's start-up files export. Most
// agents run their commands in a shell that reads none of those files, and would miss an environment that ~/.bashrc activates.
func afterStartUp(s adapter.Setup, command fence.Command) fence.Command {
	if !s.InImage || s.Shell != bash {
		return command
	}
	return shell.AfterStartUp(command)
}

// taskEnv returns the variables that tell an agent where its task is, and which model to ask for.
func taskEnv(m *model.Model) []string {
	return []string{builtin.EnvInstructionFile + "=" + InstructionFile, builtin.EnvModel + "=" + m.Name}
}

// Planted returns the files of [Test.Planted] outside the home folder, which the fence needs at its start. Launch returns the rest.
func (a Agent) Planted() (files []fence.File) {
	for path, text := range cmp.Or(a.Test, new(Test)).Planted {
		if !inHome(path) {
			files = append(files, fence.File{Path: path, Data: []byte(text)})
		}
	}
	return files
}

func inHome(path string) bool { return strings.HasPrefix(path, fence.Home+"/") }

// Mounts returns the host's files that the agent needs inside the fence, besides cavesson itself.
func (a Agent) Mounts() []fence.Mount {
	if a.Install == nil {
		return nil
	}
	return slices.Clone(a.Install.Mounts)
}

// ConfigDirs returns the read-only folders, inside the fence, that hold the configuration files from [Agent.Launch].
func (a Agent) ConfigDirs() []string { return a.traits().ConfigDirs }

// CheckImage returns an error if an image lacks a file that the agent needs to start. stat looks up a path in the image.
func (a Agent) CheckImage(stat func(path string) (fs.FileInfo, error)) error {
	if _, err := stat(bash); err != nil && a.traits().NeedsBash {
		return fmt.Errorf("its image has no /bin/bash, in which the agent %s runs commands; add bash to the image, or choose another agent", a.Name)
	}
	for _, m := range a.Mounts() {
		if loader := loaderOf(m.Source); loader != "" {
			if _, err := stat(loader); err != nil {
				return fmt.Errorf("its image has no %s, so it has another C library than the agent %s was built for; "+
					"install a build for that library (musl, on Alpine), or choose another agent", loader, a.Name)
			}
		}
	}
	return nil
}

// NeedsLibraries reports whether the agent runs cavesson inside the fence, and this build of cavesson needs shared libraries.
// shell is the image's, as in [adapter.Setup].
func (a Agent) NeedsLibraries(shell string) bool {
	t := a.traits()
	return (t.runsCavesson || t.readsStartUp && shell == bash) && loaderOf("/proc/self/exe") != ""
}

// loaderOf returns the path of a program's dynamic loader, or "" if the file is not a dynamically linked program.
func loaderOf(path string) string {
	f, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	return adapter.Loader(f)
}
