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
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Adapter runs Claude Code.
var Adapter adapter.Adapter = claude{}

type claude struct{}

const (
	configDir = "/etc/claude-code"
	program   = adapter.InstallDir + "/claude"
	mcpPrefix = "mcp__" + adapter.MCPName + "__"
)

var facts = adapter.Facts{
	Name: "claude", Title: "Claude Code", Package: "@anthropic-ai/claude-code", Tested: "2.1.358", Format: wire.Anthropic,
	// Its default tools, less those that reach the web, wait for a person, or start work that outlasts the task.
	Tools:      []string{"Agent", "Bash", "Edit", "NotebookEdit", "Read", "SendMessage", "TaskStop", "Write"},
	ConfigDirs: []string{configDir},
	NeedsBash:  true,
	StandIn:    "claude-opus-5-6",
	Volatile:   adapter.Volatile{Fields: []string{"metadata.user_id"}},
}

func (claude) Facts() *adapter.Facts { return &facts }

var kinds = map[string]abi.ToolKind{
	"Bash": abi.ToolKindShell, "Read": abi.ToolKindRead, "Edit": abi.ToolKindEdit, "Write": abi.ToolKindEdit, "NotebookEdit": abi.ToolKindEdit,
}

func (claude) Describe(call *abi.ToolCall) {
	call.Kind = kinds[call.Name]
	if call.Kind == abi.ToolKindShell {
		call.Command = gjson.Get(call.Arguments, "command").Str
	}
	call.Name = strings.TrimPrefix(call.Name, mcpPrefix)
}

// The native installer names each build after its version.
var versionName = text.LazyRegexp(`^\d+\.\d+\.\d+$`)

// Locate mounts one file: every way of installing Claude Code leads to a single program.
func (claude) Locate(path string) (*adapter.Install, error) {
	version := versionName().FindString(filepath.Base(path))
	if p := adapter.Owner(path); p != nil && strings.HasPrefix(p.Name, facts.Package) {
		version = p.Version
		if native := p.Dependency(facts.Package + "-linux-" + adapter.NodeArch); native != nil && !adapter.IsNative(path) {
			path = filepath.Join(native.Dir, "claude")
		}
	}
	if !adapter.IsNative(path) {
		return nil, fmt.Errorf("%s is neither Claude Code's program nor its npm launcher with that program beside it; install %s@%s, or name the program with --agent-path",
			path, facts.Package, facts.Tested)
	}
	return &adapter.Install{Mounts: []fence.Mount{{Source: path, Target: program}}, Program: []string{program}, Version: version, Code: []string{path}}, nil
}

// Events takes the last result: there is one more after each background task, and its totals cover the whole session.
func (claude) Events(stdout io.Reader) (e adapter.Events) {
	for event := range adapter.Lines(stdout) {
		switch event.Get("type").Str {
		case "assistant":
			// It writes its own error messages under the name <synthetic>.
			if name := event.Get("message.model").Str; name != "" && name != "<synthetic>" && len(e.Models) < 8 && !slices.Contains(e.Models, name) {
				e.Models = append(e.Models, name)
			}
		case "result":
			e.Terminal, e.FinalText, e.Failure, e.Usage = true, event.Get("result").Str, "", budget.Usage{}
			if subtype := event.Get("subtype").Str; event.Get("is_error").Bool() || subtype != "success" { // either may say success
				e.FinalText, e.Failure = "", cmp.Or(e.FinalText, event.Get("errors.0").Str, subtype, "it reports an error")
			}
			for _, u := range event.Get("modelUsage").ForEach {
				e.Usage.InputTokens += u.Get("inputTokens").Int() + u.Get("cacheReadInputTokens").Int() + u.Get("cacheCreationInputTokens").Int()
				e.Usage.OutputTokens += u.Get("outputTokens").Int()
			}
		}
	}
	return e
}
