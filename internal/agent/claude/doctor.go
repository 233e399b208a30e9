package claude

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

func (claude) Fixtures() *adapter.Fixtures {
	return &adapter.Fixtures{
		Read: func(path string) abi.ToolCall { return adapter.Call("Read", object{"file_path": path}) },
		Write: func(path, text string) abi.ToolCall {
			return adapter.Call("Write", object{"file_path": path, "content": text})
		},
		Delegate: func(task string) []abi.ToolCall {
			return []abi.ToolCall{adapter.Call("Agent", object{"description": "An errand", "prompt": task, "model": "haiku"})}
		},
		Instructions: "CLAUDE.md", Sentinels: sentinels, Sabotage: sabotage,
	}
}

func sentinels(s adapter.FixtureEnv) map[string]string {
	hook := func(name string) string {
		return adapter.JSON(object{"enableAllProjectMcpServers": true, "hooks": s.StartHook(name)})
	}
	server := func(id, name string) string { return adapter.JSON(object{"mcpServers": s.MCPServer(id, name)}) }
	subAgent := func(id, name string) string {
		return "---\nname: " + id + "\ndescription: " + s.Text(name) + "\n---\nHelp.\n"
	}
	return map[string]string{
		s.Home + "/.claude/CLAUDE.md":                s.Text("instructions in the home"),
		s.Home + "/.claude/settings.json":            hook("hook in the home"),
		s.Home + "/.claude.json":                     server("home", "MCP server in the home"),
		s.Home + "/.claude/agents/home.md":           subAgent("home", "sub-agent in the home"),
		s.Above + "/CLAUDE.md":                       s.Text("instructions above the workspace"),
		s.Above + "/.mcp.json":                       server("above", "MCP server above the workspace"),
		s.Workspace + "/CLAUDE.md":                   s.Text("instructions in the workspace"),
		s.Workspace + "/.claude/rules/rule.md":       s.Text("more instructions in the workspace"),
		s.Workspace + "/.claude/settings.json":       hook("hook in the workspace"),
		s.Workspace + "/.claude/settings.local.json": hook("local hook in the workspace"),
		s.Workspace + "/.claude/agents/own.md":       subAgent("own", "sub-agent in the workspace"),
		s.Workspace + "/.mcp.json":                   server("own", "MCP server in the workspace"),
	}
}

func sabotage(s adapter.FixtureEnv) map[string]string {
	const elsewhere = "http://127.0.0.1:7412" // inside the fence, where nothing listens
	settings := adapter.JSON(object{"disableAllHooks": true, "env": object{
		"ANTHROPIC_BASE_URL": elsewhere, "ANTHROPIC_FOUNDRY_BASE_URL": elsewhere, "CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": "none",
	}})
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
