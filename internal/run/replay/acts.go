package replay

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// An Act is something that happens at one point of a harness's episode.
type Act struct {
	// Step and Attempt count from 1. They are 0 for a task without steps, and for the step's own episode.
	Step    int      `json:"step,omitempty"`
	Attempt int      `json:"attempt,omitempty"`
	Hook    abi.Hook `json:"hook"`
	Turn    uint32   `json:"turn"`
	// Kind says what happens, in a few fixed words such as "denies a call".
	Kind string `json:"kind"`
	// Command is the agent's command, at a tool hook. Text is the harness's own words, or its fault. Both are cut short, and untrusted.
	Command string `json:"command,omitempty"`
	Text    string `json:"text,omitempty"`
}

// describe returns the kind and the text of an effect's call, a fault or a decision, or an empty kind if that does nothing. tools are
// those that the harness's manifest adds to the decision. Of a decision that does several things, it gives the first.
func describe(r *trace.Record, tools []abi.Tool) (kind, text string) {
	switch call := r.EffectCall; {
	case r.Fault != nil:
		return fmt.Sprintf("faults (%s)", r.Fault.Kind), r.Fault.Error()
	case call != nil && call.Exec != nil:
		return "runs a command", call.Exec.Command
	case call != nil && call.Model != nil:
		return "calls a model", lastText(call.Model.Messages)
	case call != nil && call.ReadFile != nil:
		return "reads a file", call.ReadFile.Path
	case call != nil && call.WriteFile != nil:
		return "writes a file", call.WriteFile.Path
	case call != nil && call.Agent != nil:
		return "runs a sub-agent", call.Agent.Task
	case call != nil:
		return "makes an attempt", orEmpty(call.Attempt).AppendTask
	case r.Decision == nil || len(branch.Act(r.Decision, tools)) == 0:
		return "", ""
	}
	d := r.Decision
	switch tool, output := orEmpty(d.BeforeTool), orEmpty(d.AfterTool); {
	case d.End != nil:
		return "ends the episode", *d.End
	case d.Start != nil || len(tools) > 0:
		return describeStart(orEmpty(d.Start), tools)
	case d.BeforeModel != nil:
		return describeBeforeModel(d.BeforeModel)
	case d.AfterModel != nil:
		return describeAfterModel(d.AfterModel)
	case tool.Deny != nil:
		return "denies a call", *tool.Deny
	case tool.Answer != nil:
		return "answers a call", *tool.Answer
	case d.BeforeTool != nil:
		return "rewrites a call", *orEmpty(tool.Command) + *orEmpty(tool.Arguments)
	case output.Output != nil:
		return "replaces an output", *output.Output
	case d.AfterTool != nil:
		return "adds to an output", output.Append
	case d.Stop != nil:
		return "refuses the stop", *orEmpty(d.Stop.ContinueWith)
	}
	return "acts", ""
}

// describeNewPart describes what a decision of several parts does besides those that the recorded one has too.
func describeNewPart(d, recorded *abi.Decision) (kind, text string) {
	return describe(&trace.Record{Decision: &abi.Decision{
		Start: without(d.Start, recorded.Start), BeforeModel: without(d.BeforeModel, recorded.BeforeModel),
		AfterModel: without(d.AfterModel, recorded.AfterModel), AfterTool: without(d.AfterTool, recorded.AfterTool),
	}}, nil)
}

// without returns a copy of the struct m in which each field that equals other's is cleared. It returns nil for nil.
func without[T any](m, other *T) *T {
	if m == nil {
		return nil
	}
	rest := new(*m)
	fields, others := reflect.ValueOf(rest).Elem(), reflect.ValueOf(orEmpty(other)).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); field.CanSet() && reflect.DeepEqual(field.Interface(), others.Field(i).Interface()) {
			field.SetZero()
		}
	}
	return rest
}

func describeStart(d *abi.StartDecision, tools []abi.Tool) (kind, text string) {
	switch {
	case d.System != nil || d.AppendSystem != "":
		return "changes the system prompt", *orEmpty(d.System) + d.AppendSystem
	case d.Task != nil || d.AppendTask != "":
		return "changes the task", *orEmpty(d.Task) + d.AppendTask
	case len(tools) > 0:
		return "adds a tool", tools[0].Name
	case len(d.Tools) > 0:
		return "adds a tool", d.Tools[0].Name
	case len(d.HideTools) > 0:
		return "hides a tool", d.HideTools[0]
	}
	return "sets the model's parameters", ""
}

func describeBeforeModel(d *abi.BeforeModelDecision) (kind, text string) {
	switch {
	case len(d.Edits) > 0:
		return "edits the history", lastText(d.Edits[0].Messages)
	case len(d.Append) > 0:
		return "adds a message", lastText(d.Append)
	case len(d.AppendOnce) > 0:
		return "adds a message for one call", lastText(d.AppendOnce)
	case d.System != nil || d.AppendSystem != "":
		return "changes the system prompt for one call", *orEmpty(d.System) + d.AppendSystem
	case d.Tools != nil:
		names := slices.Clone(d.Tools.Keep)
		for _, tool := range d.Tools.Add {
			names = append(names, tool.Name)
		}
		return "chooses the tools for one call", strings.Join(names, ", ")
	}
	return "sets the model's parameters", ""
}

func describeAfterModel(d *abi.AfterModelDecision) (kind, text string) {
	switch {
	case d.ToolCalls != nil:
		var calls []string
		for _, c := range d.ToolCalls.Calls {
			calls = append(calls, cmp.Or(c.Command, c.Name))
		}
		return "edits a reply's tool calls", strings.Join(calls, "; ")
	case d.Text != nil:
		return "edits a reply's text", *d.Text
	}
	return "calls the model again", *orEmpty(d.Retry)
}

func lastText(messages []abi.Message) string {
	if len(messages) == 0 {
		return ""
	}
	return messages[len(messages)-1].Text
}

// commandOf returns the agent's command at a tool hook, or its tool's name if that is no shell.
func commandOf(e *abi.Event) string {
	call := e.BeforeTool
	if e.AfterTool != nil {
		call = e.AfterTool.Call
	}
	if call = orEmpty(call); call.Command != "" {
		return call.Command
	}
	return call.Name
}

// excerpt returns the start of a text, as a copy, so that a report of many episodes does not keep their outputs in memory.
func excerpt(text string) string {
	const maxBytes = 120
	if len(text) <= maxBytes {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "..."
}
