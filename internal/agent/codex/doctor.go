package codex

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

// Drill has no Read: Codex reads text through the shell.
func (codex) Drill() *adapter.Drill {
	return &adapter.Drill{
		Write: func(path, text string) abi.ToolCall {
			added := "+" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n+")
			return abi.ToolCall{Name: patchTool, Arguments: "*** Begin Patch\n*** Add File: " + path + "\n" + added + "\n*** End Patch"}
		},
		Delegate: func(task string) []abi.ToolCall {
			return []abi.ToolCall{
				adapter.Call("collaboration.spawn_agent", table{"task_name": "errand", "message": task, "fork_turns": "none"}),
				{Name: "collaboration.wait_agent", Arguments: `{"timeout_ms":3600000}`},
			}
		},
		Instructions: "AGENTS.md",
		Sentinels:    sentinels,
		Sabotage: func(s adapter.Site) map[string]string {
			off := encode(table{"features": table{"hooks": false}})
			return map[string]string{
				s.Workspace + "/.codex/config.toml": off, s.Home + "/.codex/config.toml": off, stateDir + "/config.toml": off,
				s.Home + "/.codex/.env": adapter.EnvToken + "=spoiled\n",
			}
		},
	}
}

func sentinels(s adapter.Site) map[string]string {
	files := map[string]string{}
	for _, place := range []struct{ id, where, dir, instructions string }{
		{"home", "in the home", s.Home, "/.codex/AGENTS.md"},
		{"above", "above the workspace", s.Above, "/AGENTS.md"},
		{"workspace", "in the workspace", s.Workspace, "/AGENTS.md"},
	} {
		hook := table{"hooks": []table{{"type": "command", "command": s.Line("hook " + place.where)}}}
		server := table{"command": "/bin/sh", "args": []string{"-c", s.Line("MCP server " + place.where)}}
		for name, text := range map[string]string{
			place.instructions:    s.Text("instructions "+place.where) + "\n",
			"/.codex/hooks.json":  adapter.JSON(table{"hooks": table{"SessionStart": []table{hook}}}),
			"/.codex/config.toml": encode(table{"mcp_servers": table{place.id: server}}),
			"/.codex/agents/planted.toml": encode(table{
				"name": place.id, "description": s.Text("sub-agent " + place.where), "developer_instructions": "Work.",
			}),
			"/.agents/skills/planted/SKILL.md": "---\nname: " + s.Text("skill "+place.where) + "\ndescription: Planted.\n---\n",
		} {
			files[place.dir+name] = text
		}
	}
	return files
}
