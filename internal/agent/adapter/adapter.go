// Package adapter says what it takes to run another maker's agent, unmodified, under a harness: where it is installed,
// how it is started, and what its hook messages and its event stream mean.
package adapter

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// What an agent finds inside the fence.
const (
	// GatewayURL has no path.
	GatewayURL = "http://" + fence.GatewayAddr
	// HookCommand posts its standard input to [HookPath], and prints the answer. If that fails, it exits with 2, which
	// agents take as a block.
	HookCommand = fence.Self + " hook"
	// HookPath is where the gateway takes messages for [Session.Hook].
	HookPath = "/cavesson/agent"
	// MCPPath serves the harness's tools over streamable HTTP, to a client with the token as its bearer.
	MCPPath = "/cavesson/mcp"
	// MCPName is what the agent should call that server.
	MCPName = "cavesson"
	// EnvToken holds the episode's token for both. Agents keep variables with KEY or TOKEN in their names from hooks.
	EnvToken = "CAVESSON_GATE"
	// InstallDir is the folder under which an [Install] is mounted.
	InstallDir = "/run/cavesson/agent"
)

// An Adapter keeps no state, and never starts its agent.
type Adapter interface {
	Facts() *Facts
	// Locate works out what to mount and run from a file that starts the agent, whose links are resolved.
	Locate(path string) (*Install, error)
	// Settings returns a file of the agent's own settings without whatever could start a program, add a hook or an
	// MCP server, or redirect the agent, and the keys that it dropped. The error never quotes a value.
	Settings(text string) (kept string, dropped []string, err error)
	// Launch says how to start the agent for one episode.
	Launch(Setup) Launch
	// Describe fills in the kind and the command of a call as the model wrote it, and gives a harness's tool the name
	// that the harness knows.
	Describe(*abi.ToolCall)
	// Session starts to follow one episode.
	Session(Hooks) Session
	// Events reads what the agent printed.
	Events(stdout io.Reader) Events
	// Drill tells `cavesson doctor` how to exercise the agent.
	Drill() *Drill
}

// Facts are what is known of an agent.
type Facts struct {
	// Name is the value of --agent, and the program's name on PATH.
	Name string
	// Title is the maker's name for it, Package its name on npm, and Tested the version that the tests run.
	Title, Package, Tested string
	Format                 wire.Format
	// Tools are the agent's own, by the names that tool hooks give them.
	Tools []string
	// ConfigDirs are read-only folders inside the fence, which [Launch.Files] fills.
	ConfigDirs []string
	// StandIn is the model that the agent is told of when a script plays, since agents choose prompts and tools by it.
	StandIn  string
	Volatile Volatile
	// NeedsBash says that it runs commands in no other shell.
	NeedsBash bool
}

// An Install is an agent on this machine. It is plain data.
type Install struct {
	// Mounts are read-only, and their targets lie under [InstallDir].
	Mounts []fence.Mount
	// Program is the start of the command, inside the fence.
	Program []string
	Env     []string
	// Version is empty if only running the agent would tell.
	Version string
	// Code lists the host's files that identify this build.
	Code []string
}

// Setup is what an episode asks of its agent.
type Setup struct {
	// Task goes to standard input as it is, unless [Launch.Input] wraps it.
	Task string
	// Model is the name on the wire.
	Model string
	// Token may go into the environment only: the exec effect can read every file.
	Token   string
	Workdir string
	// HarnessTools names the tools at [MCPPath]. Without any, the agent should not be told of that server.
	HarnessTools []string
	// Settings come from [Adapter.Settings]. They may be empty.
	Settings string
	// Instructions lets the workspace's instruction files load, and nothing else of it.
	Instructions bool
	// Unprotected lets the agent read all that it would on a person's machine. It is only for a check's control.
	Unprotected bool
}

// Launch is how to start an agent.
type Launch struct {
	// Args follow [Install.Program].
	Args []string
	// Env is added to [EnvToken] and [Install.Env].
	Env []string
	// Files holds texts by their paths, each under one of [Facts.ConfigDirs] or, where it is writable, under
	// [fence.State] or [fence.Home].
	Files map[string]string
	// Input, unless empty, is standard input in place of the task.
	Input string
}

// Events is an agent's own account of an episode.
type Events struct {
	// Terminal says that the stream has the event with which the agent ends a task, well or not.
	Terminal bool `json:"terminal"`
	// Failure is the agent's reason if the task ended badly, whatever its exit status.
	Failure string `json:"failure,omitempty"`
	// Models are the ones that the stream names as having answered.
	Models []string `json:"models,omitempty"`
	// Usage holds the tokens, counted as the gateway does. It may leave out sub-agents and side requests.
	Usage     budget.Usage `json:"-"`
	FinalText string       `json:"-"`
}

// Volatile is what differs between any two episodes' requests, and gives the model nothing to go by.
type Volatile struct {
	// Fields are paths in the request, such as "metadata.user_id".
	Fields []string
	// Text matches in the request's JSON. It must match no free text, which would let one episode put words into a
	// request whose reply another then gets.
	Text func() *regexp.Regexp
}

// Remove returns body without it. The outcome is for comparing, and may not be JSON.
func (v Volatile) Remove(body string) string {
	for _, path := range v.Fields {
		body, _ = sjson.Delete(body, path) // a plain path does not fail
	}
	if v.Text != nil {
		body = v.Text().ReplaceAllLiteralString(body, "")
	}
	return body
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

// Object is a JSON object that an adapter writes.
type Object = map[string]any

// JSON encodes a value that is made of maps, lists, text, numbers and valid raw messages.
func JSON(v any) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // such a value always encodes
	return b.String()
}
