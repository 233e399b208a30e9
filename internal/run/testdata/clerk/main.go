// A harness that carries out orders such as "#read PATH": the first line of the task's instruction at the start, and each command that
// is one. It notes what came of each, and answers the command with that. Tests build it under several names.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const name = "clerk"

var orders int

func init() {
	harness.Needs(harness.EffectFiles, harness.EffectAgent, harness.EffectModel, harness.EffectExec)
	harness.DefineTool(harness.Tool{Name: "submit", Description: "Hand in."}, func(c *harness.ToolCall) { c.End(c.Arguments) })
	harness.OnStart(func(s *harness.Start) {
		if order, _, _ := strings.Cut(s.Instruction, "\n"); strings.HasPrefix(order, "#") {
			obey(&s.Event, order)
		}
	})
	harness.BeforeTool(func(c *harness.ToolCall) {
		if strings.HasPrefix(c.Command, "#") {
			c.Answer(obey(&c.Event, c.Command))
		}
	})
	harness.AfterTool(func(r *harness.ToolResult) {
		if strings.Contains(r.Command, "only "+name) {
			r.Append("Seen.")
		}
	})
}

func obey(e *harness.Event, order string) string {
	orders++
	verb, rest, _ := strings.Cut(order, " ")
	result, err := carryOut(verb, rest)
	if failure, ok := errors.AsType[*harness.Error](err); ok {
		result = fmt.Sprintf("%v: %s", failure.Kind, failure.Message)
	}
	e.Note(result)
	return result
}

func carryOut(verb, rest string) (string, error) {
	path, text, _ := strings.Cut(rest, " ")
	switch verb {
	case "#write":
		return "written", harness.WriteFile(path, []byte(text))
	case "#program":
		return "written", harness.WriteExecutable(path, []byte(text))
	case "#exec":
		r, err := harness.Exec(rest)
		return r.Output, err
	case "#ask":
		return harness.Ask(rest)
	case "#orders":
		return strconv.Itoa(orders), nil
	case "#agent":
		var call harness.AgentCall
		if err := json.Unmarshal([]byte(rest), &call); err != nil {
			panic(err)
		}
		r, err := harness.RunAgent(call)
		return fmt.Sprintf("%s after %d: %s", r.EndedBy, r.ModelCalls, r.Text), err
	case "#read", "#copy", "#look":
		content, err := harness.ReadFile(path)
		switch {
		case err == nil && verb == "#copy":
			return "copied", harness.WriteFile(text, content)
		case err == nil && verb == "#look":
			return harness.Ask("What is this?", harness.Image{MediaType: "image/png", Data: content})
		}
		return string(content), err
	}
	panic("no such order")
}

func main() {}
