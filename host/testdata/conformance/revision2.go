package main

import (
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func once(r *harness.ModelRequest) {
	r.Note(fmt.Sprint("window ", r.ContextWindow))
	r.AppendOnce("first")
	r.AppendOnce("second", harness.Image{MediaType: "image/png", Data: []byte{0x89, 0}})
	r.AppendSystem("one")
	r.ReplaceSystem("system")
	r.AppendSystem("two")
	r.SetTools([]string{"bash", "echo"}, harness.Tool{Name: "extra", Description: "For now."})
}

func edit(r *harness.ModelReply) {
	switch r.Text {
	case "edit":
		r.ReplaceText("edited")
		r.ReplaceToolCalls(r.ToolCalls[1], harness.ShellCall("ls"), harness.Call{Name: "echo", Arguments: `{"a":1}`})
		r.Note(fmt.Sprintf("%s, %d calls", r.Text, len(r.ToolCalls)))
	case "strip":
		r.ReplaceText("")
		r.ReplaceToolCalls()
	case "edit and retry":
		r.ReplaceText("discarded")
		r.Retry("again")
		r.ReplaceToolCalls()
	}
}

func describe(err error) string {
	failure, _ := errors.AsType[*harness.Error](err)
	switch failure.Kind {
	case harness.ErrorNotFound:
		return "not found: " + failure.Message
	case harness.ErrorInvalid:
		return "invalid"
	}
	return failure.Message
}

func copyFile() string {
	content, err := harness.ReadFile("from")
	if err != nil {
		return describe(err)
	}
	if err := harness.WriteFile("/to", content); err != nil {
		return describe(err)
	}
	return fmt.Sprint(len(content), " bytes")
}

func agent(c harness.AgentCall) string {
	r, err := harness.RunAgent(c)
	if err != nil {
		return describe(err)
	}
	return fmt.Sprintf("%s, by %s after %d", r.Text, r.EndedBy, r.ModelCalls)
}

// loop answers each tool call with its own arguments, until the model is done.
func loop() string {
	c := harness.ModelCall{Messages: []harness.Message{harness.User("add")}, Tools: []harness.Tool{{Name: "sum"}}}
	for {
		r, _ := harness.CallModel(c)
		if r.Finish == harness.FinishDone {
			return r.Text
		}
		c.Messages = append(c.Messages, r.Message())
		if len(r.ToolCalls) == 0 {
			c.Messages = append(c.Messages, harness.User("go on"))
			continue
		}
		var results []harness.Result
		for _, call := range r.ToolCalls {
			results = append(results, harness.Result{CallID: call.ID, Output: call.Arguments})
		}
		c.Messages = append(c.Messages, harness.Results(results...))
	}
}
