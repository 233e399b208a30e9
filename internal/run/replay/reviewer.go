package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/harness/harnesscheck"
	messagehistory "github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// A reviewer fires the events of one recorded instance of a harness at a fresh instance, and notes the differences in a [Review].
type reviewer struct {
	*Review
	module        *host.Module
	recordedTools []abi.Tool // those of the recorded harness's manifest
	place         Act        // where the present event is

	instance *host.Instance
	sample   func(*abi.EffectCall) *abi.EffectReply
	subAgent *reviewer // for the sub-agent that the recorded harness is running, if any
	hook     *recordedHook

	ended     bool // whether the harness has ended the episode
	hidden    []string
	blocked   map[string]bool // by id, the calls that it did not let run
	histories map[string][]abi.Message
}

// A recordedHook is an event with what the recorded harness did at it.
type recordedHook struct {
	event   *abi.Event
	effects []recordedEffect // those that the reviewed harness has not repeated yet
	result  *trace.Record    // the decision or the fault, which is empty if there was neither
}

type recordedEffect struct {
	call  *abi.EffectCall
	reply *abi.EffectReply
}

// take handles the trace's next record. It fires an event once all the records that belong to it have come.
func (r *reviewer) take(ctx context.Context, record *trace.Record) error {
	switch {
	case record.SubAgent != nil:
		return r.takeSubAgents(ctx, record.SubAgent)
	case record.Event != nil || record.End != nil:
		if r.hook != nil {
			if err := r.fire(ctx); err != nil {
				return err
			}
		}
		r.hook = nil
		if record.Event != nil {
			r.hook = &recordedHook{event: record.Event, result: new(trace.Record)}
		}
	case r.hook == nil:
	case record.EffectCall != nil:
		r.hook.effects = append(r.hook.effects, recordedEffect{call: record.EffectCall})
	case record.EffectReply != nil && len(r.hook.effects) > 0:
		r.hook.effects[len(r.hook.effects)-1].reply = record.EffectReply
	case record.Decision != nil || record.Fault != nil:
		r.hook.result = record
	}
	return nil
}

func (r *reviewer) takeSubAgents(ctx context.Context, record *trace.Record) error {
	if r.subAgent == nil {
		r.subAgent = &reviewer{Review: r.Review, module: r.module, place: r.place}
	}
	err := r.subAgent.take(ctx, record)
	if record.End != nil {
		r.subAgent.close()
		r.subAgent = nil
	}
	return err
}

func (r *reviewer) close() {
	if r.subAgent != nil {
		r.subAgent.close()
	}
	if r.instance != nil {
		r.instance.Close()
	}
}

// fire fires the present event, unless the harness's own decisions have ruled it out.
func (r *reviewer) fire(ctx context.Context) error {
	e := r.hook.event
	r.place.Hook, r.place.Turn, r.place.Command = e.Hook, e.Turn, excerpt(commandOf(e))
	if e.AfterTool != nil && r.blocked[orEmpty(e.AfterTool.Call).ID] {
		return nil
	}
	got := new(abi.Decision)
	isRuledOut := r.ended || e.BeforeTool != nil && slices.Contains(r.hidden, e.BeforeTool.Name)
	if !isRuledOut {
		var err error
		got, err = r.call(ctx, e)
		if fault, ok := errors.AsType[*host.Fault](err); ok && ctx.Err() == nil {
			r.Fault = new(r.place)
			r.Fault.Kind, r.Fault.Text = "faults", fault.Error()
			return nil
		} else if err != nil {
			return err
		}
		r.compare(got)
	}
	r.ended = r.ended || got.End != nil
	r.hidden = append(r.hidden, orEmpty(got.Start).HideTools...)
	if e.BeforeTool != nil {
		r.countCall(e.BeforeTool.ID, isRuledOut || blocks(got))
	}
	return nil
}

func blocks(d *abi.Decision) bool {
	tool := orEmpty(d.BeforeTool)
	return d.End != nil || tool.Deny != nil || tool.Answer != nil
}

func (r *reviewer) countCall(id string, isBlocked bool) {
	r.blocked[id] = isBlocked
	if blocks(orEmpty(r.hook.result.Decision)) {
		return
	}
	r.Calls++
	if isBlocked {
		r.Blocked++
	}
}

