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

// An outcome is all that was seen of a scenario.
type outcome struct {
	episode.Outcome
	err      error
	dir      string
	events   []*abi.Event    // as the harness was told them
	requests []*wire.Request // as the provider got them
	changes  workspace.Changes
}

// ending is added to a failure's detail, since the way an episode ended is often the cause.
func (o *outcome) ending() string {
	if o.err != nil {
		return " (" + o.err.Error() + ")"
	}
	if o.Reason != "" {
		return " (" + o.Reason + ")"
	}
	return ""
}

func (o *outcome) finished() error {
	return expect(o.err == nil && o.EndedBy == episode.ByAgent && !o.AgentFailed, "the agent did not finish its task")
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

// result returns the tool result that holds text in the last request, or nil.
func (o *outcome) result(text string) *abi.ToolResult {
	for _, m := range o.last().Messages {
		for _, r := range m.ToolResults {
			if strings.Contains(r.Output, text) {
				return &r
			}
		}
	}
	return nil
}

// told checks that the model got text as a tool's result.
func (o *outcome) told(text string) error {
	return expect(o.result(text) != nil, "the model was not told %q", text)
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

// after is like before, for after_tool.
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

// plainly checks that a result with this text does not read as a failure.
func (o *outcome) plainly(text string) error {
	r := o.result(text)
	if r == nil {
		return o.told(text)
	}
	failed := slices.ContainsFunc([]string{"error", "blocked", "failed"}, func(word string) bool { return strings.Contains(strings.ToLower(r.Output), word) })
	return expect(!r.IsError && !failed, "the model got %+v", *r)
}
