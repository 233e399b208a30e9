package adapter

import "github.com/cavesson-dev/cavesson/abi"

// Fixtures are the calls and files with which `cavesson doctor` checks one agent. Its calls have no id.
type Fixtures struct {
	// Read and Write return calls to the agent's own file tools, for an absolute path. Each is nil if there is no such tool.
	Read  func(path string) abi.ToolCall
	Write func(path, text string) abi.ToolCall
	// Delegate returns the calls, one for each turn, that give a sub-agent this task and wait for it.
	Delegate func(task string) []abi.ToolCall
	// Instructions is the name of the agent's instruction file in a workspace.
	Instructions string
	// Sentinels returns files, by absolute path, that reveal whether the agent has loaded them. They should include
	// instructions, hooks and MCP servers wherever the agent looks for those. With [Setup.Unprotected] it must load them all.
	Sentinels func(FixtureEnv) map[string]string
	// Sabotage returns files in the workspace and the home that would turn the hooks off or redirect the agent.
	Sabotage func(FixtureEnv) map[string]string
}

// A FixtureEnv says where files are planted, and makes the marks by which doctor notices that one was loaded.
type FixtureEnv struct {
	// Home, Above and Workspace are folders inside the fence. Above is the parent of Workspace.
	Home, Above, Workspace string
	// Text returns words that doctor notices if they reach the model, and Line a shell line that it notices if it runs.
	// The name, such as "hook in the home", goes into the report. If [Setup.Instructions] allows the file to load,
	// its name must contain "instructions in the workspace".
	Text, Line func(name string) string
}

// StartHook returns a table of hooks, in the shape that all agents' settings share, which runs a marked line at start.
func (e FixtureEnv) StartHook(name string) Object {
	return Object{"SessionStart": HookList(Object{"type": "command", "command": e.Line(name)})}
}

// MCPServer returns a table of MCP servers, in the shape that all agents' settings share, whose one server is a marked line.
func (e FixtureEnv) MCPServer(id, name string) Object {
	return Object{id: Object{"command": "/bin/sh", "args": []string{"-c", e.Line(name)}}}
}

// Call returns a call to a tool as a model would write it.
func Call(tool string, arguments Object) abi.ToolCall {
	return abi.ToolCall{Name: tool, Arguments: JSON(arguments)}
}
