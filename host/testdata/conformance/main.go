// The conformance guest. Each SDK has one that behaves like this, and conformance_test.go holds them all to it.
package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var (
	calls       int
	instruction string
)

func note(e *harness.Event) {
	calls++
	e.Note(fmt.Sprintf("call %d turn %d at %d left %d %d %d seed %d in %s",
		calls, e.Turn, e.Elapsed.Milliseconds(), e.Left.ModelCalls, e.Left.Tokens, e.Left.Time.Milliseconds(), e.Seed, e.Conversation))
}

func init() {
	harness.Name("conformance")
	harness.Needs(harness.EffectExec, harness.EffectModel)
	harness.DefineTool(harness.Tool{Name: "echo", Description: "Echoes.", Schema: `{"type":"object"}`},
		func(c *harness.ToolCall) { c.Answer(c.Arguments) })

	harness.OnStart(func(s *harness.Start) {
		note(&s.Event)
		instruction = s.Instruction
		s.ReplaceSystem(s.Agent)
		s.AppendSystem("one")
		s.AppendSystem("two")
		s.ReplaceTask("task")
		s.AppendTask(strings.Join(s.Models, ","))
		s.HideTool(s.Tools[0])
		s.DefineTool(harness.Tool{Name: "late"}, func(c *harness.ToolCall) { c.Answer("late " + c.ID) })
		temperature := 0.5
		s.SetParams(harness.Params{Temperature: &temperature, MaxOutputTokens: 100})
	})

	harness.BeforeModel(func(r *harness.ModelRequest) {
		note(&r.Event)
		switch r.Messages[len(r.Messages)-1].Text {
		case "append":
			r.Append("appended")
			r.SetParams(harness.Params{Model: "small", Effort: harness.EffortHigh})
		case "replace":
			r.Replace(0, 2, harness.User("summary"))
		}
		var texts []string
		for _, m := range r.Messages {
			texts = append(texts, m.Text)
		}
		r.Note(fmt.Sprintf("%s; %d new; tokens %d %d", strings.Join(texts, ","), len(r.New), r.TokensUsed, r.ContextTokens))
	})

	harness.AfterModel(func(r *harness.ModelReply) {
		note(&r.Event)
		if r.Err != nil && r.Err.Kind == harness.ErrorTooLong {
			r.Retry("")
		} else if r.Finish == harness.FinishLength {
			r.Retry(fmt.Sprintf("shorter than %s, %d calls, %d %d", r.Text, len(r.ToolCalls), r.InputTokens, r.OutputTokens))
		}
	})

	harness.BeforeTool(beforeTool)

	harness.AfterTool(func(r *harness.ToolResult) {
		note(&r.Event)
		if r.ExitCode != 0 {
			r.Append(fmt.Sprintf("%s gave %d in %d", r.Command, r.ExitCode, r.Duration.Milliseconds()))
		} else {
			r.Replace(r.Output[1:])
		}
	})

	harness.OnStop(func(s *harness.Stop) {
		note(&s.Event)
		if s.Refused == 0 {
			s.Continue(instruction)
		} else {
			s.End(s.FinalText + "!")
		}
	})
}

func beforeTool(c *harness.ToolCall) {
	switch c.Command {
	case "deny":
		c.Deny("no")
	case "rewrite":
		c.Rewrite("rewritten")
	case "arguments":
		c.RewriteArguments(`{"a":1}`)
	case "exec":
		r, _ := harness.Run(harness.Command{Line: "cat", Stdin: "in", Timeout: 2 * time.Second})
		c.Answer(fmt.Sprintf("%s %d %t %t", r.Output, r.ExitCode, r.TimedOut, r.Truncated))
	case "model":
		text, err := harness.Ask("look", harness.Image{MediaType: "image/png", Data: []byte{0x89, 0}})
		var failure *harness.Error
		if errors.As(err, &failure) && failure.Kind == harness.ErrorBudget {
			text = "budget: " + failure.Message
		}
		c.Answer(text)
	case "random":
		c.Answer(fmt.Sprint(harness.Rand().Uint64()))
	case "print":
		fmt.Println("printed")
	case "panic":
		panic("on purpose")
	}
}

func main() {}
