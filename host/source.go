package host

import (
	"context"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
)

// keptSnapshots is how many of an interpreter's harnesses keep their snapshot, so that a run of hundreds needs no more memory. Any
// other runs its source again when it is next started, which gives the same state.
const keptSnapshots = 32

// runSource returns a session in which the interpreter has loaded the module's source. The caller closes its machine.
func (m *Module) runSource(ctx context.Context) (*session, error) {
	s, err := m.newSession(m.interpreter.module.snapshot, nil)
	if err != nil {
		return nil, err
	}
	s.wasi = wasi.State{LogRoom: m.limits.LogBytes} // the clock starts afresh each time
	s.pending, s.stack[0] = m.source, uint64(len(m.source))
	err = s.initialise(ctx, script.ExportLoad)
	s.pending = nil
	if err != nil {
		s.machine.Close()
		return nil, err
	}
	return s, nil
}

// startSession returns a session that starts from the module's snapshot, which it makes again if that has been dropped.
func (m *Module) startSession(granted Effects) (*session, error) {
	if m.interpreter == nil {
		return m.newSession(m.snapshot, granted)
	}
	defer m.interpreter.keep(m)
	m.snapshotMu.Lock()
	defer m.snapshotMu.Unlock()
	if m.snapshot == nil {
		if err := m.saveAgain(); err != nil {
			return nil, err
		}
	}
	return m.newSession(m.snapshot, granted)
}

func (m *Module) saveAgain() error {
	ctx := context.Background() // this has ended within the limits once before
	s, err := m.runSource(ctx)
	if err != nil {
		return err
	}
	defer s.machine.Close()
	if err := s.initialise(ctx, abi.ExportDescribe); err != nil {
		return err
	}
	saved, err := s.machine.Save(m.interpreter.module.snapshot)
	if err != nil {
		return err
	}
	m.snapshot = saved
	return nil
}

func (m *Module) dropSnapshot() {
	m.snapshotMu.Lock()
	defer m.snapshotMu.Unlock()
	if m.snapshot != nil {
		m.snapshot.Image.Close()
		m.snapshot = nil
	}
}

// keep notes that a module has just used its snapshot, and drops the one that has gone unused the longest if there are too many.
func (in *interpreter) keep(m *Module) {
	var oldest *Module
	interpreters.mu.Lock()
	in.forget(m)
	in.recent = append(in.recent, m)
	if len(in.recent) > keptSnapshots {
		oldest = in.recent[0]
		in.forget(oldest)
	}
	interpreters.mu.Unlock()
	if oldest != nil {
		oldest.dropSnapshot()
	}
}

// forget takes a module off the list of those with a snapshot. The caller holds interpreters.mu.
func (in *interpreter) forget(m *Module) {
	in.recent = slices.DeleteFunc(in.recent, func(other *Module) bool { return other == m })
}
