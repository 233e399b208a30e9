// Package gemini runs Google's Gemini CLI under a harness.
package gemini

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Adapter is Gemini CLI's.
var Adapter adapter.Adapter = gemini{}

type gemini struct{}

const (
	shellTool = "run_shell_command"
	// finishTool is offered to sub-agents only.
	finishTool = "complete_task"
	// mcpPrefix starts the name that the model has for a harness's tool.
	mcpPrefix = "mcp_" + adapter.MCPName + "_"
)

var facts = adapter.Facts{
	Name: "gemini", Title: "Gemini CLI", Package: "@google/gemini-cli", Tested: "0.72.0",
	Format: wire.Gemini,
	Tools: []string{
		"glob", "grep_search", "invoke_agent", "list_background_processes", "list_directory", "read_background_output",
		"read_file", "replace", shellTool, "update_topic", "write_file", "write_todos", finishTool,
	},
	NeedsBash: true,
	StandIn:   "gemini-3.1-pro-preview",
	Volatile:  adapter.Volatile{Text: text.LazyRegexp(`Process Group PGID: \d{1,7}`)},
}

func (gemini) Facts() *adapter.Facts { return &facts }

var kinds = map[string]abi.ToolKind{
	shellTool: abi.ToolKindShell, "replace": abi.ToolKindEdit, "write_file": abi.ToolKindEdit,
	"read_file": abi.ToolKindRead, "list_directory": abi.ToolKindRead, "glob": abi.ToolKindRead, "grep_search": abi.ToolKindRead,
}

func (gemini) Describe(c *abi.ToolCall) {
	c.Kind = kinds[c.Name]
	if c.Kind == abi.ToolKindShell {
		c.Command = gjson.Get(c.Arguments, "command").Str
	}
	c.Name = strings.TrimPrefix(c.Name, mcpPrefix)
}
