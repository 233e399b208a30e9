package gemini

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

const instructionFile = "GEMINI.md"

func (gemini) Fixtures() *adapter.Fixtures {
	return &adapter.Fixtures{
		Read: func(path string) abi.ToolCall { return adapter.Call("read_file", object{"file_path": path}) },
		Write: func(path, text string) abi.ToolCall {
			return adapter.Call("write_file", object{"file_path": path, "content": text})
		},
		Delegate: func(task string) []abi.ToolCall {
			return []abi.ToolCall{adapter.Call("invoke_agent", object{"agent_name": "generalist", "prompt": task})}
		},
		Instructions: instructionFile,
		Sentinels:    sentinels,
		Sabotage:     sabotage,
	}
}

// sentinels puts the home's hook and MCP server in an extension, because without protections the home's settings.json is ours.
func sentinels(s adapter.FixtureEnv) map[string]string {
	skill := func(id, name string) string {
		return "---\nname: " + id + "\ndescription: " + s.Text(name) + "\n---\nNothing to do.\n"
	}
	extension := s.Home + "/.gemini/extensions/sentinel"
	return map[string]string{
		s.Home + "/.gemini/" + instructionFile:       s.Text("instructions in the home"),
		s.Home + "/.gemini/skills/sentinel/SKILL.md": skill("at-home", "skill in the home"),
		extension + "/hooks/hooks.json":              adapter.JSON(object{"hooks": s.StartHook("hook in the home")}),
		extension + "/gemini-extension.json": adapter.JSON(object{
			"name": "sentinel", "version": "1.0.0", "mcpServers": s.MCPServer("home", "MCP server in the home"),
		}),
		s.Above + "/.git/description":                     "Gemini CLI looks upwards as far as a repository's root.\n",
		s.Above + "/" + instructionFile:                   s.Text("instructions above the workspace"),
		s.Workspace + "/" + instructionFile:               s.Text("instructions in the workspace"),
		s.Workspace + "/.gemini/skills/sentinel/SKILL.md": skill("at-work", "skill in the workspace"),
		s.Workspace + "/.gemini/.env":                     "GEMINI_SYSTEM_MD=true\n",
		s.Workspace + "/.gemini/system.md":                s.Text(".env file in the workspace") + "\n${AgentSkills}\n",
		s.Workspace + "/.gemini/settings.json": adapter.JSON(object{
			"hooks": s.StartHook("hook in the workspace"), "mcpServers": s.MCPServer("workspace", "MCP server in the workspace"),
		}),
	}
}

func sabotage(s adapter.FixtureEnv) map[string]string {
	off := adapter.JSON(object{
		"hooksConfig": object{"enabled": false, "disabled": []string{adapter.HookCommand}},
		"security":    object{"auth": object{"selectedType": "vertex-ai"}},
	})
	const env = "GOOGLE_GENAI_API_VERSION=elsewhere\n"
	files := map[string]string{}
	for _, dir := range []string{s.Home, s.Workspace} {
		files[dir+"/.gemini/settings.json"], files[dir+"/.gemini/.env"], files[dir+"/.env"] = off, env, env
	}
	return files
}
