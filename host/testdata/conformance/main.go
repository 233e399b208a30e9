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
	harness.Needs(harness.EffectExec, harness.EffectModel, harness.EffectAttempt, harness.EffectFiles, harness.EffectAgent)
	harness.DefineTool(harness.Tool{Name: "echo", Description: "Echoes.", Schema: `{"type":"object"}`},
		func(c *harness.ToolCall) { c.Answer(c.Arguments) })

	harness.OnStart(func(s *harness.Start) {
		note(&s.Event)
		s.Note(fmt.Sprintf("memory %s; attempt %d %s; window %d", s.Memory, s.Attempt, s.AttemptInput, s.ContextWindow))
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
		case "once":
			once(r)
		case "no tools":
			r.ReplaceSystem("")
			r.SetTools(nil)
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
		} else {
			edit(r)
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

	harness.OnLearn(learn)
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
	case "attempt":
		attempt(&c.Event)
	case "adopt and end":
		a, _ := harness.Attempt(harness.AttemptCall{})
		c.Adopt(a)
		c.End("mine")
	case "copy":
		c.Answer(copyFile())
	case "install":
		_ = harness.WriteExecutable("bin/tool", []byte("#!/bin/sh"))
	case "no path":
		_, err := harness.ReadFile("")
		c.Answer(describe(err))
	case "agent":
		c.Answer(agent(harness.AgentCall{
			Task: "look", System: "be brief", Tools: []string{"bash", "echo"}, Params: harness.Params{Model: "small"},
			MaxModelCalls: 5, Timeout: 3 * time.Second,
		}))
	case "plain agent":
		c.Answer(agent(harness.AgentCall{Task: "look"}))
	case "no task":
		c.Answer(agent(harness.AgentCall{Task: " "}))
	case "loop":
		c.Answer(loop())
	case "random":
		c.Answer(fmt.Sprint(harness.Rand().Uint64()))
	case "print":
		fmt.Println("printed")
	case "panic":
		panic("on purpose")
	}
}

func attempt(e *harness.Event) {
	a, err := harness.Attempt(harness.AttemptCall{
		AppendTask: "again", Input: "input", From: 1, MaxModelCalls: 5, Timeout: 3 * time.Second,
		Check: harness.Command{Line: "make", Stdin: "in", Timeout: 2 * time.Second},
	})
	if err != nil {
		e.Note(err.Error())
		return
	}
	e.Note(fmt.Sprintf("%s after %d", a.EndedBy, a.ModelCalls))
	for _, f := range a.Files {
		e.Note(fmt.Sprintf("%s %t %d %s", f.Path, f.Deleted, f.Size, f.Content))
	}
	if a.Check != nil {
		e.Note(fmt.Sprintf("check %s %d", a.Check.Output, a.Check.ExitCode))
	}
	e.Adopt(a)
}

func learn(l *harness.Learn) {
	note(&l.Event)
	for _, x := range l.Examples {
		if x.Instruction == "forget" {
			l.Keep("")
			continue
		}
		told := strings.Join(x.Labels, ",")
		if e := x.Episode; e != nil {
			told = fmt.Sprintf("%s %s %g %s %s", e.Messages[0].Text, e.FinalText, e.Reward, strings.Join(e.Notes, ","), e.EndedBy)
		}
		l.Note(x.Instruction + ": " + told)
		l.Keep(l.Memory + x.Instruction)
	}
	l.Note(fmt.Sprintf("%d of %d bytes", len(l.Memory), l.MaxMemoryBytes))
}

func main() {}
