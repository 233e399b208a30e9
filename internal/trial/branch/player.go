package branch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A Player fires the events of one trace at a fresh instance of a harness. It answers effects from the trace, so it spends nothing
// and runs no command. What to make of the harness's answers is up to its caller: [Match], or the replay of one trial.
type Player struct {
	// Manifest is the harness's. It is empty for the bare agent.
	Manifest *abi.Manifest
	// OnEffect, if set, is called when the harness repeats a recorded call of an effect, before it gets the recorded reply. next holds
	// that reply, or the end if the episode ended first. An error stops the hook, and [Player.Fire] returns it.
	OnEffect func(ctx context.Context, call *abi.EffectCall, next *trace.Record) error
	// OnSubAgent, if set, is called before OnEffect for an effect that ran a sub-agent. sub plays that sub-agent's records, up to its own
	// end, to a fresh instance. It needs no Start or Close. An error stops the hook, as OnEffect's does.
	OnSubAgent func(ctx context.Context, sub *Player) error

	file     *os.File
	trace    cursor
	module   *host.Module
	instance *host.Instance

	inEffects time.Duration   // how long the present hook has spent in effects
	newCall   *abi.EffectCall // its call of an effect that the trace does not have
}

var (
	// ErrCutOff means that the recorded episode ended during an effect, so that the hook has nothing to be compared with.
	ErrCutOff = errors.New("the recorded episode ended during this effect")
	// errParted stops a hook from inside an effect.
	errParted = errors.New("the candidate has parted from the record")
)

// OpenPlayer opens the trace of the episode in dir. Call [Player.Start] before firing an event, and [Player.Close] at the end.
func OpenPlayer(dir string) (*Player, error) {
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		return nil, err
	}
	reader, err := trace.NewReader(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Player{Manifest: new(abi.Manifest), file: file, trace: cursor{Reader: reader, next: reader.Next}}, nil
}

// Start starts an instance of m, which is nil for the bare agent.
func (p *Player) Start(m *host.Module) (err error) {
	if m == nil {
		return nil
	}
	p.module, p.Manifest = m, m.Manifest()
	p.instance, err = m.Start(everyEffect(p.effect))
	return err
}

func everyEffect(f func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)) host.Effects {
	return host.Effects{abi.EffectExec: f, abi.EffectModel: f, abi.EffectAttempt: f, abi.EffectFiles: f, abi.EffectAgent: f}
}

// Close frees the instance and the trace.
func (p *Player) Close() {
	if p.instance != nil {
		p.instance.Close()
	}
	p.file.Close()
}

// Header returns the trace's header.
func (p *Player) Header() *trace.Header { return p.trace.Header }

// Line returns the line of the trace that was read last. Directly after [Player.Next], it is that record's.
func (p *Player) Line() int { return p.trace.Line() }

// Next returns the trace's next record that is an event, an aside or the end.
func (p *Player) Next() (*trace.Record, error) {
	for {
		r := p.trace.take()
		switch {
		case p.trace.err != nil:
			return nil, p.trace.err
		case r.Event != nil || r.Aside != nil || r.End != nil:
			return r, nil
		case r.Prompt == nil:
			return nil, fmt.Errorf("line %d of the trace is out of place: a record of type %q follows no event", p.Line(), r.Type)
		}
	}
}

// Recorded returns what the recorded harness did next in its present hook: its call of an effect, its decision or its fault, or else
// the episode's end. If it did not have the hook, that is an empty decision.
func (p *Player) Recorded(hook abi.Hook) *trace.Record {
	if !p.wasCalled(hook) {
		return &trace.Record{Decision: new(abi.Decision)}
	}
	return p.trace.peek()
}

func (p *Player) wasCalled(hook abi.Hook) bool {
	return slices.Contains(orEmpty(p.Header().Manifest).Hooks, hook)
}

