package host

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
)

// importFuel is the fixed fuel cost of a guest's call to the host. The bytes that the call copies cost extra.
const importFuel = 500

// A session is the host's side of the ABI for one instance.
type session struct {
	module           *Module
	machine          *machine.Machine
	wasi             wasi.State
	granted          Effects
	effects, written int

	// These fields describe the running call.
	ctx     context.Context
	hook    abi.Hook
	pending []byte // the encoded event or effect reply that the guest may read next
	answer  []byte // the encoded decision or manifest from the guest, or nil if it has not written yet
	stack   [1]uint64
	located bool // its fault needs no place in the source added
}

func (m *Module) newSession(from *machine.Snapshot, granted Effects) (s *session, err error) {
	s = &session{module: m, granted: granted, wasi: m.wasi.Fork(m.limits.LogBytes)}
	s.machine, err = m.program.Start(func(i int, stack []uint64) error { return m.imports[i](s, stack) }, from)
	return s, err
}

func (s *session) fire(ctx context.Context, hook engine.Func, e *abi.Event) (r Result, err error) {
	s.pending, s.answer = e.Append(s.pending[:0]), nil
	s.stack[0] = uint64(len(s.pending))
	s.wasi.Begin(e.ElapsedMS, e.Seed)
	r.Fuel, err = s.run(ctx, hook, e.Hook)
	r.Log = string(s.wasi.Log)
	if err != nil {
		return r, err
	}
	d := new(abi.Decision)
	if err = d.Decode(s.answer); err == nil {
		err = checkDecision(e, d)
	}
	if err != nil {
		return r, s.fault(FaultDecision, "made an invalid decision: %v", err)
	}
	r.Decision = d
	return r, nil
}

// run calls an export, and turns whatever the guest did wrong into a fault.
func (s *session) run(ctx context.Context, f engine.Func, hook abi.Hook) (int64, error) {
	s.ctx, s.hook = ctx, hook
	fuel, err := s.machine.Call(ctx, f, s.stack[:])
	if err != nil {
		err = s.explain(err)
		s.locate(err)
	}
	s.ctx = nil
	return fuel, err
}

// span returns the guest memory at the address and length in an import's first two parameters, and charges fuel for copying it.
func (s *session) span(stack []uint64) ([]byte, error) {
	at, n, memory := uint64(uint32(stack[0])), uint64(uint32(stack[1])), s.machine.Memory()
	if at+n > uint64(len(memory)) {
		return nil, s.fault(FaultTrap, "passed the host %d bytes at address %d, outside its memory", n, at)
	}
	return memory[at : at+n], s.machine.Charge(importFuel + int64(n/4))
}

func (s *session) read(stack []uint64) error {
	to, err := s.span(stack)
	if err != nil {
		return err
	}
	if len(to) != len(s.pending) {
		return s.fault(FaultTrap, "read %d bytes of a message of %d; read it whole", len(to), len(s.pending))
	}
	copy(to, s.pending)
	return nil
}

// take returns a copy of a message in the guest's memory, within the size limits. Decoded strings share the message's bytes.
func (s *session) take(stack []uint64) ([]byte, error) {
	from, err := s.span(stack)
	if err != nil {
		return nil, err
	}
	limits := &s.module.limits
	if len(from) > limits.MessageBytes {
		return nil, s.fault(FaultLimit, "sent a message of %d bytes, and the limit is %s; send less", len(from), size(limits.MessageBytes))
	}
	s.written += len(from)
	if s.written > limits.TotalMessageBytes {
		return nil, s.fault(FaultLimit, "sent more than %s of decisions and effect calls in one episode; send less", size(limits.TotalMessageBytes))
	}
	return bytes.Clone(from), nil
}

func (s *session) write(stack []uint64) (err error) {
	if s.answer != nil {
		return s.fault(FaultTrap, "wrote two answers to one call; write once")
	}
	s.answer, err = s.take(stack)
	return err
}

// Effects are the effects that an instance is granted, each with the function that carries it out. The function's
// error ends the hook's call and is returned from it; a failure that the harness should see goes in the reply.
type Effects map[abi.Effect]func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)

// inEffect is a context key that is set while an instance's effect runs, so that a call back into that instance can be refused.
type inEffect struct{ *session }

// hostError wraps an error from the function that carries out an effect, so that it is not reported as the harness's fault.
type hostError struct{ error }

func (s *session) effect(stack []uint64) error {
	call, err := s.effectCall(stack)
	if err != nil {
		return err
	}
	reply, err := s.carryOut(call)
	if err != nil {
		return hostError{err}
	}
	if reply == nil {
		reply = new(abi.EffectReply)
	}
	s.pending = reply.Append(s.pending[:0])
	stack[0] = uint64(len(s.pending))
	return context.Cause(s.ctx)
}

func (s *session) carryOut(call *abi.EffectCall) (*abi.EffectReply, error) {
	if err := checkEffectInput(call); err != nil {
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: err.Error()}}, nil
	}
	s.machine.StopClock()
	return s.granted[call.Effect()](context.WithValue(s.ctx, inEffect{s}, true), call)
}

func (s *session) effectCall(stack []uint64) (*abi.EffectCall, error) {
	wire, err := s.take(stack)
	if err != nil {
		return nil, err
	}
	call := new(abi.EffectCall)
	if err = call.Decode(wire); err == nil {
		err = checkEffectCall(call)
	}
	s.effects++
	switch effect := call.Effect(); {
	case err != nil:
		return nil, s.fault(FaultEffect, "made an invalid effect call: %v", err)
	case s.hook == abi.HookUnspecified:
		return nil, s.fault(FaultEffect, "used the %v effect outside a hook; move it into the start hook", effect)
	case !slices.Contains(s.module.manifest.Effects, effect):
		return nil, s.fault(FaultEffect, "used the %v effect without declaring it; add harness.Needs(harness.Effect%s) to init", effect, title(effect.String()))
	case call.Attempt != nil && call.Attempt.Check != nil && !slices.Contains(s.module.manifest.Effects, abi.EffectExec):
		return nil, s.fault(FaultEffect, "gave an attempt a check, which is a command; add harness.Needs(harness.EffectExec) to init")
	case s.effects > s.module.limits.Effects:
		return nil, s.fault(FaultLimit, "used more than %d effects in one episode; use fewer", s.module.limits.Effects)
	}
	return call, nil
}

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
