package episode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// What can end an episode.
const (
	ByAgent      = "agent" // it exited, with whatever status
	ByHarness    = "harness"
	ByTime       = "time"
	ByModelCalls = "model_calls"
	ByTokens     = "tokens"
	ByCost       = "cost"
	ByHooks      = "hooks" // the agent worked without them
	BySetup      = "setup" // of a later step, or of an attempt
	ByLimit      = "limit" // on the fence's memory, processes, disk or output
	ByFault      = "fault"
	ByError      = "error"
)

// Endings lists those constants.
var Endings = []string{ByAgent, ByHarness, ByTime, ByModelCalls, ByTokens, ByCost, ByHooks, BySetup, ByLimit, ByFault, ByError}

// A verdict is what becomes of a trial after its episode.
type verdict string

const (
	gradeWork verdict = "the tests grade the work"
	scoreZero verdict = "`harness_fault`, with a reward of 0"
	noReward  verdict = "`error`, with no reward"
)

// evidence is what is known of an episode once everything in its fence has ended.
type evidence struct {
	cause error
	// exceeded names the fence's limit that was passed, if any.
	exceeded string
	// faulted says that the cause is a fault of the harness's.
	faulted bool
	// neverWorked says that the agent failed before the model, the harness or an earlier step had done anything.
	neverWorked bool
	// inherited says that the set-up ran on the work of an earlier step, or for an attempt.
	inherited bool
}

// An ending is one way in which an episode can end.
type ending struct {
	by      string
	when    string
	verdict verdict
	applies func(evidence) bool
}

// endings is the one place that decides how an episode ended. The first row that applies holds. The last applies to
// everything, so that a cause which nobody foresaw is an error and never a zero. docs/comparing.md shows this table.
var endings = []ending{
	{ByLimit, "the fence passed a limit on memory, processes, disk or output", gradeWork, func(v evidence) bool {
		return v.exceeded != "" && (is[agentExit](v) || errors.Is(v.cause, fence.ErrClosed))
	}},
	{ByError, "the agent could not start, or failed before its first model call and before the harness had acted", noReward, func(v evidence) bool {
		return v.neverWorked
	}},
	{ByAgent, "the agent exited, with any status, and had not given up on the provider", gradeWork, is[agentExit]},
	{ByHooks, "the agent worked without its hooks", gradeWork, causedBy(adapter.ErrNoHooks)},
	{ByHarness, "the harness ended the episode, or adopted an attempt", gradeWork, is[harnessEnd]},
	{ByFault, "the harness trapped, passed a limit or made an invalid decision", scoreZero, func(v evidence) bool {
		return v.faulted
	}},
	{BySetup, "a later step's or an attempt's set-up failed on the work before it", gradeWork, func(v evidence) bool {
		return is[setUpFailure](v) && v.inherited
	}},
	{ByTime, "the episode's own time ran out", gradeWork, causedBy(budget.ErrTime)},
	{ByModelCalls, "`--max-model-calls` was reached", gradeWork, causedBy(budget.ErrCalls)},
	{ByTokens, "`--max-tokens` was reached", gradeWork, causedBy(budget.ErrTokens)},
	{ByCost, "`--max-episode-cost` was reached", gradeWork, causedBy(budget.ErrCost)},
	{ByAgent, "what ran in the fence brought down its first process", gradeWork, func(v evidence) bool {
		return errors.Is(v.cause, fence.ErrClosed) && !errors.Is(v.cause, fence.ErrKilled)
	}},
	{ByError, "anything else, such as the provider's failure, a kill from outside, `--max-cost` or an interrupt", noReward, func(evidence) bool {
		return true
	}},
}

func is[E error](v evidence) bool { return errors.As(v.cause, new(E)) }

func causedBy(cause error) func(evidence) bool {
	return func(v evidence) bool { return errors.Is(v.cause, cause) }
}

func (v evidence) ending() ending {
	return endings[slices.IndexFunc(endings, func(row ending) bool { return row.applies(v) })]
}

// modelIsDown reports whether the cause would end every other episode with this model too.
func (v evidence) modelIsDown() bool {
	outage, ok := errors.AsType[*gateway.Outage](v.cause)
	return ok && outage.Total
}

// The phases of an episode, in order.
const (
	PhaseWorkspace = "workspace"
	PhaseFence     = "fence"
	PhaseStart     = "start"
	PhaseAgent     = "agent"
	PhaseCapture   = "capture"
)

// Phases lists those constants.
var Phases = []string{PhaseWorkspace, PhaseFence, PhaseStart, PhaseAgent, PhaseCapture}

