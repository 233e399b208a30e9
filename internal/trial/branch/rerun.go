package branch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// This file has how a [Follower] keeps an agent on the record that has state of its own, and so runs every command again.

// patience is how much longer than it took before an event is waited for.
const patience = 10 * time.Second

// AwaitTurn holds e back while the record has another event first, since an agent's parallel calls come in any order. If that event
// does not come, it gives up, and [Follower.Meet] then strays. It calls pause before it waits.
func (f *Follower) AwaitTurn(ctx context.Context, e *abi.Event, pause func() (resume func())) {
	awaited := f.eventBefore(e)
	if awaited == nil {
		return
	}
	defer pause()()
	for began := awake.Now(); awaited != nil && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if awake.Since(began) > patience+2*time.Duration(orEmpty(awaited.AfterTool).DurationMS)*time.Millisecond {
			return
		}
		if next := f.eventBefore(e); next != awaited {
			awaited, began = next, awake.Now()
		}
	}
}

// eventBefore returns the next recorded event if that may still come before e, and otherwise nil.
func (f *Follower) eventBefore(e *abi.Event) *abi.Event {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.events) == 0 || callOf(e) == nil && callOf(f.events[0]) == nil || isSameStep(e, f.events[0]) {
		return nil
	}
	return f.events[0]
}

// callOf returns the call of a tool's event, or nil for any other event.
func callOf(e *abi.Event) *abi.ToolCall {
	if e.AfterTool != nil {
		return e.AfterTool.Call
	}
	return e.BeforeTool
}

// isSameStep reports whether two events are of one hook and one call. It ignores the calls' ids, which Codex numbers as they come.
func isSameStep(a, b *abi.Event) bool {
	x, y := *orEmpty(callOf(a)), *orEmpty(callOf(b))
	x.ID = y.ID
	return a.Hook == b.Hook && a.Conversation == b.Conversation && x == y
}

// Align prepares a live event for [Follower.Meet]. It takes from the next recorded event whatever depends only on the order of parallel
// work. It also takes a command's recorded output if world, a fingerprint of all that commands have left behind, is not empty and is as
// it was after that command. Nothing can then tell which of the two outputs the command printed.
//
// The gateway gives the model the recorded results of a turn that is followed to its end. In the last turn the caller must do that, so
// Align returns the output that it has taken there, and otherwise nil.
func (f *Follower) Align(e *abi.Event, world string) (output *string) {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.events) == 0 || !isSameStep(e, f.events[0]) {
		return nil
	}
	next := f.events[0]
	left := *next.Left
	left.TimeMS = e.Left.TimeMS
	e.Turn, e.Left = next.Turn, &left
	switch {
	case e.BeforeModel != nil && next.BeforeModel != nil:
		e.BeforeModel.TokensUsed, f.sameWorld = next.BeforeModel.TokensUsed, false
	case e.BeforeTool != nil && next.BeforeTool != nil:
		e.BeforeTool = next.BeforeTool
		f.sameWorld = f.sameWorld && e.BeforeTool.Kind != abi.ToolKindShell
	case e.AfterTool != nil && next.AfterTool != nil:
		e.AfterTool = new(*e.AfterTool)
		return f.alignResult(e.AfterTool, next.AfterTool, world)
	}
	return nil
}

func (f *Follower) alignResult(live, recorded *abi.AfterTool, world string) (output *string) {
	live.Call = cmp.Or(recorded.Call, live.Call)
	if live.Call.Kind != abi.ToolKindShell {
		return nil
	}
	worlds := f.tape.notes[WorldKey(len(f.course.Calls)-len(f.events))]
	f.sameWorld = world != "" && len(worlds) == 1 && string(worlds[0]) == world && live.ExitCode == recorded.ExitCode
	if !f.sameWorld || text.EqualButForReadings(live.Output, recorded.Output) {
		return nil
	}
	live.Output = recorded.Output
	if slices.ContainsFunc(f.events, func(e *abi.Event) bool { return e.BeforeModel != nil }) {
		return nil
	}
	return &recorded.Output
}

// WorldKey returns the key of the [Note] that has the fingerprint at an event, which so many others came before.
func WorldKey(events int) string { return fmt.Sprint("world ", events) }

// Messages returns the recorded messages at a place in a conversation. resultsStand is true if this turn's commands have left the
// world as it was recorded. It is false after the course's end, where a result may hold the candidate's act.
func (f *Follower) Messages(place string) (recorded [][]byte, resultsStand bool) {
	if f == nil {
		return nil, false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tape.notes[place], f.sameWorld && len(f.events) > 0
}
