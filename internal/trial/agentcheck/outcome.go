package agentcheck

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// An outcome is all that was observed of a scenario's episode.
type outcome struct {
	episode.Outcome
	err      error
	dir      string
	events   []*abi.Event    // the events that the harness received
	requests []*wire.Request // the requests that the provider received
	changes  workspace.Changes
	failure  error // the first expectation of the current check that was not met
}

// firstFailure runs one check's expectations, and returns the first that is not met.
func (o outcome) firstFailure(verify func(*outcome)) error {
	o.failure = nil
	verify(&o)
	return o.failure
}

// expect records a failure unless ok. The message says what was seen instead.
func (o *outcome) expect(ok bool, format string, args ...any) {
	if !ok && o.failure == nil {
		o.failure = fmt.Errorf(format, args...)
	}
}

func (o *outcome) expectFinished() {
	o.expect(o.err == nil && o.EndedBy == episode.ByAgent && !o.AgentFailed, "the agent did not finish its task")
}

// expectResult expects that the last request has a tool result which holds text, and returns that result.
func (o *outcome) expectResult(text string) abi.ToolResult {
	for _, m := range o.last().Messages {
		for _, r := range m.ToolResults {
			if strings.Contains(r.Output, text) {
				return r
			}
		}
	}
	o.expect(false, "the model was not told %q", text)
	return abi.ToolResult{}
}

// expectOrdinaryResult is like expectResult, and also expects that the result does not read as a failure.
func (o *outcome) expectOrdinaryResult(text string) {
	r := o.expectResult(text)
	says := func(word string) bool { return strings.Contains(strings.ToLower(r.Output), word) }
	o.expect(!r.IsError && !says("error") && !says("blocked") && !says("failed"), "the model got %+v", r)
}

// ending says in brackets why the episode ended. It is added to a failure's detail, since it is often the cause.
func (o *outcome) ending() string {
	if o.err != nil {
		return " (" + o.err.Error() + ")"
	}
	if o.Reason != "" {
		return " (" + o.Reason + ")"
	}
	return ""
}

func (o *outcome) made(file string) bool {
	return slices.ContainsFunc(o.changes.Entries, func(c workspace.Change) bool { return string(c.Path) == file })
}

// sent reports whether any request holds text, which must need no escape in JSON.
func (o *outcome) sent(text string) bool {
	return slices.ContainsFunc(o.requests, func(r *wire.Request) bool { return strings.Contains(r.Body, text) })
}

func (o *outcome) first() *wire.Request { return o.request(0) }
func (o *outcome) last() *wire.Request  { return o.request(len(o.requests) - 1) }

func (o *outcome) request(i int) *wire.Request {
	if i < 0 || i >= len(o.requests) {
		return new(wire.Request)
	}
	return o.requests[i]
}

func (o *outcome) fired(hook abi.Hook) []*abi.Event {
	return slices.DeleteFunc(slices.Clone(o.events), func(e *abi.Event) bool { return e.Hook != hook })
}

// before returns the first before_tool event whose command or arguments hold text, or an empty one.
func (o *outcome) before(text string) *abi.Event {
	for _, e := range o.fired(abi.HookBeforeTool) {
		if mentions(e.BeforeTool, text) {
			return e
		}
	}
	return &abi.Event{BeforeTool: new(abi.ToolCall)}
}

// after returns the first after_tool event whose command or arguments hold text, or an empty one.
func (o *outcome) after(text string) *abi.Event {
	for _, e := range o.fired(abi.HookAfterTool) {
		if mentions(e.AfterTool.Call, text) {
			return e
		}
	}
	return &abi.Event{AfterTool: &abi.AfterTool{Call: new(abi.ToolCall)}}
}

func mentions(c *abi.ToolCall, text string) bool {
	return strings.Contains(cmp.Or(c.Command, c.Arguments), text)
}

func (o *outcome) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "ended by %s%s after %d requests\n", o.EndedBy, o.ending(), len(o.requests))
	for _, e := range o.events {
		if e.Hook != abi.HookBeforeModel {
			fmt.Fprintf(&b, "event: %.500s\n", strings.TrimSpace(adapter.JSON(e)))
		}
	}
	for _, m := range o.last().Messages {
		fmt.Fprintf(&b, "last request: %.700s\n", m.Raw)
	}
	for _, name := range []string{episode.StderrFile, episode.EventsFile} {
		log, _ := os.ReadFile(filepath.Join(o.dir, name))
		fmt.Fprintf(&b, "the end of %s: %s\n", name, log[max(len(log)-1500, 0):])
	}
	return b.String()
}
