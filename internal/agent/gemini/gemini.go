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

// Adapter is Gemini CLI's.
var Adapter adapter.Adapter = gemini{}

type gemini struct{}

const (
	shellTool = "run_shell_command"
	// finishTool is offered to sub-agents only.
	finishTool = "complete_task"
	// mcpPrefix starts the name that the model has for a harness's tool.
	mcpPrefix = "mcp_" + adapter.MCPName + "_"
)

var facts = adapter.Facts{
	Name: "gemini", Title: "Gemini CLI", Package: "@google/gemini-cli", Tested: "0.72.0",
	Format: wire.Gemini,
	Tools: []string{
		"glob", "grep_search", "invoke_agent", "list_background_processes", "list_directory", "read_background_output",
		"read_file", "replace", shellTool, "update_topic", "write_file", "write_todos", finishTool,
	},
	NeedsBash: true,
	StandIn:   "gemini-3.1-pro-preview",
	Volatile:  adapter.Volatile{Text: text.LazyRegexp(`Process Group PGID: \d{1,7}`)},
}

func (gemini) Facts() *adapter.Facts { return &facts }

var kinds = map[string]abi.ToolKind{
	shellTool: abi.ToolKindShell, "replace": abi.ToolKindEdit, "write_file": abi.ToolKindEdit,
	"read_file": abi.ToolKindRead, "list_directory": abi.ToolKindRead, "glob": abi.ToolKindRead, "grep_search": abi.ToolKindRead,
}

func (gemini) Describe(c *abi.ToolCall) {
	c.Kind = kinds[c.Name]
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
	p := adapter.Owner(path)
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
	// The package's optional dependencies stay outside: they serve terminals and key rings.
	return &adapter.Install{
		Mounts: append(node,
			fence.Mount{Source: filepath.Join(p.Dir, "bundle"), Target: packageDir + "/bundle"},
			fence.Mount{Source: filepath.Join(p.Dir, "package.json"), Target: packageDir + "/package.json"}),
		Program: []string{"/bin/sh", "-c", disguise + ` | exec "$@"`, "sh", adapter.NodeProgram, packageDir + "/" + entry},
		Version: p.Version,
		// The entry names the other files by the hashes of their contents.
		Code: []string{filepath.Join(p.Dir, entry), filepath.Join(p.Dir, "package.json")},
	}, nil
}

func (gemini) Events(stdout io.Reader) adapter.Events {
	var (
		e         adapter.Events
		text      strings.Builder // since the last tool call or refused stop
		complaint string
	)
	for event := range adapter.Lines(stdout) {
		switch kind := event.Get("type").Str; {
		case kind == "message" && event.Get("role").Str == "assistant":
			text.WriteString(event.Get("content").Str)
		case kind == "error" && event.Get("severity").Str == "error":
			complaint = event.Get("message").Str
		case kind == "tool_result", kind == "error" && strings.HasPrefix(event.Get("message").Str, "Agent execution blocked"):
			text.Reset()
		case kind == "result":
			e = readResult(event, complaint)
		}
	}
	e.FinalText = text.String()
	return e
}

// readResult counts an earlier error as a failure, since the result may call it a success.
func readResult(event gjson.Result, complaint string) adapter.Events {
	e := adapter.Events{Terminal: true, Failure: complaint}
	if event.Get("status").Str != "success" {
		e.Failure = cmp.Or(event.Get("error.message").Str, complaint, "it gave no reason")
	}
	stats := event.Get("stats")
	e.Usage.InputTokens, e.Usage.CachedTokens = stats.Get("input_tokens").Int(), stats.Get("cached").Int()
	// Only the total has the thoughts.
	e.Usage.OutputTokens = max(stats.Get("output_tokens").Int(), stats.Get("total_tokens").Int()-e.Usage.InputTokens)
	for name, used := range stats.Get("models").ForEach {
		if plain, _ := url.PathUnescape(name.Str); used.Get("total_tokens").Int() > 0 { // see disguiseModel
			e.Models = append(e.Models, cmp.Or(plain, name.Str))
		}
	}
	return e
}
