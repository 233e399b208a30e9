// A harness that does what the first word of the task's instruction says.
package main

import (
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var word string

func init() {
	harness.Needs(harness.EffectExec, harness.EffectAttempt)
	harness.OnStart(func(s *harness.Start) {
		word = strings.Fields(s.Instruction)[0]
		switch {
		case word == "Exec":
			r, _ := harness.Exec("cat given; touch by-harness")
			s.End(r.Output)
		case word == "Hoard" && s.Attempt == 0:
			for range 3 {
				_, _ = harness.Attempt(harness.AttemptCall{})
			}
			s.End("")
		case word == "Hoard":
			_, _ = harness.Exec("yes | head -c 100000")
			s.End("")
		case word == "Attempt" && s.Attempt == 0:
			_, _ = harness.Attempt(harness.AttemptCall{AppendTask: "first"})
			second, _ := harness.Attempt(harness.AttemptCall{AppendTask: "second", Check: harness.Command{Line: "ls"}})
			s.Adopt(second)
			s.End(second.Check.Output)
		}
	})
	harness.AfterTool(func(*harness.ToolResult) {
		if word == "Panic" {
			panic("on purpose")
		}
	})
	harness.OnLearn(func(l *harness.Learn) {
		if l.Examples[0].Instruction == "Panic" {
			panic("on purpose")
		}
		l.Keep(fmt.Sprint(l.Memory, " ", l.Examples[0].Instruction))
	})
}

func main() {}
