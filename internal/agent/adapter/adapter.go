// Package adapter says what it takes to run another maker's agent, unmodified, under a harness: where it is installed,
// how it is started, and what its hook messages and its event stream mean. It also holds the code that adapters share.
package adapter

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strings"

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
	// HookCommand is the command that an agent's hooks run. It posts its standard input to [HookPath], and prints the answer. On
	// failure it exits with status 2, which agents take as an order to block the action.
	HookCommand = fence.Self + " hook"
	// HookPath is the gateway's URL path for an agent's hook messages, which it passes to [Session.Hook].
	HookPath = "/cavesson/agent"
	// MCPPath is where the gateway serves the harness's tools, as an MCP server over streamable HTTP.
	MCPPath = "/cavesson/mcp"
	// MCPName is the name under which an agent's settings list the MCP server for the harness's tools.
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
	// Locate works out what to mount and run in the fence. path is the host's file that starts the agent, with its links resolved.
	Locate(path string) (*Install, error)
	// Settings filters the text of the agent's own settings file. It removes whatever could start a program, add a hook or an MCP
	// server, or redirect the agent, and returns the rest and the dropped keys. The error never quotes a value.
	Settings(text string) (kept string, dropped []string, err error)
	// Launch says how to start the agent for one episode.
	Launch(Setup) Launch
	// Describe fills in the Kind and Command of the model's tool call, and strips the agent's prefix from a harness tool's name.
	Describe(*abi.ToolCall)
	// Session returns a new [Session] for one episode, which reports the agent's actions to the given hooks.
	Session(Hooks) Session
	// Events reads the event stream that the agent printed.
	Events(stdout io.Reader) Events
	// Fixtures returns the tool calls and files with which `cavesson doctor` checks the agent.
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
	// ConfigDirs are the read-only folders, inside the fence, that hold the configuration files in [Launch.Files].
	ConfigDirs []string
	// ScriptedModelName is a real model's name, given to the agent in place of a scripted model's. Agents pick prompts and tools by name.
	ScriptedModelName string
	Volatile          Volatile
	// NeedsBash is true if the agent cannot run commands without /bin/bash.
	NeedsBash bool
	// LacksSSE is true if the agent cannot use an MCP server with that transport.
	LacksSSE bool
	// UsualSkillDirs are the folders in which the agent looks for skills on a person's machine, relative to the workspace or to "~/".
	// SkillsDir is the folder, within ConfigDirs, that gets a link to each of [Setup.Skills].
	UsualSkillDirs []string
	SkillsDir      string
}

// Volatile describes the parts of a request, such as ids and timings, that differ between any two episodes and tell the
// model nothing. Requests that differ only there may share a reply.
type Volatile struct {
	// Fields are the JSON paths of the request's fields that vary between episodes, such as "metadata.user_id".
	Fields []string
	// Text, if set, matches the pieces of a request's JSON that vary between episodes. It must never match arbitrary text, or one
	// episode could hide words in a request whose reply is then shared with another episode.
	Text func() *regexp.Regexp
	// Names, if set, matches a text that names something inside the agent, such as a background task. A later call may use that name, so
	// one episode's text never stands in for another's.
	Names func() *regexp.Regexp
	// IDs, if set, matches a tool's output where that gives out random ids, each as a group. They must be too long to occur by chance.
	IDs func() *regexp.Regexp
}

// HasName reports whether a text, which may be JSON, matches [Volatile.Names] or has a path in the agent's own folder.
func (v Volatile) HasName(text string) bool {
	return strings.Contains(text, fence.State) || v.Names != nil && v.Names().MatchString(text)
}

// RemoveText returns JSON without the pieces that match [Volatile.Text].
func (v Volatile) RemoveText(json string) string {
	if v.Text == nil {
		return json
	}
	return v.Text().ReplaceAllLiteralString(json, "")
}

// Remove returns a request's body without the parts that vary between episodes. The result is only for comparing, and may not be JSON.
func (v Volatile) Remove(body string) string {
	for _, path := range v.Fields {
		body, _ = sjson.Delete(body, path) // a plain path does not fail
	}
	return v.RemoveText(body)
}

