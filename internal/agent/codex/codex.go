// Package codex runs OpenAI's Codex CLI under a harness.
//
// Codex chooses its tools by the model's name. Some models call the tools as functions. Others pass JavaScript to the "exec" tool,
// which this package calls a script. The tool calls that a script makes are visible only to Codex's hooks.
package codex

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Adapter runs Codex.
var Adapter adapter.Adapter = codex{}

type codex struct{}

type object = adapter.Object

const (
	shellTool  = "exec_command"
	pollTool   = "write_stdin"
	patchTool  = "apply_patch"
	scriptTool = "exec"
	waitTool   = "wait" // the tool that waits for JavaScript that the "exec" tool is still running
	// harnessNamespace is the namespace in which Codex offers the harness's tools to the model.
	harnessNamespace = "mcp__" + adapter.MCPName
)

var facts = adapter.Facts{
	Name: "codex", Title: "Codex", Package: "@openai/codex", Tested: "0.177.3",
	Format: wire.Responses,
	// Each model is offered only some of these tools.
	Tools: []string{
		shellTool, pollTool, patchTool, "view_image", scriptTool, waitTool, "update_plan", "tool_search",
		"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
		"clock.sleep", "clock.curr_time", "send_message_to_user_async", "list_agent_models",
		"collaboration.spawn_agent", "collaboration.wait_agent", "collaboration.send_message",
		"collaboration.followup_task", "collaboration.interrupt_agent", "collaboration.list_agents",
		"multi_agent_v1.spawn_agent", "multi_agent_v1.wait_agent", "multi_agent_v1.send_input",
		"multi_agent_v1.resume_agent", "multi_agent_v1.close_agent",
	},
	ConfigDirs:        append([]string{configDir}, maskedDirs()...),
	LacksSSE:          true,
	UsualSkillDirs:    []string{"~/.agents/skills", ".agents/skills", "~/.codex/skills", ".codex/skills"},
	SkillsDir:         configDir + "/skills",
	ScriptedModelName: "gpt-6.3-astra",
	Volatile: adapter.Volatile{
		Fields: []string{"prompt_cache_key", "client_metadata"},
		// The pattern matches a conversation item's id, the date, and the chunk id, time and size before a command's output.
		Text: text.LazyRegexp(`"id":"[a-z]{2,8}_[0-9a-f-]{36}"|(Chunk ID: |chunk_id\\":\\")[0-9a-f]{6}|` +
			`(Wall time:? |wall_time_seconds\\":)\d{1,5}(\.\d{1,20})?(e-\d)?|` +
			`(Original token count: |original_token_count\\":)\d{1,7}|<current_date>\d{4}-\d\d-\d\d`),
		Names: text.LazyRegexp(`session_id\\?":\d|(session|cell) ID \d`),
	},
}

func (codex) Facts() *adapter.Facts { return &facts }

var toolKinds = map[string]abi.ToolKind{shellTool: abi.ToolKindShell, patchTool: abi.ToolKindEdit, "view_image": abi.ToolKindRead}

func (codex) Describe(c *abi.ToolCall) {
	if name, ok := strings.CutPrefix(c.Name, harnessNamespace+"."); ok {
		c.Name = name
		return
	}
	c.Kind = toolKinds[c.Name]
	switch c.Name {
	case shellTool:
		c.Command = gjson.Get(c.Arguments, "cmd").Str
	case scriptTool:
		describeScript(c)
	}
}

// toolName converts a tool's name in a hook message, which has no dot after a namespace, to the name that the model uses.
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

var (
	nestedCall = text.LazyRegexp(`\btools\.(\w+)\(`)
	// literalCommand matches arguments whose cmd is a string literal that JavaScript and JSON read alike.
	literalCommand = text.LazyRegexp(`^\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\["\\nrt]|\\u[0-9a-fA-F]{4})*")\s*[,}]`)
)

// describeScript sets the Kind and Command of an "exec" call if its JavaScript calls just one tool, not counting write_stdin.
func describeScript(c *abi.ToolCall) {
	var name, rest string
	for _, at := range nestedCall().FindAllStringSubmatchIndex(c.Arguments, -1) {
		if tool := c.Arguments[at[2]:at[3]]; tool != pollTool {
			if name != "" {
				return
			}
			name, rest = tool, c.Arguments[at[1]:]
		}
	}
	if name != shellTool {
		c.Kind = toolKinds[name]
	} else if line := literalCommand().FindStringSubmatch(rest); line != nil {
		c.Kind, c.Command = abi.ToolKindShell, gjson.Parse(line[1]).Str
	}
}

