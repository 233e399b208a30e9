package host

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
)

// ErrClosed is returned for a module or an instance that was closed, and for an instance after a failed call.
var ErrClosed = errors.New("the harness is closed")

// A Module is a loaded harness. It is safe for concurrent use.
type Module struct {
	name, digest  string
	limits        Limits
	imports       []importFunc
	program       *machine.Program
	snapshot      *machine.Snapshot
	wasi          wasi.State
	manifest      abi.Manifest
	manifestBytes []byte       // the manifest's encoding
	interpreter   *interpreter // nil, unless the module is source code; then it owns the compiled code
	source        []byte
	snapshotMu    sync.Mutex // guards snapshot, which a module with an interpreter may drop and make again

	mu        sync.Mutex
	instances map[*Instance]struct{}
	closed    bool
}

// Name returns [Config.Name].
func (m *Module) Name() string { return m.name }

// Digest identifies the module's bytes: "sha256:" and their hash. For a module that only names its interpreter, they are
// the bytes of the whole module, with the interpreter.
func (m *Module) Digest() string { return m.digest }

// Limits returns the limits in force, defaults included.
func (m *Module) Limits() Limits { return m.limits }

// Manifest returns a copy of what the module says about itself.
func (m *Module) Manifest() *abi.Manifest {
	manifest := new(abi.Manifest)
	_ = manifest.Decode(bytes.Clone(m.manifestBytes)) // cannot fail, since Load encoded these bytes
	return manifest
}

// Start returns a fresh instance for one episode, which the caller closes. Every effect that the module declares must be granted.
func (m *Module) Start(granted Effects) (*Instance, error) {
	for _, e := range m.manifest.Effects {
		if granted[e] == nil {
			return nil, m.refuse(fmt.Errorf("it needs the %v effect, which was not granted", e))
		}
	}
	in := &Instance{module: m, turn: make(chan struct{}, 1)}
	if !m.hold(in) {
		return nil, ErrClosed
	}
	// hold has marked the instance as busy, so a concurrent Close does not free it. The call to leave does that instead.
	s, err := m.startSession(granted)
	if err == nil {
		in.session, in.hook = s, s.machine.Func(abi.ExportHook)
	}
	if closed := in.leave(err != nil); closed {
		return nil, errors.Join(err, ErrClosed)
	}
	return in, nil
}

// Close closes the module and its instances. It does not wait for calls that are running: see [Instance.Close].
func (m *Module) Close() error {
	m.mu.Lock()
	instances := slices.Collect(maps.Keys(m.instances))
	if !m.closed {
		m.closed = true
		m.freeIfIdle()
	}
	m.mu.Unlock()
	for _, in := range instances {
		in.shut()
	}
	return nil
}

func (m *Module) hold(in *Instance) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		in.busy = true
		m.instances[in] = struct{}{}
	}
	return !m.closed
}

func (m *Module) release(in *Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.instances, in)
	m.freeIfIdle()
}

func (m *Module) freeIfIdle() {
	if !m.closed || len(m.instances) > 0 {
		return
	}
	m.dropSnapshot()
	if m.interpreter != nil {
		m.interpreter.release(m)
	} else {
		m.program.Compiled.Close()
	}
	m.program = nil
}
