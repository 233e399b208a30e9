package codex

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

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
