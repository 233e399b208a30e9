package adapter

import "github.com/cavesson-dev/cavesson/abi"

// A Drill is what `cavesson doctor` must know of one agent. Its calls are as a model would write them, with no id.
type Drill struct {
	// Read and Write use the agent's own file tools, on an absolute path. Either is nil if there is no such tool.
	Read  func(path string) abi.ToolCall
	Write func(path, text string) abi.ToolCall
	// Delegate returns the calls, one to a turn, that give a sub-agent this task and wait for it.
	Delegate func(task string) []abi.ToolCall

	// Instructions is the name of the agent's instruction file in a workspace.
	Instructions string
	// Sentinels returns texts by absolute path: instruction files, hooks and MCP servers in all three of the site's
	// places, as far as the agent looks there. With [Setup.Unprotected] it must pick up every one.
	Sentinels func(Site) map[string]string
	// Sabotage returns files in the workspace and the home that would turn the hooks off or redirect the agent.
	Sabotage func(Site) map[string]string

	// Gaps explains, by the name of a check, why the tested version fails it.
	Gaps map[string]string
}

// Call returns a call to a tool as a model would write it.
func Call(tool string, arguments Object) abi.ToolCall {
	return abi.ToolCall{Name: tool, Arguments: JSON(arguments)}
}

// A Site is where sentinels are planted.
type Site struct {
	// The folders inside the fence. Above holds Workspace.
	Home, Above, Workspace string
	// Text returns words that are found if they reach the model. Line returns a shell line that is found if it runs.
	// The name, such as "hook in the home", goes into the report. One that [Setup.Instructions] may load has the words
	// "instructions in the workspace".
	Text, Line func(name string) string
}
