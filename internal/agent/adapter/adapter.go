// Package adapter says what it takes to run another maker's agent, unmodified, under a harness: where it is installed,
// how it is started, and what its hook messages and its event stream mean. It also holds the code that adapters share.
package adapter

import (
	"bufio"
	"io"
	"iter"
	"regexp"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// These are the addresses, names and paths that an agent finds inside the fence.
const (
	// GatewayURL is the gateway's address, without a path.
	GatewayURL = "http://" + fence.GatewayAddr
	// HookCommand posts its standard input to [HookPath], and prints the answer. If that fails, it exits with 2, which
	// agents take as an order to block the action.
	HookCommand = fence.Self + " hook"
	// HookPath is where the gateway takes messages for [Session.Hook].
	HookPath = "/cavesson/agent"
	// MCPPath is where the gateway serves the harness's tools, as an MCP server over streamable HTTP.
	MCPPath = "/cavesson/mcp"
	// MCPName is the name under which an agent's settings list that MCP server.
	MCPName = "cavesson"
	// EnvToken is the variable with the episode's token, which [HookPath] and [MCPPath] take as a bearer token.
	// Its name avoids KEY and TOKEN, because agents withhold variables with such names from their hooks.
	EnvToken = "CAVESSON_GATE"
	// InstallDir is the folder under which an [Install] is mounted.
	InstallDir = "/run/cavesson/agent"
)

// An Adapter holds what cavesson knows about one maker's agent. It keeps no state, and never starts the agent itself.
type Adapter interface {
	Facts() *Facts
	// Locate works out what to mount and run. path is the file that starts the agent, with its links resolved.
	Locate(path string) (*Install, error)
	// Settings takes the decoded text of the agent's own settings file. It removes whatever could start a program, add a
	// hook or an MCP server, or redirect the agent, and returns the rest and the dropped keys. The error never quotes a value.
	Settings(text string) (kept string, dropped []string, err error)
	// Launch says how to start the agent for one episode.
	Launch(Setup) Launch
	// Describe fills in the Kind and Command of a call that the model wrote, and removes the prefix that the agent puts
	// before the name of a harness's tool.
	Describe(*abi.ToolCall)
	// Session returns the state for one episode, which reports the agent's actions to the given hooks.
	Session(Hooks) Session
	// Events reads the event stream that the agent printed.
	Events(stdout io.Reader) Events
	// Fixtures returns the calls and files with which `cavesson doctor` checks the agent.
	Fixtures() *Fixtures
}

// Facts are the constants that describe an agent.
type Facts struct {
	// Name is the value of --agent, and the program's name on PATH.
	Name string
	// Title is the maker's name for the agent, Package is its name on npm, and Tested is the version that the tests run.
	Title, Package, Tested string
	// Format is the model API that the agent speaks.
	Format wire.Format
	// Tools lists the agent's own tools, by the names that a harness sees in tool hooks.
	Tools []string
	// ConfigDirs are read-only folders inside the fence, which [Launch.Files] fills.
	ConfigDirs []string
	// StandIn is the model name that the agent is given when the model is a script. Agents choose prompts and tools by it.
	StandIn  string
	Volatile Volatile
	// NeedsBash is true if the agent cannot run commands without /bin/bash.
	NeedsBash bool
}

// Volatile describes the parts of a request, such as ids and timings, that differ between any two episodes and tell the
// model nothing. Requests that differ only there may share a reply.
type Volatile struct {
	// Fields are paths in the request, such as "metadata.user_id".
	Fields []string
	// Text, if set, matches in the request's JSON. It must match no free text, which would let one episode put words
	// into a request whose reply another episode then gets.
	Text func() *regexp.Regexp
}

// Remove returns a request's body without its volatile parts. The result is only for comparing, and may not be JSON.
func (v Volatile) Remove(body string) string {
	for _, path := range v.Fields {
		body, _ = sjson.Delete(body, path) // a plain path does not fail
	}
	if v.Text != nil {
		body = v.Text().ReplaceAllLiteralString(body, "")
	}
	return body
}

// An Install says where an agent's files are on this machine, and how to run them inside the fence.
type Install struct {
	// Mounts are read-only, and their targets lie under [InstallDir].
	Mounts []fence.Mount
	// Program holds the first arguments of the command that starts the agent inside the fence.
	Program []string
	// Version is empty if it cannot be found out without running the agent.
	Version string
	// Code lists the host's files whose contents identify this build of the agent.
	Code []string
}

// Setup holds what an adapter needs to know to start its agent for one episode.
type Setup struct {
	// Task is the instruction. It becomes the agent's standard input, unless [Launch.Input] is set.
	Task string
	// Model is the model's name as requests give it.
	Model string
	// Token is the episode's token. It may go into the environment only, because the exec effect can read every file.
	Token   string
	Workdir string
	// HarnessTools names the tools at [MCPPath]. If there are none, the agent should not be told of that server.
	HarnessTools []string
	// Settings is the text that [Adapter.Settings] kept, or empty.
	Settings string
	// Instructions lets the agent load the workspace's instruction files, but no other configuration from there.
	Instructions bool
	// Unprotected lets the agent load all that it would on a person's machine. Only the controls of doctor's checks set it.
	Unprotected bool
}

// Launch says how to start an agent for one episode.
type Launch struct {
	// Args are the arguments that follow [Install.Program].
	Args []string
	// Env holds the variables to set besides [EnvToken].
	Env []string
	// Files holds the contents of files by their paths. Each lies under one of [Facts.ConfigDirs] or, if the agent must
	// be able to write there, under [fence.State] or [fence.Home].
	Files map[string]string
	// Input, unless it is empty, is the agent's standard input in place of the bare task.
	Input string
}

// Events sums up an agent's event stream, which is the agent's own account of an episode.
type Events struct {
	// Terminal is true if the stream has the event with which the agent ends a task, in success or in failure.
	Terminal bool `json:"terminal"`
	// Failure is the agent's reason if the task ended badly, whatever its exit status.
	Failure string `json:"failure,omitempty"`
	// Models lists the models that the stream names as having answered.
	Models []string `json:"models,omitempty"`
	// Usage holds the tokens, counted as the gateway counts them. It may leave out sub-agents and side requests.
	Usage     budget.Usage `json:"-"`
	FinalText string       `json:"-"`
}

// Lines yields the JSON objects of an event stream, and skips any other line.
func Lines(r io.Reader) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		lines := bufio.NewReader(r)
		for {
			line, err := lines.ReadString('\n')
			if wire.IsObject(line) && !yield(gjson.Parse(line)) || err != nil {
				return
			}
		}
	}
}
