// Package agenttool writes tool calls in the form that an agent's own tools take. It knows an agent only by the tools that its request
// offers. The scripted model uses it for its replies, and the gateway for the calls that a harness writes.
package agenttool

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// With some models, Codex offers most tools only as functions for the JavaScript of ScriptTool. WaitTool waits for such a script.
const (
	ScriptTool = "exec"
	WaitTool   = "wait"
)

var (
	declaration = text.LazyRegexp(`\{ (\w+)\(`)
	nestedCall  = text.LazyRegexp(`\btools\.(\w+)\(`)
)

// Flat returns a tool's name as JavaScript spells it, without a dot after its namespace.
func Flat(name string) string { return strings.ReplaceAll(name, ".", "__") }

// Nested returns the [Flat] names of the tools that are offered inside [ScriptTool].
func Nested(offered []wire.Tool) (names []string) {
	for _, t := range offered {
		if t.Name == ScriptTool {
			names = append(names, firstGroups(declaration().FindAllStringSubmatch(t.Raw, -1))...)
		}
	}
	return names
}

// Called returns the [Flat] names of the tools that a call uses: its own, and any that its JavaScript calls.
func Called(call abi.ToolCall) []string {
	names := []string{Flat(call.Name)}
	if call.Name == ScriptTool {
		names = append(names, firstGroups(nestedCall().FindAllStringSubmatch(call.Arguments, -1))...)
	}
	return names
}

func firstGroups(matches [][]string) (groups []string) {
	for _, match := range matches {
		groups = append(groups, match[1])
	}
	return groups
}

// WithCommand returns a shell call that runs command. It keeps the call's tool and other arguments if those have a place for a
// command, and otherwise calls the agent's shell tool. ok is false if no known shell tool is offered.
func WithCommand(call abi.ToolCall, command string, offered []wire.Tool) (_ abi.ToolCall, ok bool) {
	for _, key := range []string{"command", "cmd"} {
		if call.Name != "" && wire.IsObject(call.Arguments) && gjson.Get(call.Arguments, key).Type == gjson.String {
			call.Arguments, _ = sjson.SetRaw(call.Arguments, key, wire.Quote(command)) // sjson does not fail on a simple key
			return Adapt(call, offered), true
		}
	}
	call.Name, call.Arguments = "bash", `{"command":`+wire.Quote(command)+`}`
	call = Adapt(call, offered)
	return call, slices.ContainsFunc(offered, func(t wire.Tool) bool { return t.Name == call.Name })
}

// shellTools are the names under which agents offer a tool that takes the same arguments as "bash".
var shellTools = []string{"Bash", "run_shell_command"}

// Adapt turns a call to "bash", or to a harness's tool, into a call to the tool that this agent offers for the same job,
// so that one script, or one harness, works with every agent. Any other call stays as it is.
func Adapt(call abi.ToolCall, offered []wire.Tool) abi.ToolCall {
	if slices.ContainsFunc(offered, func(t wire.Tool) bool { return t.Name == call.Name }) {
		return call
	}
	for _, t := range offered {
		switch {
		case call.Name == "bash" && slices.Contains(shellTools, t.Name), ServesOverMCP(t.Name, call.Name):
			call.Name = t.Name
			return call
		case call.Name == "bash" && t.Name == "terminal":
			call.Name, call.Arguments = t.Name, terminalArguments(call)
			return call
		case call.Name == "bash" && t.Name == "exec_command":
			call.Name, call.Arguments = t.Name, execArguments(call)
			return call
		}
	}
	return asJavaScript(call, offered)
}

// ServesOverMCP reports whether offered is an agent's name for the MCP server's tool named tool. Codex puts such a tool in a
// namespace, and turns its hyphens into underscores.
func ServesOverMCP(offered, tool string) bool {
	if _, name, spaced := strings.Cut(offered, "."); spaced {
		return strings.HasPrefix(offered, "mcp_") && name == strings.ReplaceAll(tool, "-", "_")
	}
	return strings.HasPrefix(offered, "mcp_") && strings.HasSuffix(offered, "_"+tool)
}

// terminalArguments converts the arguments of a "bash" call for the terminal agent, so that it waits for the command's end.
func terminalArguments(call abi.ToolCall) string {
	line := gjson.Get(call.Arguments, "command")
	if line.Type != gjson.String {
		return call.Arguments // a script may play invalid arguments on purpose
	}
	return `{"command":` + line.Raw + `,"wait":86400}`
}

// execArguments converts the arguments of a "bash" call for Codex's exec_command, with the longest wait that Codex allows.
func execArguments(call abi.ToolCall) string {
	line := gjson.Get(call.Arguments, "command")
	if line.Type != gjson.String {
		return call.Arguments // a script may play invalid arguments on purpose
	}
	return `{"cmd":` + line.Raw + `,"yield_time_ms":30000}`
}

// asJavaScript rewrites a call as JavaScript for Codex's "exec" tool, if Codex offers the called tool only inside "exec". The
// JavaScript waits for the call to finish, since whoever wrote the call does not expect an unfinished result.
func asJavaScript(call abi.ToolCall, offered []wire.Tool) abi.ToolCall {
	const waitADay = `// @exec: {"yield_time_ms": 86400000}` + "\n"
	nests := func(name string) bool { return slices.Contains(Nested(offered), name) }
	switch name := Flat(call.Name); {
	case name == "bash" && nests("exec_command"):
		call.Name, call.Arguments = ScriptTool, waitADay+"let r = await tools.exec_command("+execArguments(call)+");\ntext(r);\n"+
			"while (r.session_id) text(r = await tools.write_stdin({session_id: r.session_id}));"
	case nests(name):
		if !wire.IsObject(call.Arguments) {
			call.Arguments = wire.Quote(call.Arguments)
		}
		call.Name, call.Arguments = ScriptTool, waitADay+"text(await tools."+name+"("+call.Arguments+"));"
	}
	return call
}
