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
	// mcpPrefix starts the name that the model has for a harness's tool.
	mcpPrefix = "mcp__" + adapter.MCPName + "__"
)

var facts = adapter.Facts{
	Name: "claude", Title: "Claude Code", Package: "@anthropic-ai/claude-code", Tested: "2.1.358", Format: wire.Anthropic,
	// These are its default tools, without those that reach the web, wait for a person, or start work that outlasts the task.
	Tools:      []string{"Agent", "Bash", "Edit", "NotebookEdit", "Read", "SendMessage", "TaskStop", "Write"},
	ConfigDirs: []string{configDir},
	NeedsBash:  true,
	StandIn:    "claude-opus-5-6",
	Volatile:   adapter.Volatile{Fields: []string{"metadata.user_id"}},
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

// Locate mounts one file, because every way of installing Claude Code leads to a single program.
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

// Events goes by the last result event. Claude Code prints another after each background task, with the whole session's totals.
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
			if event.Get("is_error").Bool() || subtype != "success" { // a failure may show in only one of the two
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
