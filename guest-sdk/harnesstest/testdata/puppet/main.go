// Puppet does what each event's text tells it to.
package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var count int

func init() {
	harness.Needs(harness.EffectExec, harness.EffectModel, harness.EffectAttempt, harness.EffectFiles, harness.EffectAgent)
	harness.DefineTool(harness.Tool{Name: "mute"}, func(*harness.ToolCall) {})

	harness.OnStart(func(s *harness.Start) {
		switch s.Instruction {
		case "hide":
			s.HideTool("bash")
		case "tell":
			s.AppendSystem(fmt.Sprintf("%s %d %s", s.Memory, s.Attempt, s.AttemptInput))
		case "alias":
			s.SetParams(harness.Params{Model: "small"})
		default:
			s.DefineTool(harness.Tool{Name: s.Instruction}, func(*harness.ToolCall) {})
		}
	})

	harness.BeforeModel(func(r *harness.ModelRequest) {
		switch r.Messages[len(r.Messages)-1].Text {
		case "once":
			r.AppendOnce(fmt.Sprint("window ", r.ContextWindow))
			r.AppendSystem("brief")
			r.SetTools([]string{"mute"}, harness.Tool{Name: "extra"})
		case "keep unknown":
			r.SetTools([]string{"unknown"})
		case "add bash":
			r.SetTools(nil, harness.Tool{Name: "bash"})
		}
		if r.Messages[0].Text == "part" {
			r.Replace(1, 2)
		}
		r.Note(strconv.Itoa(len(r.Messages)))
	})

	harness.AfterModel(func(r *harness.ModelReply) {
		if r.Text != "edit" {
			r.Retry("again")
			return
		}
		r.ReplaceText("edited")
		r.ReplaceToolCalls(harness.ShellCall("ls"))
	})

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
		case "copy":
			content, err := harness.ReadFile("/app/./from")
			if err != nil {
				c.Answer(err.Error())
				return
			}
			_ = harness.WriteExecutable("../bin/to", content)
		case "agent":
			r, err := harness.RunAgent(harness.AgentCall{Task: "look", Tools: []string{"mute"}})
			_, unknown := harness.RunAgent(harness.AgentCall{Task: "look", Tools: []string{"unknown"}})
			c.Answer(fmt.Sprintln(r.Text, r.EndedBy, isInvalid(err), isInvalid(unknown)))
		case "side tools":
			r, _ := harness.CallModel(harness.ModelCall{Messages: []harness.Message{harness.User("add")}, Tools: []harness.Tool{{Name: "sum"}}})
			c.Answer(fmt.Sprint(r.ToolCalls[0].Name, " ", r.Finish))
		case "probe":
			c.Answer(refused())
		case "attempts":
			attempts(c)
		case "bad attempts":
			_, unknown := harness.Attempt(harness.AttemptCall{From: 1})
			_, nul := harness.Attempt(harness.AttemptCall{Check: harness.Command{Line: "\x00"}})
			c.Answer(fmt.Sprint(isInvalid(unknown), isInvalid(nul)))
		case "adopt":
			c.Adopt(harness.AttemptResult{Number: 1})
		case "end":
			c.End("over")
		case "panic":
			panic("on purpose")
		}
	})

	harness.OnStop(func(s *harness.Stop) { s.Continue(strconv.Itoa(s.Refused)) })

	harness.OnLearn(func(l *harness.Learn) {
		count++
		for _, example := range l.Examples {
			switch example.Instruction {
			case "probe":
				l.Keep(refused())
			case "end":
				l.End("over")
			default:
				l.Keep(l.Memory + example.Instruction + strconv.Itoa(count))
			}
		}
	})
}

// attempts goes on from a first attempt, and adopts the second.
func attempts(c *harness.ToolCall) {
	first, err := harness.Attempt(harness.AttemptCall{})
	if err != nil {
		c.Answer(err.Error())
		return
	}
	second, _ := harness.Attempt(harness.AttemptCall{
		AppendTask: "again", Input: "in", From: first.Number, MaxModelCalls: 3, Timeout: time.Second, Check: harness.Command{Line: "make"},
	})
	c.Note(fmt.Sprint(first.Check == nil, second.Check.ExitCode, second.Files, second.ModelCalls, " "+second.EndedBy))
	c.Adopt(second)
}

// refused names the effects that are refused as invalid.
func refused() string {
	var errs [3]error
	_, errs[0] = harness.Exec("ls")
	_, errs[1] = harness.Ask("why?")
	_, errs[2] = harness.Attempt(harness.AttemptCall{})
	var names []string
	for i, name := range []string{"exec", "model", "attempt"} {
		if isInvalid(errs[i]) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func isInvalid(err error) bool {
	failure, ok := errors.AsType[*harness.Error](err)
	return ok && failure.Kind == harness.ErrorInvalid
}

func main() {}
