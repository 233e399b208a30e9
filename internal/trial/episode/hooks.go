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
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

func (e *episode) startHarness(s *scope) (err error) {
	if s.instance, err = e.Harness.Start(e.effects(s)); err != nil {
		return fmt.Errorf("starting the harness: %v", err) // %v, since a wrapped *host.Fault would be scored as this episode's
	}
	e.hooks = e.Harness.Manifest().Hooks
	return nil
}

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
	a := &trace.Aside{Conversation: conversation, Reply: reply.Message}
	a.InputTokens, a.OutputTokens = reply.Usage.InputTokens, reply.Usage.OutputTokens
	a.Reply.ToolCalls = slices.Clone(a.Reply.ToolCalls)
	e.describeCalls(a.Reply)
	e.Secrets.Message(a)
	e.write(trace.Record{Type: trace.TypeAside, Aside: a})
}

// write adds a record to the trace, never in the middle of a hook's records. A failed write ends the episode.
func (e *episode) write(r trace.Record) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.trace.Write(r); err != nil {
		e.end(err)
	}
}

// record adds a record of the scope s to the trace. A hook is running, so e.mu is held.
func (e *episode) record(s *scope, r trace.Record) error {
	if s.isSubAgent {
		r = *trace.InSubAgent(r)
	}
	return e.trace.Write(r)
}

// Fire implements [gateway.Episode]. It ends the episode if the harness faults, asks to end it, or adopts an unusable attempt.
func (e *episode) Fire(event *abi.Event) (*abi.Decision, error) {
	e.awaitTurn(event)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.completeEvent(event)
	output := e.align(event)
	d, err := e.callHook(&e.scope, event)
	switch {
	case err != nil:
		e.end(err)
	case d.Adopt != 0 && !e.attempts.isUsable(d.Adopt):
		e.end(&gateway.BadDecision{Hook: event.Hook, Reason: fmt.Sprintf("there is no attempt %d to adopt", d.Adopt)})
	case d.End != nil:
		e.end(harnessEnd{finalText: *d.End, adopted: int(d.Adopt)})
	case output != nil: // the harness has been shown this output, so the model must be too
		return withOutput(d, output), nil
	default:
		return d, nil
	}
	return nil, context.Cause(e.ctx)
}

// callHook writes an event to the trace. If the harness has the event's hook, it calls it on the instance in s, and traces the result.
func (e *episode) callHook(s *scope, event *abi.Event) (*abi.Decision, error) {
	if s.ctx.Err() != nil {
		return nil, s.ctx.Err()
	}
	s.firing, s.turn = event.Hook, event.Turn
	recorded, err := e.sharing.follower.Meet(event)
	if err != nil {
		return nil, err
	}
	if recorded {
		e.passTime(s, duration(event.ElapsedMS)-e.budget.Elapsed())
	}
	if s.ctx.Err() != nil {
		return nil, s.ctx.Err()
	}
	if err := e.record(s, trace.Record{Type: trace.TypeEvent, Event: event}); err != nil {
		return nil, err
	}
	e.acts.events++
	if event.Hook == abi.HookStart && e.Harness != nil {
		e.acts.add(branch.Act(nil, e.Harness.Manifest().Tools))
	}
	if !slices.Contains(e.hooks, event.Hook) {
		return new(abi.Decision), nil
	}
	if e.StandIn != nil {
		return e.StandIn.Decide(event), nil
	}
	began := awake.Now()
	s.inEffects = 0
	result, err := s.instance.Call(s.ctx, event)
	record := trace.Record{Type: trace.TypeDecision, Decision: result.Decision, Fuel: result.Fuel, Log: e.Secrets.Redact(result.Log)}
	record.HookUS = (awake.Since(began) - s.inEffects).Microseconds()
	e.acts.add(branch.Act(result.Decision, nil))
	if errors.As(err, &record.Fault) {
		e.acts.add([]byte(trace.TypeFault))
		record.Type = trace.TypeFault
		record.Fault.Cause = e.Secrets.Redact(record.Fault.Cause)
	} else if err != nil {
		if bad, ok := errors.AsType[*gateway.BadDecision](err); ok {
			bad.Hook = event.Hook // the gateway does not know which hook made the harness's model call
		}
		return nil, err
	}
	if err := e.record(s, record); err != nil {
		return nil, err
	}
	return result.Decision, err
}

