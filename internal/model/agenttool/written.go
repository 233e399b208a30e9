package agenttool

import (
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
)

// SetsCommand reports whether a call that a harness has written into a reply is to run its Command. If not, its Arguments hold, whatever
// its Command says. shown are the model's calls, as the harness saw them.
func SetsCommand(call abi.ToolCall, shown []abi.ToolCall) bool {
	isUnchanged := func(c abi.ToolCall) bool { return c.ID == call.ID && c.Name == call.Name && c.Command == call.Command }
	return call.Kind == abi.ToolKindShell && !slices.ContainsFunc(shown, isUnchanged)
}

// Written returns a call that a harness has written into a reply, without the Kind and the Command if the agent does not get those.
// Whoever reads a trace must go by it, or a harness could show one command and run another.
func Written(call abi.ToolCall, shown []abi.ToolCall) abi.ToolCall {
	if !SetsCommand(call, shown) {
		return abi.ToolCall{ID: call.ID, Name: call.Name, Arguments: call.Arguments}
	}
	out, _ := WithCommand(call, call.Command, nil) // the agent's own name for its shell is not known here
	return out
}
