package host

import (
	"bytes"
	"context"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
)

// importFuel is the fixed cost of a call to the host. The bytes that the call moves are charged on top.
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
	pending []byte // what the guest may read
	answer  []byte // what the guest wrote, or nil if it has not written yet
	stack   [1]uint64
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
	}
	s.ctx = nil
	return fuel, err
}

// span returns the guest's bytes that an import's first two parameters name, and charges for moving them.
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

// take copies a message out of the guest, since decoded strings share its bytes.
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
