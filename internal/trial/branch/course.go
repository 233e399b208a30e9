// Package branch lets episodes share their beginnings. A harness is deterministic, so firing a recorded episode's events at it shows,
// with no agent or model, where it would first do something else (match.go). Up to there, its own episode is the recorded one: the
// [Follower] feeds it from the recorded episode's tape. store.go keeps the episodes that others may follow.
package branch

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A Candidate is what decides a harness's behaviour in an episode.
type Candidate struct {
	Module *host.Module // nil for the bare agent
	Memory string
}

// A Course is what a candidate does on a recorded episode, for as long as that is what was recorded.
type Course struct {
	// Calls has one entry for each event that the candidate meets as it was recorded, including the one at which it parts.
	Calls []Call
	// Attempts has the course of each attempt (an inner episode) that the candidate reaches. Only the last can have a Parting.
	Attempts []*Course
	// Reached counts the recorded commands that have run by the end of the course.
	Reached Position
	// Parting is nil if the candidate agrees with the whole episode.
	Parting *Parting
	// Lag is how much more time the candidate's hooks have taken by the end of the course than the recorded ones. It may be negative.
	Lag time.Duration
	// Turn and Hook are those of the last event in Calls.
	Turn uint32
	Hook abi.Hook

	keptBytes int // see [maxKeptBytes]
}

// Commands counts the recorded commands that have run by the end of the course, with those of its attempts.
func (c *Course) Commands() int {
	n := c.Reached.Tools + c.Reached.Execs
	for _, attempt := range c.Attempts {
		n += attempt.Commands()
	}
	return n
}

// A Call is one event as the candidate meets it, and what its hook adds to the trace.
type Call struct {
	// ElapsedMS and LeftMS are the event's clock, which runs on the time that this candidate's hooks take.
	ElapsedMS, LeftMS uint64

	result *result // nil if the candidate lacks the hook or parts there, or the call did not end
}

// A Position is a point in an episode, as a count of the commands that have run: the agent's tools, and the harness's effects in the
// fence, which are exec, files and agent.
type Position struct{ Tools, Execs int }

// countsAsTool reports whether an event adds one to a [Position]'s Tools. The commands of a harness's sub-agent are part of its effect.
func countsAsTool(e *abi.Event) bool {
	return e.AfterTool != nil && !trace.IsSubAgentConversation(e.Conversation)
}

// Covers reports whether p is at or after q.
func (p Position) Covers(q Position) bool { return p.Tools >= q.Tools && p.Execs >= q.Execs }

// A Cause says why a candidate parts from a recorded episode.
type Cause string

// The values of [Cause].
const (
	Acts   Cause = "acts"   // its decision, or its call of an effect, is not the recorded one
	Faults Cause = "faults" // its hook faults
	// Clock means that its time is up earlier or later, since its hooks take more time or less.
	Clock Cause = "clock"
	// Failure means that what comes next in the record is never inherited: an error, an invalid decision or a provider's rejection
	// other than a [ChanceRejection].
	Failure Cause = "failure"
)

// A Parting is the point at which a candidate leaves a recorded episode.
type Parting struct {
	Cause Cause
	// Attempt, unless 0, is the number of the attempt in which it lies.
	Attempt int
	// InSubAgent is true if it lies in a sub-agent that the harness ran.
	InSubAgent bool
	Turn       uint32
	Hook       abi.Hook
	// Act is the candidate's effect call, decision or fault, if that is the cause. Recorded is what the trace has in its place,
	// or the recorded end, if that is the cause. Either may be nil.
	Act, Recorded *trace.Record
	// Key is equal for the candidates that leave one episode at the same point in the same way.
	Key string
}

// IsAccident reports whether the parting is due to the machine or the provider, and says nothing of how the episode went: the recorded
// episode ended in error, or a hook ran out of time, as any may on a busy machine.
func (p *Parting) IsAccident() bool {
	timedOut := func(r *trace.Record) bool { return r != nil && r.Fault != nil && r.Fault.Kind == host.FaultTimeout }
	end := orEmpty(p.Recorded).End
	return timedOut(p.Act) || timedOut(p.Recorded) || end != nil && end.By == trace.ByError
}

// Act returns the encoding of what a decision does to an episode, which leaves out its notes. It is empty if that is nothing. tools
// are those of the harness's manifest at the start hook, and nil at any other.
func Act(d *abi.Decision, tools []abi.Tool) []byte {
	d = orEmpty(d)
	start := *orEmpty(d.Start)
	start.Tools = slices.Concat(tools, start.Tools)
	start.Params = unlessEmpty(start.Params)
	beforeModel := *orEmpty(d.BeforeModel)
	beforeModel.Params = unlessEmpty(beforeModel.Params)
	return (&abi.Decision{
		End: d.End, Adopt: d.Adopt, Start: unlessEmpty(&start), BeforeModel: unlessEmpty(&beforeModel),
		AfterModel: unlessEmpty(d.AfterModel), BeforeTool: unlessEmpty(d.BeforeTool), AfterTool: unlessEmpty(d.AfterTool),
		Stop: unlessEmpty(d.Stop), Learn: unlessEmpty(d.Learn),
	}).Append(nil)
}

// unlessEmpty returns m, or nil if it has no field set.
func unlessEmpty[T any](m *T) *T {
	if m == nil || reflect.ValueOf(m).Elem().IsZero() {
		return nil
	}
	return m
}

func orEmpty[T any](p *T) *T { return cmp.Or(p, new(T)) }

// toolsAt returns the tools that a manifest, which may be nil, adds to the decision at a hook.
func toolsAt(hook abi.Hook, m *abi.Manifest) []abi.Tool {
	if hook != abi.HookStart || m == nil {
		return nil
	}
	return m.Tools
}

// actKey identifies what a record of an effect call, a decision or a fault does.
func actKey(r *trace.Record, tools []abi.Tool) string {
	switch {
	case r.EffectCall != nil:
		return digest.Of("effect", string(r.EffectCall.Append(nil)))
	case r.Fault != nil:
		return "fault"
	}
	return digest.Of("decision", string(Act(r.Decision, tools)))
}