// call returns the harness's decision, which is empty if it lacks the hook. A history edit that a run would refuse is a fault.
func (r *reviewer) call(ctx context.Context, e *abi.Event) (_ *abi.Decision, err error) {
	if r.instance == nil {
		r.sample, r.blocked, r.histories = harnesscheck.SampleAnswers(), map[string]bool{}, map[string][]abi.Message{}
		effects := host.Effects{}
		for _, effect := range r.module.Manifest().Effects {
			effects[effect] = r.effect
		}
		if r.instance, err = r.module.Start(effects); err != nil {
			return nil, err
		}
	}
	if !slices.Contains(r.module.Manifest().Hooks, e.Hook) {
		return new(abi.Decision), nil
	}
	result, err := r.instance.Call(ctx, e)
	if log := logOf(result.Log, result.Decision); r.Log == "" && log != logOf(r.hook.result.Log, r.hook.result.Decision) {
		r.Log = excerpt(log)
	}
	if err != nil || e.BeforeModel == nil {
		return result.Decision, err
	}
	messages := r.histories[e.Conversation]
	messages = append(messages[:max(len(messages)-int(e.BeforeModel.Dropped), 0)], e.BeforeModel.Messages...)
	if r.histories[e.Conversation], err = messagehistory.Edit(messages, result.Decision.BeforeModel); err != nil {
		return nil, &host.Fault{Harness: r.module.Name(), Hook: e.Hook, Kind: host.FaultDecision, Cause: fmt.Sprint("made an invalid decision: ", err)}
	}
	return result.Decision, nil
}

func logOf(printed string, d *abi.Decision) string {
	return printed + strings.Join(orEmpty(d).Notes, "\n")
}

// effect answers with the recorded reply if the recorded hook made the same call, and otherwise with a canned one.
func (r *reviewer) effect(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	encoded := call.Append(nil)
	for i, recorded := range r.hook.effects {
		if bytes.Equal(encoded, recorded.call.Append(nil)) {
			r.hook.effects = slices.Delete(r.hook.effects, i, i+1)
			if recorded.reply == nil { // the episode ended during this effect
				r.AfterSample = true
				return r.sample(call), nil
			}
			return recorded.reply, nil
		}
	}
	r.differs(describe(&trace.Record{EffectCall: call}, nil))
	r.AfterSample = true
	return r.sample(call), nil
}

// compare notes how a decision differs from the recorded one.
func (r *reviewer) compare(got *abi.Decision) {
	var tools, recordedTools []abi.Tool
	if r.place.Hook == abi.HookStart {
		tools, recordedTools = r.module.Manifest().Tools, r.recordedTools
	}
	want := r.hook.result
	kind, text := describe(&trace.Record{Decision: got}, tools)
	recordedKind, recordedText := describe(want, recordedTools)
	switch {
	case want.Fault != nil:
		r.differs("goes on where the recorded harness faulted", "")
	case len(r.hook.effects) > 0:
		_, text := describe(&trace.Record{EffectCall: r.hook.effects[0].call}, nil)
		r.differs("leaves out an effect of the recorded harness", text)
	case bytes.Equal(branch.Act(got, tools), branch.Act(want.Decision, recordedTools)):
	case kind == "":
		r.differs("does nothing where the recorded harness "+recordedKind, recordedText)
	case kind != recordedKind:
		r.differs(kind, text)
	case text != recordedText:
		r.differs(kind, fromDifference(text, recordedText))
	default: // describe gives only the first part of a decision, and a later one differs
		if kind, text := describeNewPart(got, orEmpty(want.Decision)); kind != "" {
			r.differs(kind, text)
		} else {
			r.differs("decides otherwise", fromDifference(asJSON(got, tools), asJSON(want.Decision, recordedTools)))
		}
	}
}

func (r *reviewer) differs(kind, text string) {
	r.Kinds[kind]++
	act := r.place
	act.Kind, act.Text = kind, excerpt(text)
	r.First = cmp.Or(r.First, &act)
	if kind != r.First.Kind {
		r.Next = cmp.Or(r.Next, &act)
	}
}

func asJSON(d *abi.Decision, tools []abi.Tool) string {
	encoded, _ := json.Marshal([]any{d, tools}) // these types always encode
	return string(encoded)
}

// fromDifference returns text from a little before the first byte in which it differs from other.
func fromDifference(text, other string) string {
	const leadBytes = 20
	same := 0
	for same < min(len(text), len(other)) && text[same] == other[same] {
		same++
	}
	if same <= leadBytes {
		return text
	}
	return "..." + strings.ToValidUTF8(text[same-leadBytes:], "")
}
