// A harness that does what the task's instruction says: a word, and then its argument.
package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var (
	word, argument string
	hoard          [][]byte
)

func init() {
	harness.Needs(harness.EffectExec, harness.EffectModel)
	harness.OnStart(func(s *harness.Start) {
		word, argument, _ = strings.Cut(strings.TrimSpace(s.Instruction), " ")
		switch word {
		case "exec":
			r, err := harness.Run(harness.Command{Line: argument, Stdin: "input"})
			s.End(fmt.Sprint(r.Output, err))
		case "exec-slowly":
			r, _ := harness.Run(harness.Command{Line: "echo begun; sleep 600", Timeout: 300 * time.Millisecond})
			s.End(fmt.Sprint(r.TimedOut))
		case "exec-nul":
			_, err := harness.Exec("\x00")
			s.End(err.Error())
		case "ask":
			for {
				text, err := harness.Ask("a side call")
				s.Note(text)
				if err != nil {
					s.End(err.Error())
					return
				}
			}
		case "unknown-alias":
			_, _ = harness.CallModel(harness.ModelCall{Messages: []harness.Message{harness.User("a")}, Params: harness.Params{Model: "none"}})
		case "spin":
			for word != "" {
				argument = word
			}
		case "hoard":
			for {
				hoard = append(hoard, make([]byte, 64<<20))
			}
		case "steer":
			s.AppendSystem("Be brief.")
			s.AppendTask("And smile.")
		}
	})
	harness.BeforeModel(func(r *harness.ModelRequest) {
		if word == "part" && len(r.Messages) == 3 {
			r.Replace(2, 3)
		}
	})
	harness.AfterTool(func(r *harness.ToolResult) {
		if word == "panic" {
			panic("after the work was done")
		}
		r.Note(r.Output)
	})
}

func main() {}
