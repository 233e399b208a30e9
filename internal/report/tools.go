package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// callSteps returns the steps for a tool call and its output. inner is true for a call that is in no reply of the model,
// such as one made by a script that the model wrote.
func callSteps(c *transcript.Call, inner bool) []*step {
	call := &step{Class: "call", Title: "Tool call", extraKey: c.Name}
	call.factIf(c.Name != "", name(c.Name)).factIf(inner, "made by the agent")
	if c.ByHarness {
		call.Edit = "wrote this"
	}
	written := cmp.Or(c.Command, c.Arguments)
	if c.Rewritten == nil {
		call.add("", written, nil)
	} else {
		call.add("", *c.Rewritten, &written).Edit = "rewrote this"
	}
	if c.Output == nil {
		return []*step{call}
	}
	output := (&step{Class: "output", Title: "Output"}).add("", *c.Output, unedited(c))
	switch {
	case c.Denied:
		output.Edit = "denied the call"
	case c.Answered:
		output.Edit = "answered the call"
	case c.Original != nil:
		output.Edit = "edited this"
	}
	if c.ExitCode != nil && *c.ExitCode != 0 {
		output.fact(fmt.Sprintf("exit status %d", *c.ExitCode))
	} else {
		output.factIf(c.IsError, "an error")
	}
	return []*step{call, output.factIf(*c.Output == "", "empty").factIf(!c.Sent && !inner, unsent)}
}

// unedited returns the output that the model would have seen without the harness's edit, or nil if there was no edit.
// It keeps any text that the agent added around the output, so that this text is not marked as the harness's change.
func unedited(c *transcript.Call) *string {
	if c.Original == nil {
		return nil
	}
	if written := strings.TrimSpace(*c.Written); written != "" && strings.Contains(*c.Output, written) && *c.Output != *c.Written {
		return new(strings.Replace(*c.Output, written, strings.TrimSpace(*c.Original), 1))
	}
	return c.Original
}

func (s *step) settings(setup *transcript.SettingsChange) {
	s.Title, s.Edit, s.Unseen = "Tools and parameters", "set these", false
	s.add("Tools added", showTools(setup.Tools), nil).add("Tools hidden", strings.Join(setup.Hidden, "\n"), nil)
	if list := setup.Offered; list != nil {
		s.add("Tools kept", cmp.Or(strings.Join(list.Keep, "\n"), "(none)"), nil).add("Tools added", showTools(list.Add), nil)
		s.fact("for one call only")
	}
	if setup.Params != nil {
		params, _ := json.Marshal(setup.Params) // This cannot fail, since the value was decoded from JSON.
		s.add("Model parameters", string(params), nil)
	}
}

func showTools(tools []abi.Tool) string {
	var b strings.Builder
	for _, t := range tools {
		fmt.Fprintf(&b, "%s: %s\n%s\n", t.Name, t.Description, t.Schema)
	}
	return b.String()
}

func showCalls(calls []abi.ToolCall) string {
	var b strings.Builder
	for _, c := range calls {
		fmt.Fprintf(&b, "[call of %s] %s\n", c.Name, cmp.Or(c.Command, c.Arguments))
	}
	return b.String()
}
