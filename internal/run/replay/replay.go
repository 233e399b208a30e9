// Package replay fires a trace's events at a harness again, with no agent and no model, and compares what it does with
// what was recorded.
package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A Report is the outcome of a replay.
type Report struct {
	Harness string `json:"harness"`
	// Step, from 1, is the last that was replayed. It is 0 for a trial of one episode.
	Step int `json:"step,omitempty"`
	// Attempt, from 1, is set if the difference lies in one.
	Attempt int `json:"attempt,omitempty"`
	// Events counts those that were replayed, the one that differs included.
	Events int   `json:"events"`
	Fuel   int64 `json:"fuel"`
	// FuelCompared is true if the module and the metering are the recorded ones.
	FuelCompared bool        `json:"fuel_compared"`
	Difference   *Difference `json:"difference"`
}

// A Difference is the first event at which the harness does not do what was recorded.
type Difference struct {
	Line int      `json:"line"` // of the event in the trace
	Hook abi.Hook `json:"hook"`
	Turn uint32   `json:"turn"`
	// What is "tools", "effect", "decision" or "fuel".
	What     string `json:"what"`
	Recorded any    `json:"recorded"`
	Replayed any    `json:"replayed"`
}

func (*Difference) Error() string { return "the replay differs" }

// errCutOff marks a call that the episode's end interrupted, so that there is nothing to compare it with.
var errCutOff = errors.New("the recorded call never finished")

type player struct {
	tape     tape
	instance *host.Instance
	recorded *abi.Manifest
	manifest *abi.Manifest
	same     bool // the module is the recorded one
	report   Report
}

// Run replays a trace on m, which is nil for the bare agent. With the recorded module, everything must match. With
// another, only what would reach the agent or the workspace counts: not notes, and not fuel.
func Run(ctx context.Context, from *trace.Reader, m *host.Module) (Report, error) {
	h := from.Header
	p := &player{tape: tape{Reader: from}, recorded: orEmpty(h.Manifest), manifest: new(abi.Manifest), report: Report{Harness: "none"}}
	if m != nil {
		var err error
		if p.instance, err = m.Start(host.Effects{abi.EffectExec: p.effect, abi.EffectModel: p.effect, abi.EffectAttempt: p.effect}); err != nil {
			return p.report, err
		}
		defer p.instance.Close()
		p.same, p.manifest, p.report.Harness = m.Digest() == h.HarnessDigest, m.Manifest(), m.Name()
		p.report.FuelCompared = p.same && h.Metering == host.MeteringVersion && h.Format == trace.Format
	}
	for {
		e, err := p.tape.event()
		if e == nil {
			return p.report, err
		}
		line := p.tape.Line()
		p.report.Events++
		err = p.play(ctx, e)
		if d, ok := errors.AsType[*Difference](err); ok && p.tape.err == nil {
			d.Line, d.Hook, d.Turn, p.report.Difference = line, e.Hook, e.Turn, d
			return p.report, nil
		} else if errors.Is(err, errCutOff) {
			p.report.Events--
			return p.report, nil
		} else if err != nil || p.tape.err != nil {
			return p.report, cmp.Or(p.tape.err, err)
		}
	}
}

func (p *player) play(ctx context.Context, e *abi.Event) (err error) {
	if e.Hook == abi.HookStart && !slices.Equal(p.recorded.Tools, p.manifest.Tools) {
		return &Difference{What: "tools", Recorded: p.recorded.Tools, Replayed: p.manifest.Tools}
	}
	called := slices.Contains(p.recorded.Hooks, e.Hook)
	// A call that was interrupted, or that met the wall-clock backstop, may never end here.
	if next := p.tape.peek(); called && (next.End != nil || next.Fault != nil && next.Fault.Kind == host.FaultTimeout) {
		return errCutOff
	}
	got := trace.Record{Decision: new(abi.Decision)}
	if p.instance != nil {
		result, err := p.instance.Call(ctx, e)
		got = trace.Record{Decision: result.Decision, Fuel: result.Fuel}
		p.report.Fuel += result.Fuel
		if err != nil && !errors.As(err, &got.Fault) {
			return err
		}
	}
	want := &trace.Record{Decision: new(abi.Decision)}
	if called {
		want = p.tape.take()
	}
	return p.compare(want, &got)
}

func (p *player) compare(want, got *trace.Record) error {
	switch {
	case want.End != nil:
		return errCutOff
	case want.EffectCall != nil:
		return &Difference{What: "effect", Recorded: want.EffectCall, Replayed: outcome(got)}
	case want.Fault != nil && got.Fault != nil && want.Fault.Kind == got.Fault.Kind:
	case want.Decision == nil || got.Decision == nil || !bytes.Equal(p.essence(want.Decision), p.essence(got.Decision)):
		return &Difference{What: "decision", Recorded: outcome(want), Replayed: outcome(got)}
	}
	if p.report.FuelCompared && want.Fuel != got.Fuel {
		return &Difference{What: "fuel", Recorded: want.Fuel, Replayed: got.Fuel}
	}
	return nil
}

func (p *player) effect(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	switch want := p.tape.peek(); {
	case want.EffectCall == nil:
		return nil, &Difference{What: "effect", Replayed: call}
	case !bytes.Equal(want.EffectCall.Append(nil), call.Append(nil)):
		return nil, &Difference{What: "effect", Recorded: want.EffectCall, Replayed: call}
	}
	p.tape.take()
	switch next := p.tape.take(); {
	case next.EffectReply != nil:
		return next.EffectReply, nil
	case next.End != nil:
		return nil, errCutOff
	}
	return nil, &Difference{What: "effect", Replayed: call}
}

func outcome(r *trace.Record) any {
	if r.Fault != nil {
		return r.Fault
	}
	return r.Decision
}

// essence encodes what counts of a decision. Between two modules, a part that is there but empty counts as absent.
func (p *player) essence(d *abi.Decision) []byte {
	if p.same {
		return d.Append(nil)
	}
	return (&abi.Decision{
		End: d.End, Adopt: d.Adopt, Learn: orEmpty(d.Learn), Start: orEmpty(d.Start), BeforeModel: orEmpty(d.BeforeModel), AfterModel: orEmpty(d.AfterModel),
		BeforeTool: orEmpty(d.BeforeTool), AfterTool: orEmpty(d.AfterTool), Stop: orEmpty(d.Stop),
	}).Append(nil)
}

func orEmpty[T any](p *T) *T { return cmp.Or(p, new(T)) }

// A tape is a trace with one record of lookahead. After an error it stays at that error.
type tape struct {
	*trace.Reader
	ahead *trace.Record
	err   error
}

func (t *tape) peek() *trace.Record {
	if t.ahead == nil && t.err == nil {
		if t.ahead, t.err = t.Next(); errors.Is(t.err, io.EOF) {
			t.err = errors.New("the trace is cut short: it has no end record")
		}
	}
	if t.err != nil {
		return &trace.Record{}
	}
	return t.ahead
}

func (t *tape) take() *trace.Record {
	r := t.peek()
	t.ahead = nil
	return r
}

// event returns the next event, or nil at the trace's end.
func (t *tape) event() (*abi.Event, error) {
	for {
		switch r := t.take(); {
		case t.err != nil:
			return nil, t.err
		case r.Event != nil:
			return r.Event, nil
		case r.End != nil:
			return nil, nil
		case r.Prompt == nil && r.Aside == nil:
			return nil, fmt.Errorf("line %d of the trace is out of place: a record of type %q follows no event", t.Line(), r.Type)
		}
	}
}
