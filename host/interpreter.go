package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
)

// An interpreter is compiled once in a process, and shared by all the harnesses that are source code for it.
type interpreter struct {
	key interpreterKey

	// These are guarded by interpreters.mu.
	users  int
	recent []*Module // those that have a snapshot, the last one to be used last

	loading chan struct{} // a semaphore, held while the fields below are filled
	module  *Module
	hash    hash.Cloner // of its bytes, which start the whole form of each harness
}

// An interpreterKey holds all that decides the compiled code.
type interpreterKey struct {
	digest, engine string
	memoryBytes    int
}

var interpreters = struct {
	mu     sync.Mutex
	loaded map[interpreterKey]*interpreter
}{loaded: map[interpreterKey]*interpreter{}}

// loadScript is [Load] for a harness that is source code for an interpreter.
func loadScript(ctx context.Context, s script.Script, c Config) (*Module, error) {
	// An interpreter takes many instructions, and large frames, for each step of the source.
	c.Limits.Fuel, c.Limits.StackBytes = cmp.Or(c.Limits.Fuel, 2.5e11), cmp.Or(c.Limits.StackBytes, 128<<20)
	m, err := newModule(c)
	if err != nil {
		return nil, err
	}
	shared := useInterpreter(interpreterKey{s.InterpreterDigest, c.Engine, m.limits.MemoryBytes})
	if err := m.interpret(ctx, shared, s, c); err != nil {
		shared.release(m)
		return nil, err
	}
	shared.keep(m)
	return m, nil
}

// interpret has the interpreter run the source, and keeps what that changes in its memory.
func (m *Module) interpret(ctx context.Context, shared *interpreter, s script.Script, c Config) error {
	if err := shared.load(ctx, s, c); err != nil {
		return err
	}
	whole, err := shared.hash.Clone()
	if err != nil {
		return err
	}
	_, _ = whole.Write(s.Tail()) // Writing to a hash never fails.
	base := shared.module
	m.digest, m.imports, m.interpreter, m.source = digest.Sum(whole), base.imports, shared, bytes.Clone(s.Source)
	m.useProgram(*base.program)

	session, err := m.runSource(ctx)
	if err != nil {
		return err
	}
	defer session.machine.Close()
	return m.describeAndSave(ctx, session, base.snapshot)
}

func useInterpreter(key interpreterKey) *interpreter {
	interpreters.mu.Lock()
	defer interpreters.mu.Unlock()
	shared := interpreters.loaded[key]
	if shared == nil {
		shared = &interpreter{key: key, loading: make(chan struct{}, 1)}
		interpreters.loaded[key] = shared
	}
	shared.users++
	return shared
}

// release ends one harness's use of the interpreter. The last one to fall idle stays loaded, since an evolution closes each candidate
// before it loads the next.
func (in *interpreter) release(m *Module) {
	interpreters.mu.Lock()
	defer interpreters.mu.Unlock()
	in.users--
	in.forget(m)
	for key, other := range interpreters.loaded {
		if other.users > 0 || other == in && in.module != nil {
			continue
		}
		delete(interpreters.loaded, key)
		if other.module != nil {
			_ = other.module.Close() // never fails
		}
	}
}

// load compiles the interpreter, unless that has been done.
func (in *interpreter) load(ctx context.Context, s script.Script, c Config) error {
	select {
	case in.loading <- struct{}{}:
		defer func() { <-in.loading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if in.module != nil {
		return nil
	}
	m, err := newModule(c)
	if err != nil {
		return err
	}
	binary := s.Interpreter
	if binary == nil && c.Interpreter == nil {
		return m.refuse(errors.New("it holds source code without its interpreter; make a whole module of it with `cavesson build`"))
	}
	if binary == nil {
		if binary, err = c.Interpreter(s.InterpreterDigest); err != nil {
			return err
		}
	}
	sum := sha256.New().(hash.Cloner)
	_, _ = sum.Write(binary)
	if m.digest = digest.Sum(sum); m.digest != s.InterpreterDigest {
		return fmt.Errorf("the interpreter of %s is damaged: it has %s in place of %s", m.name, m.digest, s.InterpreterDigest)
	}
	p, err := m.compile(ctx, binary, c)
	if err != nil {
		return err
	}
	if err := m.saveInterpreter(p); err != nil {
		m.program.Compiled.Close()
		return err
	}
	in.module, in.hash = m, sum
	return nil
}

// saveInterpreter takes the snapshot that each harness's source is loaded into. An interpreter's data is its started state.
func (m *Module) saveInterpreter(p *prepared) error {
	if !p.IsInterpreter {
		return m.refuse(fmt.Errorf("it holds source code, but is no interpreter: one exports %s and %s, and has no %s; see docs/abi.md",
			script.ExportLoad, script.ExportLocate, abi.ExportInitialize))
	}
	s, err := m.newSession(nil, nil)
	if err != nil {
		return err
	}
	defer s.machine.Close()
	m.snapshot, err = s.machine.Save(nil)
	m.program.Data = nil
	return err
}
