// Package machine runs a metered module under limits, on any engine, and saves and restores its state. It knows nothing of the ABI.
package machine

import (
	"context"
	"errors"
	"time"

	"github.com/cavesson-dev/cavesson/host/internal/cputime"
	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/host/internal/snapshot"
)

// The limits that end a call.
var (
	ErrFuel    = errors.New("out of fuel")
	ErrStack   = errors.New("stack overflow")
	ErrTimeout = errors.New("out of time")
)

// ErrUnsaved means that the module has changed something that a snapshot does not hold.
var ErrUnsaved = errors.New("its initialisation changes a table, a segment, or a global of vector or reference type, " +
	"which a snapshot cannot hold; do that in the start hook instead")

// slice is how much fuel a guest gets before it must call back into the host. It lasts well under a millisecond.
const slice = 1 << 20

// A Program is a compiled module and the limits on each call into it.
type Program struct {
	Compiled engine.Module
	Data     func(memory []byte) // writes the data segments; needed only without a snapshot
	Globals  []string
	Refuel   int // the index of the import that a metered guest calls for more fuel
	Memory   int
	Fuel     int64
	Stack    int64
	Timeout  time.Duration // the processor time allowed for one call
}

// NewProgram returns the Program for the metered module m and its compiled code. The caller sets the limits.
func NewProgram(m *meter.Module, compiled engine.Module) *Program {
	data := m.Data
	return &Program{Compiled: compiled, Globals: m.Globals, Refuel: len(m.Imports) - 1, Data: func(memory []byte) {
		for _, d := range data {
			copy(memory[d.Offset:], d.Bytes)
		}
	}}
}

// A Snapshot is a machine's state between calls.
type Snapshot struct {
	Image   *snapshot.Image
	globals []uint64
}

// Host handles calls to the imports that a module had before metering. See [engine.Imports]. Its error ends the guest's call.
type Host func(index int, stack []uint64) error

// A Machine is one instance of a program. It is not safe for concurrent use.
type Machine struct {
	engine.Instance
	program     *Program
	host        Host
	fuel, stack engine.Global

	// These fields describe the running call.
	ctx     context.Context
	reserve int64 // fuel not yet handed to the guest
	clock   cputime.Stopwatch
	stopped error
}

// Start makes a machine with the state of the snapshot from. If from is nil, the machine starts as the uninitialised module.
func (p *Program) Start(host Host, from *Snapshot) (*Machine, error) {
	m, image := &Machine{program: p, host: host}, new(snapshot.Image)
	if from != nil {
		image = from.Image
	}
	var err error
	if m.Instance, err = p.Compiled.Instantiate(m.answer, image, p.Memory); err != nil {
		return nil, err
	}
	m.fuel, m.stack = m.Global(meter.Fuel), m.Global(meter.Stack)
	m.stack.Set(uint64(p.Stack))
	if from == nil {
		p.Data(m.Memory())
		return m, nil
	}
	for i, name := range p.Globals {
		m.Global(name).Set(from.globals[i])
	}
	return m, nil
}

// Save returns the machine's state. The caller closes its image. If the machine started from a snapshot, that may be given as base,
// and must then outlive the new one.
func (m *Machine) Save(base *Snapshot) (s *Snapshot, err error) {
	if m.Global(meter.Unsaved).Get() != 0 {
		return nil, ErrUnsaved
	}
	s = new(Snapshot)
	if base == nil {
		s.Image, err = snapshot.Save(m.Memory())
	} else {
		s.Image, err = snapshot.SaveChanges(base.Image, m.Memory())
	}
	for _, name := range m.program.Globals {
		s.globals = append(s.globals, m.Global(name).Get())
	}
	return s, err
}

// Call runs f, and returns the fuel that it used. Its error is ctx's cause, the host's error, a limit, or a trap.
func (m *Machine) Call(ctx context.Context, f engine.Func, stack []uint64) (fuel int64, err error) {
	m.ctx, m.reserve, m.clock, m.stopped = ctx, m.program.Fuel, cputime.Stopwatch{}, nil
	defer m.clock.Stop()
	m.refill(0)
	err = f(stack)
	m.ctx = nil
	// Metered code sometimes subtracts fuel without checking what is left, so a call can return having used more than its limit.
	if fuel = m.program.Fuel - m.reserve - int64(m.fuel.Get()); fuel > m.program.Fuel {
		fuel = m.program.Fuel
		if err == nil {
			err = ErrFuel
		}
	}
	if err == nil {
		return fuel, nil
	}
	if m.stopped != nil {
		err = m.stopped
	} else if int64(m.stack.Get()) < 0 || errors.Is(err, engine.ErrStackOverflow) {
		err = ErrStack
	}
	m.stack.Set(uint64(m.program.Stack))
	return fuel, err
}

// MemoryDenied reports whether the memory has ever failed to grow.
func (m *Machine) MemoryDenied() bool { return m.Global(meter.Denied).Get() != 0 }

// Charge subtracts fuel for work that the host does for the running call. It fails if the call is out of fuel or time, or cancelled.
func (m *Machine) Charge(fuel int64) error {
	left := int64(m.fuel.Get()) - fuel
	m.fuel.Set(uint64(left))
	if left >= 0 {
		return nil
	}
	if m.reserve+left < 0 {
		return ErrFuel
	}
	m.refill(left)
	// The timeout's stopwatch starts only when the first slice of fuel runs out, so that short calls never read the clock.
	if m.clock.Lap() > m.program.Timeout {
		return ErrTimeout
	}
	return context.Cause(m.ctx)
}

// StopClock pauses the running call's timeout, to exclude the host's own work. It resumes when the guest next needs more fuel.
func (m *Machine) StopClock() { m.clock.Stop() }

// refill moves the next slice of fuel from the reserve to the guest, which has left units remaining.
func (m *Machine) refill(left int64) {
	next := min(slice, m.reserve+left)
	m.reserve += left - next
	m.fuel.Set(uint64(next))
}

func (m *Machine) answer(index int, stack []uint64) bool {
	if index == m.program.Refuel {
		m.stopped = m.Charge(0)
	} else {
		m.stopped = m.host(index, stack)
	}
	return m.stopped == nil
}