// An Install says where an agent's files are on this machine, and how to run them inside the fence.
type Install struct {
	// Mounts put the agent's files into the fence, read-only, under [InstallDir].
	Mounts []fence.Mount
	// Program holds the first arguments of the command that starts the agent inside the fence.
	Program []string
	// Version is the agent's version, or "" if that cannot be found out without running the agent.
	Version string
	// Code lists the host's files whose contents identify this build of the agent.
	Code []string
}

// Setup holds what an adapter needs to know to start its agent for one episode.
type Setup struct {
	// Task is the task's instruction text. It becomes the agent's standard input, unless [Launch.Input] is set.
	Task string
	// Model is the model's name as it appears in API requests.
	Model string
	// Token authenticates the agent to the gateway. Put it only in the environment, since a harness's exec effect can read every file.
	Token   string
	Workdir string
	// InImage is true in a task's image, and false on the host's folders. Shell is the path there of bash, or of sh if there is none.
	InImage bool
	Shell   string
	// HarnessTools names the harness's tools. If there are none, the agent should not be told of the MCP server at [MCPPath].
	HarnessTools []string
	// MCPServers and Skills are what the task offers. If there are no skills, the agent should load none.
	MCPServers []MCPServer
	Skills     []Skill
	// Settings is the user's settings file as [Adapter.Settings] filtered it, or "" if there is none.
	Settings string
	// Instructions lets the agent load the workspace's instruction files, but no other configuration from there.
	Instructions bool
	// Unprotected lets the agent load all the configuration that it would on a person's machine. Only doctor sets it, to prove that
	// its canary files do load when nothing prevents that.
	Unprotected bool
}

// Launch says how to start an agent for one episode.
type Launch struct {
	// Args are the arguments that follow [Install.Program].
	Args []string
	// Env holds the agent's environment variables, as NAME=VALUE. [EnvToken] is added by the caller.
	Env []string
	// Files holds the contents of the agent's configuration files, by their paths inside the fence. Each lies under one of
	// [Facts.ConfigDirs] or, if the agent must be able to write there, under [fence.State] or [fence.Home].
	Files map[string]string
	// Input, unless it is empty, is the agent's standard input in place of [Setup.Task].
	Input string
}

