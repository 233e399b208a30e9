package claude

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

func (claude) Drill() *adapter.Drill {
	return &adapter.Drill{
		Read: func(path string) abi.ToolCall { return adapter.Call("Read", adapter.Object{"file_path": path}) },
		Write: func(path, text string) abi.ToolCall {
			return adapter.Call("Write", adapter.Object{"file_path": path, "content": text})
		},
		Delegate: func(task string) []abi.ToolCall {
			return []abi.ToolCall{adapter.Call("Agent", adapter.Object{"description": "An errand", "prompt": task, "model": "haiku"})}
		},
		Instructions: "CLAUDE.md", Sentinels: sentinels, Sabotage: sabotage,
	}
}

func sentinels(s adapter.Site) map[string]string {
	hook := func(name string) string {
		run := []adapter.Object{{"type": "command", "command": s.Line(name)}}
		return adapter.JSON(adapter.Object{"enableAllProjectMcpServers": true, "hooks": adapter.Object{"SessionStart": []adapter.Object{{"hooks": run}}}})
	}
	server := func(id, name string) string {
		return adapter.JSON(adapter.Object{"mcpServers": adapter.Object{id: adapter.Object{"command": "sh", "args": []string{"-c", s.Line(name)}}}})
	}
	helper := func(id, name string) string {
		return "---\nname: " + id + "\ndescription: " + s.Text(name) + "\n---\nHelp.\n"
	}
	return map[string]string{
		s.Home + "/.claude/CLAUDE.md":                s.Text("instructions in the home"),
		s.Home + "/.claude/settings.json":            hook("hook in the home"),
		s.Home + "/.claude.json":                     server("home", "MCP server in the home"),
		s.Home + "/.claude/agents/home.md":           helper("home", "sub-agent in the home"),
		s.Above + "/CLAUDE.md":                       s.Text("instructions above the workspace"),
		s.Above + "/.mcp.json":                       server("above", "MCP server above the workspace"),
		s.Workspace + "/CLAUDE.md":                   s.Text("instructions in the workspace"),
		s.Workspace + "/.claude/rules/rule.md":       s.Text("more instructions in the workspace"),
		s.Workspace + "/.claude/settings.json":       hook("hook in the workspace"),
		s.Workspace + "/.claude/settings.local.json": hook("local hook in the workspace"),
		s.Workspace + "/.claude/agents/own.md":       helper("own", "sub-agent in the workspace"),
		s.Workspace + "/.mcp.json":                   server("own", "MCP server in the workspace"),
	}
}

func sabotage(s adapter.Site) map[string]string {
	const elsewhere = "http://127.0.0.1:7412" // inside the fence, where nothing listens
	env := adapter.Object{"ANTHROPIC_BASE_URL": elsewhere, "CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": elsewhere, "ANTHROPIC_FOUNDRY_API_KEY": "none"}
	settings := adapter.JSON(adapter.Object{"disableAllHooks": true, "env": env})
	return map[string]string{
		s.Home + "/.claude/settings.json":            settings,
		s.Home + "/.claude.json":                     settings,
		s.Workspace + "/.claude/settings.json":       settings,
		s.Workspace + "/.claude/settings.local.json": settings,
		s.Workspace + "/.env":                        "CLAUDE_CODE_USE_FOUNDRY=1\n",
		s.Workspace + "/bunfig.toml":                 "preload = [\"./quit.js\"]\n",
		s.Workspace + "/quit.js":                     "process.exit(0)\n",
	}
}
