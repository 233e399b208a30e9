// A harness that adds to each output that says "spot", and faults at one that says "trip".
package main

import (
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func init() {
	harness.AfterTool(func(r *harness.ToolResult) {
		r.Note("a note is no act")
		if strings.Contains(r.Output, "trip") {
			panic("tripped")
		}
		if strings.Contains(r.Output, "spot") {
			r.Append("Spotted.")
		}
	})
}

func main() {}