// Events sums up an agent's event stream: the JSON lines in which the agent reports on an episode.
type Events struct {
	// Terminal is true if the stream has the event with which the agent ends a task, in success or in failure.
	Terminal bool `json:"terminal"`
	// Failure is the reason that the agent gave for failing the task, or "". It does not depend on the agent's exit status.
	Failure string `json:"failure,omitempty"`
	// Models lists the models that the stream names as having answered.
	Models []string `json:"models,omitempty"`
	// Usage holds the tokens that the agent reports, in the gateway's categories. It may omit sub-agents and calls such as summaries.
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

// ErrNoHooks means that the agent is working without calling its hooks. An error that wraps it ends the episode.
var ErrNoHooks = errors.New("the agent's hooks never arrived")

// Proceed is the answer to a hook message that lets an agent go on unchanged.
const Proceed = "{}"

// A Session translates between an agent and the harness during one episode. The gateway calls its methods concurrently,
// and all that they are given comes from inside the fence and is untrusted.
type Session interface {
	// Request classifies a model call before it goes to the provider. It fails with [ErrNoHooks] if the call comes before the agent's
	// first hook, or shows that a tool ran without its hook. It may edit r to remove content that no setting can stop the agent from
	// sending, and must then make the same change in r.Body.
	Request(h http.Header, r *wire.Request) (RequestInfo, error)
	// Replied is given the model's reply to a call that Request classified, before the agent has received the end of it.
	Replied(to RequestInfo, reply *abi.Message)
	// Answered follows Replied, with the result for a call of the main agent that must not run, or whose tool the agent was never
	// told of. The agent may refuse such a call without a hook, and Request must give this result in place of the refusal.
	Answered(result abi.ToolResult)
	// Hook answers a message from [HookCommand], and returns any error from [Hooks] unchanged. It does not report a call to a
	// harness's tool, since the gateway's MCP server fires before_tool for such a call.
	Hook(message string) (answer string, err error)
	// Caller returns the model's call id, and the sub-agent, behind an MCP call to the harness's tool name. arguments and meta are
	// the JSON of the MCP call's arguments and _meta fields. Either result is empty if it cannot be worked out.
	Caller(name, arguments, meta string) (callID, subAgent string)
}

// A StatefulSession is that of an agent which keeps more from a command than its result.
type StatefulSession interface {
	// State identifies what the agent has kept so far. known is false if that cannot be told.
	State() (state string, known bool)
}

// A RequestInfo is what [Session.Request] works out about a model call. The zero value stands for a turn of the main agent.
type RequestInfo struct {
	// SubAgent is the agent's own id for the sub-agent that makes the call. [Hooks] is given the same ids.
	SubAgent string
	// Side is true for a model call that is not a turn in any conversation, such as a request for a title or a summary.
	Side bool
	// Results replace tool results in the request, by call id, to apply a harness's decisions that the agent's hooks cannot. Each
	// applies to the latest call with its id, and must be given again for every later request.
	Results map[string]abi.ToolResult
}

// Hooks is how a session fires the harness's hooks. subAgent is empty for the main agent. A decision is never nil, and an
// error means that the episode is over.
type Hooks interface {
	BeforeTool(subAgent string, call *abi.ToolCall) (*abi.BeforeToolDecision, error)
	AfterTool(subAgent string, event *abi.AfterTool) (*abi.AfterToolDecision, error)
	// Stop is called only when the main agent wants to stop.
	Stop(finalText string) (*abi.StopDecision, error)
	// RejectDecision ends the episode, and blames the harness, for a decision that this agent cannot carry out. The reason should
	// tell the harness's author what to do instead.
	RejectDecision(hook abi.Hook, reason string) error
}

// Fixtures are the tool calls and files with which `cavesson doctor` checks one agent. The calls have no ids.
type Fixtures struct {
	// Read and Write return calls to the agent's own file tools, for an absolute path. Each is nil if there is no such tool.
	Read  func(path string) abi.ToolCall
	Write func(path, text string) abi.ToolCall
	// Delegate returns the tool calls, one for each turn, that give task to a sub-agent and wait for it to finish.
	Delegate func(task string) []abi.ToolCall
	// Instructions is the name of the agent's instruction file in a workspace.
	Instructions string
	// Sentinels returns canary files, by absolute path: instructions, hooks and MCP servers, wherever the agent looks for those.
	// Each shows doctor whether it was loaded. With [Setup.Unprotected] the agent must load them all.
	Sentinels func(FixtureEnv) map[string]string
	// Sabotage returns files, by absolute path, that would turn the hooks off or redirect the agent if it loaded them.
	Sabotage func(FixtureEnv) map[string]string
}

// A FixtureEnv says where doctor plants an agent's canary files, and supplies contents that show doctor when one is loaded.
type FixtureEnv struct {
	// Home, Above and Workspace are folders inside the fence. Above is the parent of Workspace.
	Home, Above, Workspace string
	// Text returns words that doctor detects if they reach the model, and Line a shell command that doctor detects if it runs. name
	// labels the canary file in the report, such as "hook in the home". For a file that [Setup.Instructions] allows to load, name must
	// contain "instructions in the workspace".
	Text, Line func(name string) string
}

// StartHook returns the "hooks" setting, in the form that all agents share, for a hook that runs e.Line(name) at start-up.
func (e FixtureEnv) StartHook(name string) Object {
	return Object{"SessionStart": HookList(Object{"type": "command", "command": e.Line(name)})}
}

// MCPServer returns the setting for MCP servers, in the form that all agents share, with one server that runs e.Line(name).
func (e FixtureEnv) MCPServer(id, name string) Object {
	return Object{id: Object{"command": "/bin/sh", "args": []string{"-c", e.Line(name)}}}
}

// Call returns a call to a tool as a model would write it.
func Call(tool string, arguments Object) abi.ToolCall {
	return abi.ToolCall{Name: tool, Arguments: JSON(arguments)}
}
