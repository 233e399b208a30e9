// Package codex runs OpenAI's Codex CLI under a harness.
//
// Codex chooses its tools by the model's name. Some models call them as functions. The others write a script, in
// JavaScript, whose nested calls only Codex's hooks see.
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

var (
	nestedCall = text.LazyRegexp(`\btools\.(\w+)\(`)
	// literalLine matches a string that JavaScript and JSON read alike.
	literalLine = text.LazyRegexp(`^\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\["\\nrt]|\\u[0-9a-fA-F]{4})*")\s*[,}]`)
)

// describeScript gives a script that names one tool, once, the kind of that tool.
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
		c.Kind = kinds[name]
	} else if line := literalLine().FindStringSubmatch(rest); line != nil {
		c.Kind, c.Command = abi.ToolKindShell, gjson.Parse(line[1]).Str
	}
}

// inScript reports whether Codex made up this id, for a script's call.
func inScript(id string) bool { return strings.HasPrefix(id, "exec-") }

const (
	manifest = "codex-package.json"
	// scriptHost runs the scripts of the models that write them.
	scriptHost = "codex-code-mode-host"
)

// Locate passes over npm's launcher, so that the fence needs no Node.
func (codex) Locate(file string) (*adapter.Install, error) {
	if !adapter.IsNative(file) {
		var err error
		if file, err = launched(file); err != nil {
			return nil, err
		}
	}
	install := &adapter.Install{Program: []string{path.Join(adapter.InstallDir, "bin/codex")}}
	bin := filepath.Dir(file)
	show := func(source, target string) bool {
		source, err := filepath.EvalSymlinks(source)
		if err == nil {
			install.Mounts = append(install.Mounts, fence.Mount{Source: source, Target: path.Join(adapter.InstallDir, target)})
		}
		return err == nil
	}
	show(file, "bin/codex")
	host := filepath.Join(bin, scriptHost)
	if !show(host, "bin/"+scriptHost) {
		return nil, fmt.Errorf("%s has no %s beside it, which current models' tools need; %s", file, scriptHost, reinstall())
	}
	install.Code = []string{file, host}
	if data, err := text.ReadFile(filepath.Join(bin, "..", manifest), 1<<20); err == nil {
		install.Version = gjson.GetBytes(data, "version").Str
		show(filepath.Join(bin, "..", manifest), manifest)
		show(filepath.Join(bin, "..", "codex-path"), "codex-path") // ripgrep, which the prompt recommends
	}
	return install, nil
}

// launched returns the program that npm's launcher would start.
func launched(launcher string) (string, error) {
	p := adapter.Owner(launcher)
	if p == nil || p.Name != facts.Package {
		return "", fmt.Errorf("%s is neither Codex's Linux program nor its npm launcher; name one of those with --agent-path", launcher)
	}
	platform, dir := facts.Package+"-linux-"+adapter.NodeArch, p.Dir
	if dependency := p.Dependency(platform); dependency != nil {
		dir = dependency.Dir
	}
	target := map[string]string{"x64": "x86_64", "arm64": "aarch64"}[adapter.NodeArch] + "-unknown-linux-musl"
	file := filepath.Join(dir, "vendor", target, "bin", "codex")
	if !adapter.IsNative(file) {
		return "", fmt.Errorf("%s lacks its program, from the package %s; %s", p.Dir, platform, reinstall())
	}
	return file, nil
}

func reinstall() string {
	return fmt.Sprintf("install it whole (npm install -g %s@%s)", facts.Package, facts.Tested)
}

// Events finds no model: the stream names none. Its "error" events may be warnings, so only the turn's end decides.
func (codex) Events(stdout io.Reader) (e adapter.Events) {
	for line := range adapter.Lines(stdout) {
		switch line.Get("type").Str {
		case "item.completed":
			if item := line.Get("item"); item.Get("type").Str == "agent_message" {
				e.FinalText = item.Get("text").Str
			}
		case "turn.completed":
			u := line.Get("usage")
			e.Terminal, e.Usage = true, budget.Usage{
				InputTokens: u.Get("input_tokens").Int(), CachedTokens: u.Get("cached_input_tokens").Int(),
				CacheWriteTokens: u.Get("cache_write_input_tokens").Int(), OutputTokens: u.Get("output_tokens").Int(),
			}
		case "turn.failed":
			e.Terminal, e.Failure = true, cmp.Or(line.Get("error.message").Str, "the turn failed")
		}
	}
	return e
}