// Fire fires the event that [Player.Next] has returned. got is the harness's decision, its fault, or its first call of an effect that
// the trace does not have, after which no more events may be fired. got has no Type if the harness lacks the hook. want is what
// [Player.Recorded] has in its place.
func (p *Player) Fire(ctx context.Context, e *abi.Event) (got, want *trace.Record, err error) {
	if got, err = p.call(ctx, e); err != nil {
		return nil, nil, err
	}
	want = p.Recorded(e.Hook)
	if p.wasCalled(e.Hook) {
		p.trace.take()
	}
	return got, want, p.trace.err
}

func (p *Player) call(ctx context.Context, e *abi.Event) (*trace.Record, error) {
	if !slices.Contains(p.Manifest.Hooks, e.Hook) {
		return &trace.Record{Decision: new(abi.Decision)}, nil
	}
	p.inEffects = 0
	began := awake.Now()
	result, err := p.instance.Call(ctx, e)
	got := &trace.Record{Type: trace.TypeDecision, Decision: result.Decision, Fuel: result.Fuel, Log: result.Log}
	got.HookUS = (awake.Since(began) - p.inEffects).Microseconds()
	switch {
	case p.newCall != nil:
		return &trace.Record{Type: trace.TypeEffectCall, EffectCall: p.newCall, Fuel: result.Fuel}, nil
	case errors.As(err, &got.Fault):
		got.Type = trace.TypeFault
	case err != nil:
		return nil, err
	}
	return got, nil
}

// effect answers the harness's call of an effect with the recorded reply, if the trace has the same call.
func (p *Player) effect(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	began := awake.Now()
	defer func() { p.inEffects += awake.Since(began) }()
	if !p.isRecorded(call) {
		p.newCall = call
		return nil, errParted
	}
	p.trace.take()
	if p.trace.peek().SubAgent != nil {
		if err := p.playSubAgent(ctx); err != nil {
			return nil, err
		}
	}
	next := p.trace.peek()
	switch {
	case p.trace.err != nil:
		return nil, p.trace.err
	case next.EffectReply == nil && next.End == nil:
		p.newCall = call
		return nil, errParted
	}
	if p.OnEffect != nil {
		if err := p.OnEffect(ctx, call, next); err != nil {
			return nil, err
		}
	}
	if next.EffectReply == nil {
		return nil, ErrCutOff
	}
	return p.trace.take().EffectReply, nil
}

// isRecorded reports whether the trace's next record is this call of an effect, with the same meaning.
func (p *Player) isRecorded(call *abi.EffectCall) bool {
	want := p.trace.peek()
	if want.EffectCall == nil || !bytes.Equal(call.Append(nil), want.EffectCall.Append(nil)) {
		return false
	}
	// A sub-agent's call only names its tools, which must be in the manifest. The start hook's [Act] does not show that: it is the same
	// for a tool that the hook defines.
	return call.Agent == nil || slices.Equal(p.Manifest.Tools, orEmpty(p.Header().Manifest).Tools)
}

// SameAct reports whether the two records that [Player.Fire] returned for a hook are decisions that do the same to an episode.
func (p *Player) SameAct(hook abi.Hook, got, want *trace.Record) bool {
	return got.Decision != nil && want.Decision != nil &&
		bytes.Equal(Act(got.Decision, toolsAt(hook, p.Manifest)), Act(want.Decision, toolsAt(hook, p.Header().Manifest)))
}

// A cursor reads a trace with one record of lookahead. After an error it returns only empty records, and keeps the error in err.
type cursor struct {
	*trace.Reader
	next  func() (*trace.Record, error) // the reader's Next, or the next of a sub-agent's records
	ahead *trace.Record
	err   error
}

func (c *cursor) peek() *trace.Record {
	if c.ahead == nil && c.err == nil {
		if c.ahead, c.err = c.next(); errors.Is(c.err, io.EOF) {
			c.err = errors.New("the trace is cut short: it has no end record")
		}
	}
	if c.err != nil {
		return &trace.Record{}
	}
	return c.ahead
}

func (c *cursor) take() *trace.Record {
	r := c.peek()
	c.ahead = nil
	return r
}
