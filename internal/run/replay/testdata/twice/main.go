// A harness that makes two attempts. In the second, it adds to each output that holds its memory.
package main

import (
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var sought string

func init() {
	harness.Needs(harness.EffectAttempt)
	harness.OnStart(func(s *harness.Start) {
		switch s.Attempt {
		case 0:
			_, _ = harness.Attempt(harness.AttemptCall{})
			second, _ := harness.Attempt(harness.AttemptCall{})
			s.Adopt(second)
		case 2:
			sought = s.Memory
		}
	})
	harness.AfterTool(func(r *harness.ToolResult) {
		if sought != "" && strings.Contains(r.Output, sought) {
			r.Append("Spotted.")
		}
	})
}

func main() {}
