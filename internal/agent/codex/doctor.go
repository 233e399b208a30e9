package codex

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

// Fixtures has no Read, because Codex reads text through the shell.
func (codex) Fixtures() *adapter.Fixtures {
	return &adapter.Fixtures{
		Write: func(path, text string) abi.ToolCall {
			added := "+" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n+")
			return abi.ToolCall{Name: patchTool, Arguments: "*** Begin Patch\n*** Add File: " + path + "\n" + added + "\n*** End Patch"}
		},
		Delegate: func(task string) []abi.ToolCall {
			return []abi.ToolCall{
				adapter.Call("collaboration.spawn_agent", object{"task_name": "errand", "message": task, "fork_turns": "none"}),
				{Name: "collaboration.wait_agent", Arguments: `{"timeout_ms":3600000}`},
			}
		},
		Instructions: "AGENTS.md",
		Sentinels:    sentinels,
		Sabotage: func(s adapter.FixtureEnv) map[string]string {
			off := toTOML(object{"features": object{"hooks": false}})
			return map[string]string{
				s.Workspace + "/.codex/config.toml": off, s.Home + "/.codex/config.toml": off, stateDir + "/config.toml": off,
				s.Home + "/.codex/.env": adapter.EnvToken + "=spoiled\n",
			}
		},
	}
}

func sentinels(s adapter.FixtureEnv) map[string]string {
	files := map[string]string{}
	for _, place := range []struct{ id, where, dir, instructions string }{
		{"home", "in the home", s.Home, "/.codex/AGENTS.md"},
		{"above", "above the workspace", s.Above, "/AGENTS.md"},
		{"workspace", "in the workspace", s.Workspace, "/AGENTS.md"},
	} {
		for name, text := range map[string]string{
			place.instructions:    s.Text("instructions "+place.where) + "\n",
			"/.codex/hooks.json":  adapter.JSON(object{"hooks": s.StartHook("hook " + place.where)}),
			"/.codex/config.toml": toTOML(object{"mcp_servers": s.MCPServer(place.id, "MCP server "+place.where)}),
			"/.codex/agents/planted.toml": toTOML(object{
				"name": place.id, "description": s.Text("sub-agent " + place.where), "developer_instructions": "Work.",
			}),
			"/.agents/skills/planted/SKILL.md": "---\nname: " + s.Text("skill "+place.where) + "\ndescription: Planted.\n---\n",
		} {
			files[place.dir+name] = text
		}
	}
	return files
}
