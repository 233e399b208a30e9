// A harness that keeps all that it is shown, and ends each episode that has a memory with it. A training task's
// instruction can make it do more.
package main

import (
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func init() {
	harness.Needs(harness.EffectExec, harness.EffectModel)
	harness.OnLearn(func(l *harness.Learn) {
		for _, e := range l.Examples {
			line := fmt.Sprint(e.Instruction, e.Labels)
			if p := e.Episode; p != nil {
				line += fmt.Sprintf(" %v %d %q %v", p.Reward, len(p.Messages), p.Messages[2].ToolResults[0].Output, p.Notes)
			}
			switch e.Instruction {
			case "ask":
				answer, _ := harness.Ask("reflect")
				_, err := harness.Exec("true")
				line += answer + err.Error()
			case "tools":
				r, _ := harness.CallModel(harness.ModelCall{Messages: []harness.Message{harness.User("win")}, Tools: []harness.Tool{{Name: "bash"}}})
				line += r.ToolCalls[0].Arguments
			case "hoard":
				line = strings.Repeat("x", l.MaxMemoryBytes)
			}
			l.Keep(l.Memory + line + "\n")
		}
	})
	harness.OnStart(func(s *harness.Start) {
		s.Note("noted")
		if s.Memory != "" {
			s.End(s.Memory)
		}
	})
}

func main() {}
