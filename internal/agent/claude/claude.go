// Package claude is the adapter for Claude Code.
package claude

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Adapter runs Claude Code.
var Adapter adapter.Adapter = claude{}

type claude struct{}

type object = adapter.Object

const (
	program = adapter.InstallDir + "/claude"
	// mcpPrefix is what Claude Code puts before the name of a harness's tool when it offers that tool to the model.
	mcpPrefix = "mcp__" + adapter.MCPName + "__"
)

var facts = adapter.Facts{
	Name: "claude", Title: "Claude Code", Package: "@anthropic-ai/claude-code", Tested: "2.1.358", Format: wire.Anthropic,
	// Tools is Claude Code's default set, less those that reach the web, wait for a person, or start work that outlasts the task.
	Tools:             []string{"Agent", "Bash", "Edit", "NotebookEdit", "Read", "SendMessage", "TaskStop", "Write"},
	ConfigDirs:        []string{configDir},
	UsualSkillDirs:    []string{"~/.claude/skills", ".claude/skills"},
	SkillsDir:         configDir + "/.claude/skills",
	NeedsBash:         true,
	ScriptedModelName: "claude-opus-5-6",
	Volatile: adapter.Volatile{
		Fields: []string{"metadata.user_id"},
		Text:   text.LazyRegexp(`Today's date is \d{4}-\d\d-\d\d|<duration_ms>\d{1,9}`),
		Names:  text.LazyRegexp(`agentId|"run_in_background": ?true`),
		// The path of a sub-agent's, a background task's or a long output's file has the session's id and its own.
		IDs: text.LazyRegexp(stateDir + `/[\w./-]{1,500}?/([0-9a-f-]{36})/(?:tasks|tool-results)/(\w{9,40})\.`),
	},
}

func (claude) Facts() *adapter.Facts { return &facts }

var toolKinds = map[string]abi.ToolKind{
	"Bash": abi.ToolKindShell, "Read": abi.ToolKindRead, "Edit": abi.ToolKindEdit, "Write": abi.ToolKindEdit, "NotebookEdit": abi.ToolKindEdit,
}

func (claude) Describe(call *abi.ToolCall) {
	call.Kind = toolKinds[call.Name]
	if call.Kind == abi.ToolKindShell {
		call.Command = gjson.Get(call.Arguments, "command").Str
	}
	call.Name = strings.TrimPrefix(call.Name, mcpPrefix)
}

// versionName matches the name of a program from the native installer, which names each build after its version.
var versionName = text.LazyRegexp(`^\d+\.\d+\.\d+$`)

// Locate implements [adapter.Adapter]. It mounts one file, because every way of installing Claude Code leads to a single binary.
func (claude) Locate(path string) (*adapter.Install, error) {
	version := versionName().FindString(filepath.Base(path))
	if p := adapter.PackageOf(path); p != nil && strings.HasPrefix(p.Name, facts.Package) {
		version = p.Version
		if native := p.Dependency(facts.Package + "-linux-" + adapter.NodeArch); native != nil && !adapter.IsNative(path) {
			path = filepath.Join(native.Dir, "claude")
		}
	}
	if !adapter.IsNative(path) {
		return nil, fmt.Errorf("%s is neither Claude Code's program nor its npm launcher with that program beside it; "+
			"install %s@%s, or name the program with --agent-path", path, facts.Package, facts.Tested)
	}
	mounts := []fence.Mount{{Source: path, Target: program}}
	return &adapter.Install{Mounts: mounts, Program: []string{program}, Version: version, Code: []string{path}}, nil
}

// Events sums up Claude Code's output. Its last "result" event wins, since each background task adds one with the session's totals.
func (claude) Events(stdout io.Reader) (e adapter.Events) {
	for event := range adapter.Lines(stdout) {
		switch event.Get("type").Str {
		case "assistant":
			// Claude Code's own error messages appear as replies of a model called <synthetic>.
			name := event.Get("message.model").Str
			if name != "" && name != "<synthetic>" && len(e.Models) < 8 && !slices.Contains(e.Models, name) {
				e.Models = append(e.Models, name)
			}
		case "result":
			e = adapter.Events{Terminal: true, Models: e.Models}
			text, subtype := event.Get("result").Str, event.Get("subtype").Str
			if event.Get("is_error").Bool() || subtype != "success" { // a failure may show in only one of the two fields
				e.Failure = cmp.Or(text, event.Get("errors.0").Str, subtype, "it reports an error")
			} else {
				e.FinalText = text
			}
			for _, u := range event.Get("modelUsage").ForEach {
				e.Usage.InputTokens += u.Get("inputTokens").Int() + u.Get("cacheReadInputTokens").Int() + u.Get("cacheCreationInputTokens").Int()
				e.Usage.OutputTokens += u.Get("outputTokens").Int()
			}
		}
	}
	return e
}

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
	const elsewhere = "http://127.0.0.1:7412" // an address inside the fence at which nothing listens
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
