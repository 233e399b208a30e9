package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// End implements [gateway.Episode].
func (e *episode) End(cause error) { e.end(cause) }

// Prompt implements [gateway.Episode].
func (e *episode) Prompt(conversation, system, edited string) {
	p := &trace.Prompt{Conversation: conversation, System: system}
	if edited != system {
		p.Edited = &edited
	}
	e.Secrets.Message(p)
	e.write(trace.Record{Type: trace.TypePrompt, Prompt: p})
}

// Aside implements [gateway.Episode].
func (e *episode) Aside(conversation string, reply *wire.Reply) {
	a := &trace.Aside{Conversation: conversation, Reply: reply.Message, InputTokens: reply.Usage.InputTokens, OutputTokens: reply.Usage.OutputTokens}
	a.Reply.ToolCalls = slices.Clone(a.Reply.ToolCalls)
	e.describe(a.Reply)
	e.Secrets.Message(a)
	e.write(trace.Record{Type: trace.TypeAside, Aside: a})
}

// write adds a record between two hooks' calls.
func (e *episode) write(r trace.Record) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.trace.Write(r); err != nil {
		e.end(err)
	}
}

// Fire implements [gateway.Episode].
func (e *episode) Fire(event *abi.Event) (*abi.Decision, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	d, err := e.fire(event)
	if err == nil && d.Adopt != 0 && !e.attempts.left(d.Adopt) {
		err = &gateway.BadDecision{Hook: event.Hook, Reason: fmt.Sprintf("there is no attempt %d to adopt", d.Adopt)}
	} else if err == nil && d.End != nil {
		err = harnessEnd{*d.End, int(d.Adopt)}
	}
	if err != nil {
		e.end(err)
		return nil, context.Cause(e.ctx)
	}
	return d, nil
}

func (e *episode) fire(event *abi.Event) (*abi.Decision, error) {
	if e.ctx.Err() != nil {
		return nil, e.ctx.Err()
	}
	e.firing = event.Hook
	event.ElapsedMS, event.Left, event.Seed = uint64(e.budget.Elapsed().Milliseconds()), new(e.budget.Left()), e.Seed
	if event.BeforeModel != nil {
		e.describe(event.BeforeModel.Messages...)
	} else if event.AfterModel != nil && event.AfterModel.Reply != nil {
		e.describe(*event.AfterModel.Reply)
	}
	e.Secrets.Message(event)
	if err := e.trace.Write(trace.Record{Type: trace.TypeEvent, Event: event}); err != nil || !slices.Contains(e.hooks, event.Hook) {
		return new(abi.Decision), err
	}
	if e.StandIn != nil {
		return e.StandIn.Decide(event), nil
	}
	result, err := e.instance.Call(e.ctx, event)
	record := trace.Record{Type: trace.TypeDecision, Decision: result.Decision, Fuel: result.Fuel, Log: e.Secrets.Redact(result.Log)}
	if err != nil {
		record.Type = trace.TypeFault
		if !errors.As(err, &record.Fault) {
			return nil, blame(err, event.Hook)
		}
		record.Fault.Cause = e.Secrets.Redact(record.Fault.Cause)
	}
	if err := e.trace.Write(record); err != nil {
		return nil, err
	}
	return result.Decision, err
}

func (e *episode) describe(messages ...abi.Message) {
	for _, m := range messages {
		for i := range m.ToolCalls {
			e.Agent.Describe(&m.ToolCalls[i])
		}
	}
}

// start fires the first hook, and returns the instruction as the harness left it.
func (e *episode) start() (string, error) {
	decision, err := e.Fire(&abi.Event{Hook: abi.HookStart, Conversation: abi.MainConversation, Start: &abi.Start{
		Instruction: e.Task.Instruction, Workdir: e.Task.Site.Workdir, Agent: e.Agent.Name, Hooks: e.Agent.Hooks(), Effects: e.Grant,
		Tools: e.Agent.Tools(), CanDefineTools: e.Agent.ToolHooks(), Models: slices.Sorted(maps.Keys(e.Aliases)),
		Memory: e.Memory, Attempt: e.attempts.own, AttemptInput: e.attempts.input,
	}})
	if err != nil {
		return "", err
	}
	d := new(abi.StartDecision)
	if decision.Start != nil {
		d = decision.Start
	}
	if e.Harness != nil {
		d.Tools = append(e.Harness.Manifest().Tools, d.Tools...)
	}
	instruction := e.Task.Instruction
	if d.Task != nil {
		instruction = *d.Task
	}
	if d.AppendTask != "" {
		instruction = withParagraph(instruction, d.AppendTask)
	}
	if instruction != e.Task.Instruction || len(d.Tools) > 0 {
		e.meddled.Store(true)
	}
	return instruction, e.gateway.Steer(d)
}

func withParagraph(text, more string) string { return strings.TrimRight(text, "\n") + "\n\n" + more }

// Learn shows a batch to a fresh instance, which has an episode's budget for side calls, and returns c.Memory as that
// leaves it. The trace goes to out, an existing folder. If the harness is to blame, the error is a [*host.Fault].
func Learn(ctx context.Context, c Config, batch []abi.Example, out string) (memory string, err error) {
	e := newEpisode(c, out)
	if err := e.beginTrace(); err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(e.trace.Close(), err) }()
	if err := e.startHarness(); err != nil {
		return "", err
	}
	defer e.instance.Close()
	var timed context.Context
	e.budget, timed = budget.New(ctx, e.Limits)
	defer e.budget.Stop()
	e.ctx, e.end = context.WithCancelCause(timed)
	e.gateway = gateway.New(e.ctx, gateway.Config{
		Model: e.Model, Aliases: e.Aliases, Budget: e.budget, Episode: e, Retry: e.Retry, Pace: e.Pace, Scrub: e.Secrets.Bytes,
	})
	d, err := e.Fire(&abi.Event{Hook: abi.HookLearn, Learn: &abi.Learn{Examples: batch, Memory: c.Memory, MaxMemoryBytes: budget.MaxMemoryBytes}})
	e.gateway.Close()
	err = e.blameLearning(err)
	_ = e.trace.Write(trace.Record{Type: trace.TypeEnd, End: e.endOfLearning(err)}) // Close reports it
	switch {
	case err != nil:
		return "", err
	case d.Learn != nil && d.Learn.Memory != nil:
		return *d.Learn.Memory, nil
	}
	return c.Memory, nil
}

func (e *episode) endOfLearning(err error) *trace.End {
	if err == nil {
		return &trace.End{By: ByHarness}
	}
	end := &trace.End{By: ByError, Reason: e.Secrets.Redact(err.Error())}
	if errors.As(err, new(*host.Fault)) {
		end.By = ByFault
	}
	return end
}

func (e *episode) blameLearning(cause error) error {
	switch fault := e.faultOf(cause); {
	case fault != nil:
		return fault
	case errors.Is(cause, budget.ErrTime):
		return &host.Fault{Harness: e.harnessName(), Hook: abi.HookLearn, Kind: host.FaultTimeout, Cause: "ran out of time; make fewer side calls"}
	}
	return cause
}
