// Package claude is the adapter for Claude Code.
package claude

import (
	"fmt"
	"path/filepath"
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