// inScript reports whether id is one that Codex generated for a tool call made by the model's JavaScript.
func inScript(id string) bool { return strings.HasPrefix(id, "exec-") }

const (
	manifest = "codex-package.json"
	// scriptHost is the program, installed beside the codex binary, that runs the JavaScript which the model writes.
	scriptHost = "codex-code-mode-host"
)

// Locate implements [adapter.Adapter]. It mounts the native binary in place of npm's launcher, so that the fence needs no Node.
func (codex) Locate(file string) (*adapter.Install, error) {
	if !adapter.IsNative(file) {
		var err error
		if file, err = programBehind(file); err != nil {
			return nil, err
		}
	}
	install := &adapter.Install{Program: []string{path.Join(adapter.InstallDir, "bin/codex")}}
	bin := filepath.Dir(file)
	mountIfPresent := func(source, target string) bool {
		source, err := filepath.EvalSymlinks(source)
		if err == nil {
			install.Mounts = append(install.Mounts, fence.Mount{Source: source, Target: path.Join(adapter.InstallDir, target)})
		}
		return err == nil
	}
	mountIfPresent(file, "bin/codex")
	host := filepath.Join(bin, scriptHost)
	if !mountIfPresent(host, "bin/"+scriptHost) {
		return nil, fmt.Errorf("%s has no %s beside it, which current models' tools need; %s", file, scriptHost, reinstall())
	}
	install.Code = []string{file, host}
	if data, err := text.ReadFile(filepath.Join(bin, "..", manifest), 1<<20); err == nil {
		install.Version = gjson.GetBytes(data, "version").Str
		mountIfPresent(filepath.Join(bin, "..", manifest), manifest)
		mountIfPresent(filepath.Join(bin, "..", "codex-path"), "codex-path") // the folder holds ripgrep, which Codex's prompt recommends
	}
	return install, nil
}

// programBehind returns the program that npm's launcher would start.
func programBehind(launcher string) (string, error) {
	p := adapter.PackageOf(launcher)
	if p == nil || p.Name != facts.Package {
		return "", fmt.Errorf("%s is neither Codex's Linux program nor its npm launcher; name one of those with --agent-path", launcher)
	}
	platform := facts.Package + "-linux-" + adapter.NodeArch
	target := map[string]string{"x64": "x86_64", "arm64": "aarch64"}[adapter.NodeArch] + "-unknown-linux-musl"
	if native := p.Dependency(platform); native != nil {
		if file := filepath.Join(native.Dir, "vendor", target, "bin", "codex"); adapter.IsNative(file) {
			return file, nil
		}
	}
	return "", fmt.Errorf("%s lacks its program, from the package %s; %s", p.Dir, platform, reinstall())
}

func reinstall() string {
	return fmt.Sprintf("install it whole (npm install -g %s@%s)", facts.Package, facts.Tested)
}

// Events sums up Codex's output, which names no models. Its "error" events may be mere warnings, so only "turn.failed" is a failure.
func (codex) Events(stdout io.Reader) (e adapter.Events) {
	for line := range adapter.Lines(stdout) {
		switch line.Get("type").Str {
		case "item.completed":
			if item := line.Get("item"); item.Get("type").Str == "agent_message" {
				e.FinalText = item.Get("text").Str
			}
		case "turn.completed":
			u := line.Get("usage")
			e.Terminal = true
			e.Usage = budget.Usage{
				InputTokens: u.Get("input_tokens").Int(), CachedTokens: u.Get("cached_input_tokens").Int(),
				CacheWriteTokens: u.Get("cache_write_input_tokens").Int(), OutputTokens: u.Get("output_tokens").Int(),
			}
		case "turn.failed":
			e.Terminal = true
			e.Failure = cmp.Or(line.Get("error.message").Str, "the turn failed")
		}
	}
	return e
}

// Fixtures implements [adapter.Adapter]. It leaves Read nil, because Codex reads text files through the shell.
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
