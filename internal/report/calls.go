package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// callSteps takes inner for a call that no reply holds, such as one from a script that the model wrote.
func callSteps(c *transcript.Call, inner bool) []*step {
	call := (&step{Class: "call", Title: "Tool call", stands: c.Name}).fact(c.Name != "", name(c.Name)).fact(inner, "made by the agent")
	if written := cmp.Or(c.Command, c.Arguments); c.Rewritten == nil {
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
		output.fact(true, fmt.Sprintf("exit status %d", *c.ExitCode))
	} else {
		output.fact(c.IsError, "an error")
	}
	return []*step{call, output.fact(*c.Output == "", "empty").fact(!c.Sent && !inner, unsent)}
}

// unedited puts the tool's own output where the harness's stands, so that what the agent added around it is not
// marked as the harness's doing.
func unedited(c *transcript.Call) *string {
	if c.Original == nil {
		return nil
	}
	if written := strings.TrimSpace(*c.Written); written != "" && strings.Contains(*c.Output, written) && *c.Output != *c.Written {
		return new(strings.Replace(*c.Output, written, strings.TrimSpace(*c.Original), 1))
	}
	return c.Original
}
