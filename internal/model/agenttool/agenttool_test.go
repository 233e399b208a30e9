package agenttool

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func TestAdapt(t *testing.T) {
	t.Parallel()
	const ls = `{"command":"ls"}`
	named := func(names ...string) (tools []wire.Tool) {
		for _, name := range names {
			tools = append(tools, wire.Tool{Name: name})
		}
		return tools
	}
	codeMode := []wire.Tool{{Name: "exec", Raw: `{"description":"{ exec_command(args) } { apply_patch(input) }"}`}}
	for _, c := range []struct {
		name, arguments string
		offered         []wire.Tool
		tool, holds     string
	}{
		{"bash", ls, named("Bash", "bash"), "bash", ls},
		{"bash", ls, named("Read", "Bash"), "Bash", ls},
		{"bash", ls, named("run_shell_command"), "run_shell_command", ls},
		{"bash", ls, named("exec_command"), "exec_command", `{"cmd":"ls",`},
		{"bash", "{", named("exec_command"), "exec_command", "{"},
		{"bash", ls, codeMode, "exec", `tools.exec_command({"cmd":"ls",`},
		{"bash", ls, named("exec"), "bash", ls},
		{"apply_patch", "a\nb", codeMode, "exec", `tools.apply_patch("a\nb")`},
		{"edit", "{}", named("mcp__cavesson__edit"), "mcp__cavesson__edit", "{}"},
		{"edit", "{}", named("mcp__cavesson.my_edit", "mcp__cavesson.edit"), "mcp__cavesson.edit", "{}"},
		{"my-edit", "{}", named("mcp__cavesson.my_edit"), "mcp__cavesson.my_edit", "{}"},
		{"edit", "{}", codeMode, "edit", "{}"},
	} {
		got := Adapt(abi.ToolCall{Name: c.name, Arguments: c.arguments}, c.offered)
		if got.Name != c.tool || !strings.Contains(got.Arguments, c.holds) {
			t.Errorf("%s among %v: got %+v", c.name, c.offered, got)
		}
	}
}