// An Outcome is how an episode went. It is plain data.
type Outcome struct {
	EndedBy string
	// Reason is empty if the agent simply finished.
	Reason string
	// AgentExit is nil unless the agent exited by itself.
	AgentExit *int
	// AgentFailed says that the agent ended by itself and not well, whatever its exit status.
	AgentFailed bool
	// Events is nil unless the agent prints an event stream.
	Events *Events
	Fault  *host.Fault
	// TooLarge says why there is no change set, if the agent left more than one holds.
	TooLarge string
	// ModelIsDown goes with an error that every other episode with this model would end in too.
	ModelIsDown bool
	// Paid is Usage without shared replies, and with failed tries and controls.
	Usage, Paid budget.Usage
	ElapsedMS   int64
	// Attempts counts those that the harness made. Adopted, unless 0, is the one whose change set is the episode's.
	Attempts, Adopted int
	FinalText         string

	// Phase is the last one that the episode entered, or the one in which its harness faulted.
	Phase string
	// Context is [gateway.Record.Context].
	Context string
	// Policy and Limits are nil if the fence never started.
	Policy *fence.Policy
	Limits *limit.Report
}

// The ends that are no failure travel as a context's cause, like the others.
type (
	agentExit  int
	harnessEnd struct {
		finalText string
		adopted   int
	}
)

func (e agentExit) Error() string { return fmt.Sprintf("the agent exited with status %d", int(e)) }
func (harnessEnd) Error() string  { return "the harness ended the episode" }

// blame names the hook in a decision that the gateway could not carry out.
func blame(err error, hook abi.Hook) error {
	if bad, ok := errors.AsType[*gateway.BadDecision](err); ok {
		bad.Hook = hook
	}
	return err
}

// conclude looks the cause of an episode's end up in [endings], and fills in the outcome. Only our side's failure stays
// an error.
func (e *episode) conclude(cause error) (o Outcome, err error) {
	o.Reason = e.Secrets.Text(cause.Error())
	if e.fence != nil {
		o.Policy, o.Limits = new(e.fence.Policy()), new(e.fence.Close())
	}
	if e.budget == nil {
		o.EndedBy = ByError
		return o, cause
	}
	record := e.gateway.Record()
	o.Paid = e.budget.Paid()
	o.Usage, o.ElapsedMS, o.Context = e.budget.Usage(), e.budget.Elapsed().Milliseconds(), record.Context
	o.FinalText, o.Events = e.finalText(cause)
	o.Attempts = len(e.attempts.whole)

	fault := e.faultOf(cause)
	exit, exited := errors.AsType[agentExit](cause)
	v := evidence{
		cause: cause, exceeded: o.Limits.Exceeded, faulted: fault != nil, neverWorked: e.neverWorked(cause, record, o.Usage),
		inherited: e.Task.Before.Entries != nil || e.attempts.own != 0,
	}
	ending := v.ending()
	o.EndedBy, o.ModelIsDown = ending.by, v.modelIsDown()

	end, _ := errors.AsType[harnessEnd](cause)
	switch {
	case ending.by == ByLimit:
		o.Reason = o.Limits.Exceeded
	case ending.verdict == scoreZero:
		o.Fault, o.Reason = fault, e.Secrets.Text(fault.Error())
	case exited:
		o.AgentExit, o.Reason = new(int(exit)), e.explainExit(exit, o.Events, record)
		o.AgentFailed = o.Reason != ""
		o.Events.check(record, o.Usage)
	case end.adopted != 0:
		o.Adopted = end.adopted
		o.Reason = fmt.Sprintf("the harness adopted attempt %d of %d", o.Adopted, o.Attempts)
	}
	switch {
	case ending.verdict != noReward:
		return o, nil
	case v.neverWorked:
		return o, e.setUpAdvice(cmp.Or(o.Reason, "the agent exited without a model call"))
	}
	return o, cause
}

// faultOf returns nil unless the harness is to blame.
func (e *episode) faultOf(cause error) (fault *host.Fault) {
	if bad, ok := errors.AsType[*gateway.BadDecision](cause); ok {
		return &host.Fault{Harness: e.harnessName(), Hook: bad.Hook, Kind: host.FaultDecision, Cause: "made an invalid decision: " + text.EscapeLine(bad.Reason)}
	} else if inner, ok := errors.AsType[attemptFault](cause); ok {
		return inner.fault
	}
	errors.As(cause, &fault)
	return fault
}

// finalText also returns the agent's own account, if it gives one.
func (e *episode) finalText(cause error) (text string, events *Events) {
	text, events = strings.TrimSpace(e.stdout.String()), e.readEvents()
	if events != nil {
		text = events.FinalText
	}
	if end, ok := errors.AsType[harnessEnd](cause); ok {
		text = e.Secrets.Text(end.finalText)
	}
	return text, events
}

func (e *episode) harnessName() string {
	if e.Harness == nil {
		return "the stand-in"
	}
	return e.Harness.Name()
}
