package episode

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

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
