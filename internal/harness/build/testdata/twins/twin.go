// Twin does what twin.py does, for the benchmarks.
package main

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var failure = regexp.MustCompile(`(?m)^FAIL (\w+)`)

func init() {
	harness.Needs(harness.EffectExec)
	harness.BeforeTool(func(c *harness.ToolCall) {
		if strings.Contains(c.Command, "rm -rf") {
			c.Deny("Move files aside.")
		}
	})
	harness.AfterTool(func(r *harness.ToolResult) {
		if found := failure.FindStringSubmatch(r.Output); found != nil {
			r.Append("Look at " + found[1])
		}
	})
	harness.BeforeModel(func(r *harness.ModelRequest) {
		size := 0
		for _, m := range r.Messages {
			size += len(m.Text)
		}
		r.Note(strconv.Itoa(size))
	})
	harness.OnStop(func(s *harness.Stop) {
		out, _ := harness.Exec("ls")
		s.Note(out.Output)
	})
}

func main() {}
