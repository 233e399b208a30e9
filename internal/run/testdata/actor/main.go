// A harness that acts where the first line of the task's instruction says. Tests build it under several names.
package main

import (
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const name = "actor"

var (
	plan  string
	inner bool
)

// does reports whether the plan has the word, for every name or for this one, as in "stop" and "twin:stop".
func does(word string) bool {
	return strings.Contains(plan, " "+word+" ") || strings.Contains(plan, " "+name+":"+word+" ")
}

// loop makes side calls until the model calls no tool.
func loop() {
	call := harness.ModelCall{Messages: []harness.Message{harness.User("side\nls")}, Tools: []harness.Tool{{Name: "look"}}}
	for {
		r, err := harness.CallModel(call)
		if err != nil || len(r.ToolCalls) == 0 {
			return
		}
		call.Messages = append(call.Messages, r.Message(), harness.Results(harness.Result{CallID: r.ToolCalls[0].ID, Output: "seen"}))
	}
}

func init() {
	harness.Needs(harness.EffectExec, harness.EffectModel, harness.EffectAttempt)
	harness.OnStart(func(s *harness.Start) {
		plan, _, _ = strings.Cut(s.Instruction, "\n")
		plan, inner = " "+plan+" ", s.Attempt != 0
		s.Note(name + " was here")
		if does("attempt") && !inner {
			first, _ := harness.Attempt(harness.AttemptCall{})
			if does("attempt-again") {
				first, _ = harness.Attempt(harness.AttemptCall{From: first.Number, AppendTask: "Again."})
			}
			s.Adopt(first)
		}
	})
	harness.BeforeModel(func(r *harness.ModelRequest) {
		if does("exec") && r.Turn == 2 {
			made, _ := harness.Exec("f=$(mktemp) && echo harness > $f && echo $f")
			r.Append("The harness made " + made.Output)
		}
		if does("ask") && r.Turn == 2 {
			_, _ = harness.Ask("Is all well?")
		}
		if does("once") && r.Turn == 1 {
			r.AppendOnce("Only now.")
			r.SetTools(nil, harness.Tool{Name: "other"})
		}
		if does("loop") && r.Turn == 1 {
			loop()
		}
	})
	harness.AfterModel(func(r *harness.ModelReply) {
		if does("edit") && r.Turn == 1 {
			r.ReplaceToolCalls(harness.ShellCall("echo $RANDOM | tee drawn"))
		}
		if does("reword") && r.Turn == 1 {
			r.ReplaceText(name)
		}
	})
	harness.BeforeTool(func(c *harness.ToolCall) {
		if does("guard") && strings.Contains(c.Command, "rm -rf") {
			c.Deny("Keep it.")
		}
	})
	harness.AfterTool(func(r *harness.ToolResult) {
		if does("panic") && r.Turn == 2 {
			panic("at the second turn")
		}
		if does("heads") && strings.Contains(r.Output, "heads") {
			r.Append("Lucky.")
		}
	})
	harness.OnStop(func(s *harness.Stop) {
		if does("stop") && s.Refused == 0 {
			s.Continue("Check it.")
		}
	})
}

func main() {}
