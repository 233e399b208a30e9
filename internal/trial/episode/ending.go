package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// The values of [Outcome.EndedBy].
const (
	ByAgent      = "agent" // the agent exited, with any status
	ByHarness    = "harness"
	ByTime       = trace.ByTime
	ByModelCalls = "model_calls"
	ByTokens     = "tokens"
	ByCost       = "cost"
	ByHooks      = "hooks" // the agent worked without firing its hooks
	BySetup      = "setup" // the task's set-up failed in a later step or in an inner episode
	ByLimit      = "limit" // the fence passed its limit on memory, processes, disk or output
	ByFault      = trace.ByFault
	ByError      = trace.ByError
)

// Endings lists all the values of [Outcome.EndedBy].
var Endings = []string{ByAgent, ByHarness, ByTime, ByModelCalls, ByTokens, ByCost, ByHooks, BySetup, ByLimit, ByFault, ByError}

// A disposition says whether a trial is graded, scored 0 or left without a reward after its episode. Its text is the manual's.
type disposition string

const (
	gradeWork disposition = "the tests grade the work"
	scoreZero disposition = "`harness_fault`, with a reward of 0"
	noReward  disposition = "`error`, with no reward"
)

// evidence is what is known of an episode once everything in its fence has ended.
type evidence struct {
	cause error
	// exceeded names the fence's resource limit that was exceeded, if any.
	exceeded string
	// faulted is true if the cause is a fault of the harness.
	faulted bool
	// neverWorked is true if the agent failed before the model, the harness or an earlier step had done anything.
	neverWorked bool
	// inherited is true for a later step or an inner episode, where earlier work may be what made the task's set-up fail.
	inherited bool
}

// An ending is one way in which an episode can end.
type ending struct {
	by          string
	when        string
	disposition disposition
	applies     func(evidence) bool
}

// endingRules is the one place that decides how an episode ended: the first row that applies wins. The last row applies to
// everything, so that an unforeseen cause is an error and never a reward of 0. docs/comparing.md shows this table.
var endingRules = []ending{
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
	return endingRules[slices.IndexFunc(endingRules, func(row ending) bool { return row.applies(v) })]
}

// agentExit and harnessEnd are the normal ends of an episode. They are errors only so that they can be a context's cause.
type (
	agentExit  int
	harnessEnd struct {
		finalText string
		adopted   int
	}
)

func (e agentExit) Error() string { return fmt.Sprintf("the agent exited with status %d", int(e)) }
func (harnessEnd) Error() string  { return "the harness ended the episode" }

// outcome looks up the cause of the episode's end in [endingRules], and fills in the outcome. It returns an error only for an
// ending that gets no reward.
func (e *episode) outcome(cause error) (o Outcome, err error) {
	o.Reason = e.Secrets.Text(cause.Error())
	if e.fence != nil {
		o.Policy, o.Limits = new(e.fence.Policy()), new(e.fence.Close())
	}
	if e.budget == nil { // there is no budget if the fence or the harness did not start
		o.EndedBy = ByError
		return o, cause
	}
	record := e.gateway.Record()
	o.Context = record.Context
	o.Usage, o.Paid, o.ElapsedMS = e.budget.Usage(), e.budget.Paid(), e.budget.Elapsed().Milliseconds()
	o.FinalText, o.Events = e.finalText(cause)
	o.Attempts, o.Acts = len(e.attempts.usable), e.acts.digest()

	fault := e.faultOf(cause)
	exit, exited := errors.AsType[agentExit](cause)
	v := evidence{
		cause: cause, exceeded: o.Limits.Exceeded, faulted: fault != nil, neverWorked: e.neverWorked(cause, record, o.Usage),
		inherited: e.Task.hasEarlierWork() || e.attempts.number != 0,
	}
	ending := v.ending()
	o.EndedBy = ending.by
	if outage, ok := errors.AsType[*gateway.Outage](cause); ok {
		o.ModelIsDown = outage.Total
	}

	end, _ := errors.AsType[harnessEnd](cause)
	switch {
	case ending.by == ByLimit:
		o.Reason = o.Limits.Exceeded
	case ending.disposition == scoreZero:
		o.Fault, o.Reason = fault, e.Secrets.Text(fault.Error())
	case exited:
		o.AgentExit = new(int(exit))
		o.Reason = e.explainExit(exit, o.Events, record)
		o.AgentFailed = o.Reason != ""
		o.Events.compare(record, o.Usage)
	case end.adopted != 0:
		o.Adopted = end.adopted
		o.Reason = fmt.Sprintf("the harness adopted attempt %d of %d", o.Adopted, o.Attempts)
	}
	switch {
	case ending.disposition != noReward:
		return o, nil
	case v.neverWorked:
		return o, e.setUpAdvice(cmp.Or(o.Reason, "the agent exited without a model call"))
	}
	return o, cause
}

// WasCutShort reports whether an episode that ran under ctx ended in err for a cause outside it: an interrupt, --max-cost, or a provider
// that answers nothing. Its replies then cannot have led to the error.
func WasCutShort(ctx context.Context, err error) bool {
	outage, isOutage := errors.AsType[*gateway.Outage](err)
	return ctx.Err() != nil || errors.Is(err, budget.ErrRunCost) || isOutage && outage.Total
}

// faultOf returns the harness's fault that cause stands for, or nil if the harness is not to blame.
func (e *episode) faultOf(cause error) *host.Fault {
	if bad, ok := errors.AsType[*gateway.BadDecision](cause); ok {
		why := "made an invalid decision: " + text.EscapeLine(bad.Reason)
		return &host.Fault{Harness: e.harnessName(), Hook: bad.Hook, Kind: host.FaultDecision, Cause: why}
	}
	if inner, ok := errors.AsType[innerFault](cause); ok {
		return inner.fault
	}
	fault, _ := errors.AsType[*host.Fault](cause)
	return fault
}

// finalText returns the episode's final text, and the agent's event stream if it prints one.
func (e *episode) finalText(cause error) (text string, events *Events) {
	text = strings.TrimSpace(e.stdout.String())
	if events = e.readEvents(); events != nil {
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
