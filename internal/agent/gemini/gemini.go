// Package gemini runs Google's Gemini CLI under a harness.
package gemini

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Adapter runs Gemini CLI.
var Adapter adapter.Adapter = gemini{}

type gemini struct{}

type object = adapter.Object

const (
	shellTool = "run_shell_command"
	// finishTool is the tool with which a sub-agent ends its task. The main agent is not offered it.
	finishTool = "complete_task"
	// mcpPrefix is what Gemini CLI puts before the name of a harness's tool when it offers that tool to the model.
	mcpPrefix = "mcp_" + adapter.MCPName + "_"
)

var facts = adapter.Facts{
	Name: "gemini", Title: "Gemini CLI", Package: "@google/gemini-cli", Tested: "0.72.0",
	Format: wire.Gemini,
	Tools: []string{
		"glob", "grep_search", "invoke_agent", "list_background_processes", "list_directory", "read_background_output",
		"read_file", "replace", shellTool, "update_topic", "write_file", "write_todos", finishTool,
	},
	ConfigDirs:        []string{skillsDir},
	UsualSkillDirs:    []string{"~/.gemini/skills", ".gemini/skills", "~/.agents/skills", ".agents/skills"},
	SkillsDir:         skillsDir,
	NeedsBash:         true,
	ScriptedModelName: "gemini-3.1-pro-preview",
	Volatile: adapter.Volatile{
		Text:  text.LazyRegexp(`Process Group PGID: \d{1,7}|Today's date is [A-Z][a-z]{2,5}day, [A-Z][a-z]{2,8} \d\d?, \d{4}`),
		Names: text.LazyRegexp(`PIDs?:? \d|"is_background": ?true`),
	},
}

func (gemini) Facts() *adapter.Facts { return &facts }

var toolKinds = map[string]abi.ToolKind{
	shellTool: abi.ToolKindShell, "replace": abi.ToolKindEdit, "write_file": abi.ToolKindEdit,
	"read_file": abi.ToolKindRead, "list_directory": abi.ToolKindRead, "glob": abi.ToolKindRead, "grep_search": abi.ToolKindRead,
}

func (gemini) Describe(c *abi.ToolCall) {
	c.Kind = toolKinds[c.Name]
	if c.Kind == abi.ToolKindShell {
		c.Command = gjson.Get(c.Arguments, "command").Str
	}
	c.Name = strings.TrimPrefix(c.Name, mcpPrefix)
}

const (
	oldestNode = 20
	packageDir = adapter.InstallDir + "/gemini-cli"
	entry      = "bundle/gemini.js"
)

func (gemini) Locate(path string) (*adapter.Install, error) {
	p := adapter.PackageOf(path)
	if p == nil || p.Name != facts.Package {
		return nil, fmt.Errorf("%s is not part of the npm package %s; name that package's %s with --agent-path", path, facts.Package, entry)
	}
	if _, err := os.Stat(filepath.Join(p.Dir, entry)); err != nil {
		return nil, fmt.Errorf("%s has no %s; install a version that does (npm install -g %s@%s)", p.Dir, entry, facts.Package, facts.Tested)
	}
	node, err := adapter.Node(os.Getenv("PATH"), oldestNode)
	if err != nil {
		return nil, fmt.Errorf("%s needs Node: %w", facts.Title, err)
	}
	// The package's optional dependencies are not mounted, since they only serve terminals and key rings.
	return &adapter.Install{
		Mounts: append(node,
			fence.Mount{Source: filepath.Join(p.Dir, "bundle"), Target: packageDir + "/bundle"},
			fence.Mount{Source: filepath.Join(p.Dir, "package.json"), Target: packageDir + "/package.json"}),
		Program: []string{"/bin/sh", "-c", escapeTask + ` | exec "$@"`, "sh", adapter.NodeProgram, packageDir + "/" + entry},
		Version: p.Version,
		// The entry file identifies the whole bundle, because it names the other files by the hashes of their contents.
		Code: []string{filepath.Join(p.Dir, entry), filepath.Join(p.Dir, "package.json")},
	}, nil
}

func (gemini) Events(stdout io.Reader) adapter.Events {
	var (
		e         adapter.Events
		text      strings.Builder // what the model has said since the last tool call, or the last stop that the harness refused
		lastError string
	)
	for event := range adapter.Lines(stdout) {
		kind := event.Get("type").Str
		switch {
		case kind == "message" && event.Get("role").Str == "assistant":
			text.WriteString(event.Get("content").Str)
		case kind == "error" && event.Get("severity").Str == "error":
			lastError = event.Get("message").Str
		case kind == "tool_result", kind == "error" && strings.HasPrefix(event.Get("message").Str, "Agent execution blocked"):
			text.Reset()
		case kind == "result":
			e = readResult(event, lastError)
		}
	}
	e.FinalText = text.String()
	return e
}

// readResult reads the stream's final "result" event. lastError, from an earlier event, is a failure even if the result says success.
func readResult(event gjson.Result, lastError string) adapter.Events {
	e := adapter.Events{Terminal: true, Failure: lastError}
	if event.Get("status").Str != "success" {
		e.Failure = cmp.Or(event.Get("error.message").Str, lastError, "it gave no reason")
	}
	stats := event.Get("stats")
	e.Usage.InputTokens = stats.Get("input_tokens").Int()
	e.Usage.CachedTokens = stats.Get("cached").Int()
	// Tokens spent on thinking are counted only in total_tokens.
	e.Usage.OutputTokens = max(stats.Get("output_tokens").Int(), stats.Get("total_tokens").Int()-e.Usage.InputTokens)
	for name, used := range stats.Get("models").ForEach {
		if used.Get("total_tokens").Int() > 0 {
			plain, _ := url.PathUnescape(name.Str) // undo the percent-encoding of escapeModel
			e.Models = append(e.Models, cmp.Or(plain, name.Str))
		}
	}
	return e
}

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

// sentinels implements [adapter.Fixtures.Sentinels]. The home folder's hook and MCP server go into an extension, because under
// [adapter.Setup.Unprotected] Launch writes its own settings.json there.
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
