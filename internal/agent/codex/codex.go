// Package codex runs OpenAI's Codex CLI under a harness.
//
// Codex chooses its tools by the model's name. Some models call them as functions. The others write a script, in
// JavaScript, whose nested calls only Codex's hooks see.
package codex

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Adapter is Codex's.
var Adapter adapter.Adapter = codex{}

type codex struct{}

const (
	shellTool  = "exec_command"
	pollTool   = "write_stdin"
	patchTool  = "apply_patch"
	scriptTool = "exec"
	waitTool   = "wait" // for a script that is still running
	// harnessSpace is the namespace of the harness's tools.
	harnessSpace = "mcp__" + adapter.MCPName
)

var facts = adapter.Facts{
	Name: "codex", Title: "Codex", Package: "@openai/codex", Tested: "0.177.3",
	Format: wire.Responses,
	// No model is offered all of these.
	Tools: []string{
		shellTool, pollTool, patchTool, "view_image", scriptTool, waitTool, "update_plan", "tool_search",
		"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
		"clock.sleep", "clock.curr_time", "send_message_to_user_async", "list_agent_models",
		"collaboration.spawn_agent", "collaboration.wait_agent", "collaboration.send_message",
		"collaboration.followup_task", "collaboration.interrupt_agent", "collaboration.list_agents",
		"multi_agent_v1.spawn_agent", "multi_agent_v1.wait_agent", "multi_agent_v1.send_input",
		"multi_agent_v1.resume_agent", "multi_agent_v1.close_agent",
	},
	ConfigDirs: append([]string{configDir}, masks()...),
	StandIn:    "gpt-6.3-astra",
	Volatile: adapter.Volatile{
		Fields: []string{"prompt_cache_key", "client_metadata"},
		// An item's id, and the numbers with which it wraps a command's output.
		Text: text.LazyRegexp(`"id":"[a-z]{2,8}_[0-9a-f-]{36}"|(Chunk ID: |chunk_id\\":\\")[0-9a-f]{6}|(Wall time:? |wall_time_seconds\\":)\d{1,5}(\.\d{1,12})?(e-\d)?`),
	},
}

func (codex) Facts() *adapter.Facts { return &facts }

var kinds = map[string]abi.ToolKind{shellTool: abi.ToolKindShell, patchTool: abi.ToolKindEdit, "view_image": abi.ToolKindRead}

func (codex) Describe(c *abi.ToolCall) {
	if name, ok := strings.CutPrefix(c.Name, harnessSpace+"."); ok {
		c.Name = name
		return
	}
	c.Kind = kinds[c.Name]
	switch c.Name {
	case shellTool:
		c.Command = gjson.Get(c.Arguments, "cmd").Str
	case scriptTool:
		describeScript(c)
	}
}

// toolName turns a hook's name for a tool into the model's. Hooks run a namespace and a name together.
func toolName(hooked string) string {
	switch hooked {
	case "Bash":
		return shellTool
	case "spawn_agent":
		return "multi_agent_v1.spawn_agent"
	}
	for _, name := range facts.Tools {
		if strings.Replace(name, ".", "", 1) == hooked {
			return name
		}
	}
	return hooked
}
