// A harness that acts as spotter does, but never faults, and also denies each command that says "late".
package main

import (
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func init() {
	harness.BeforeTool(func(c *harness.ToolCall) {
		if strings.Contains(c.Command, "late") {
			c.Deny("Too late.")
		}
	})
	harness.AfterTool(func(r *harness.ToolResult) {
		if strings.Contains(r.Output, "spot") {
			r.Append("Spotted.")
		}
	})
}

func main() {}