// completeEvent adds what every event has, and removes secrets.
func (e *episode) completeEvent(event *abi.Event) {
	event.ElapsedMS, event.Left, event.Seed = uint64(e.budget.Elapsed().Milliseconds()), new(e.budget.Left()), e.Seed
	if event.BeforeModel != nil {
		e.describeCalls(event.BeforeModel.Messages...)
	} else if event.AfterModel != nil && event.AfterModel.Reply != nil {
		e.describeCalls(*event.AfterModel.Reply)
	}
	e.Secrets.Message(event)
}

// describeCalls fills in the kind and the command of each tool call, as the tool hooks show them.
func (e *episode) describeCalls(messages ...abi.Message) {
	for _, m := range messages {
		for i := range m.ToolCalls {
			e.Agent.Describe(&m.ToolCalls[i])
		}
	}
}

func (e *episode) startEvent() *abi.Event {
	return &abi.Event{Hook: abi.HookStart, Conversation: abi.MainConversation, Start: &abi.Start{
		Instruction: e.Task.Instruction, Workdir: e.Task.RootFS.Workdir, Agent: e.Agent.Name, Hooks: e.Agent.Hooks(), Effects: e.Grant,
		Tools: e.Agent.Tools(), CanDefineTools: e.Agent.ToolHooks(), Models: slices.Sorted(maps.Keys(e.Aliases)),
		Memory: e.Memory, Attempt: e.attempts.number, AttemptInput: e.attempts.input, ContextWindow: e.Model.ContextWindow(),
	}}
}

// fireStart fires the start hook, passes its decision to the gateway, and returns the instruction with the harness's edits.
func (e *episode) fireStart() (string, error) {
	decision, err := e.Fire(e.startEvent())
	if err != nil {
		return "", err
	}
	d := cmp.Or(decision.Start, new(abi.StartDecision))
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
		e.harnessActed.Store(true)
	}
	e.gateway.NoteTask(e.ownInstruction, instruction)
	return instruction, e.gateway.Steer(d)
}

func withParagraph(text, more string) string { return strings.TrimRight(text, "\n") + "\n\n" + more }

// Learn calls the learn hook of a fresh harness instance on a batch of examples, and returns the new memory, or c.Memory if the hook
// sets none. The hook has an episode's budget for model calls. The trace goes to out, an existing folder. If the harness is to blame,
// the error is a [*host.Fault].
func Learn(ctx context.Context, c Config, batch []abi.Example, out string) (memory string, err error) {
	e := newEpisode(c, out)
	if err := e.beginTrace(); err != nil {
		return "", err
	}
	defer func() {
		if closeErr := e.trace.Close(); closeErr != nil {
			err = closeErr // replaces err, or a failed disk could be scored as the harness's fault
		}
	}()
	if err := e.startHarness(&e.scope); err != nil {
		return "", err
	}
	defer e.instance.Close()
	e.startClock(ctx, e.Limits)
	defer e.budget.Stop()
	e.gateway = gateway.New(e.ctx, gateway.Config{
		Model: e.Model, Aliases: e.Aliases, Budget: e.budget, Episode: e, Retry: e.Retry, Rates: e.Rates, Scrub: e.Secrets.Bytes,
		Replies: e.Replies,
	})
	payload := &abi.Learn{Examples: batch, Memory: c.Memory, MaxMemoryBytes: budget.MaxMemoryBytes}
	d, err := e.Fire(&abi.Event{Hook: abi.HookLearn, Learn: payload})
	e.gateway.Close()

	fault := e.faultOf(err)
	if fault == nil && errors.Is(err, budget.ErrTime) {
		fault = &host.Fault{Harness: e.harnessName(), Hook: abi.HookLearn, Kind: host.FaultTimeout}
		fault.Cause = "ran out of time; make fewer side calls"
	}
	end := &trace.End{By: ByHarness}
	if fault != nil {
		err = fault
		end = &trace.End{By: ByFault, Reason: e.Secrets.Redact(err.Error())}
	} else if err != nil {
		end = &trace.End{By: ByError, Reason: e.Secrets.Redact(err.Error())}
	}
	_ = e.trace.Write(trace.Record{Type: trace.TypeEnd, End: end}) // Close reports a failed write
	switch {
	case err != nil:
		return "", err
	case d.Learn != nil && d.Learn.Memory != nil:
		return *d.Learn.Memory, nil
	}
	return c.Memory, nil
}
