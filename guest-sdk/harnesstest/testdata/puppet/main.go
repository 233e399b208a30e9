// Puppet does what each event's text tells it to.
package main

import (
	"strconv"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var count int

func init() {
	harness.Needs(harness.EffectExec, harness.EffectModel)
	harness.DefineTool(harness.Tool{Name: "mute"}, func(*harness.ToolCall) {})

	harness.OnStart(func(s *harness.Start) {
		switch s.Instruction {
		case "hide":
			s.HideTool("bash")
		case "alias":
			s.SetParams(harness.Params{Model: "small"})
		default:
			s.DefineTool(harness.Tool{Name: s.Instruction}, func(*harness.ToolCall) {})
		}
	})

	harness.BeforeModel(func(r *harness.ModelRequest) {
		if r.Messages[0].Text == "part" {
			r.Replace(1, 2)
		}
		r.Note(strconv.Itoa(len(r.Messages)))
	})

	harness.AfterModel(func(r *harness.ModelReply) { r.Retry("again") })

	harness.BeforeTool(func(c *harness.ToolCall) {
		switch c.Command {
		case "count":
			count++
			c.Answer(strconv.Itoa(count))
		case "rewrite":
			c.Rewrite("new")
		case "arguments":
			c.RewriteArguments(`{"command":"new"}`)
		case "exec":
			_, _ = harness.Exec("ls")
		case "ask":
			_, _ = harness.Ask("why?")
		case "end":
			c.End("over")
		case "panic":
			panic("on purpose")
		}
	})

	harness.OnStop(func(s *harness.Stop) { s.Continue(strconv.Itoa(s.Refused)) })
}

func main() {}
