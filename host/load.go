package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/cache"
	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
)

// Load checks and compiles a module, initialises it under the limits and saves its state. If the module is to blame, the error is a
// [*Fault]. The caller closes the module.
//
// A harness written in Python is an interpreter with source code attached. A process compiles each interpreter once.
func Load(ctx context.Context, binary []byte, c Config) (*Module, error) {
	if s, ok := script.Parse(binary); ok {
		return loadScript(ctx, s, c)
	}
	m, err := newModule(c)
	if err != nil {
		return nil, err
	}
	m.digest = digest.Bytes(binary)
	p, err := m.compile(ctx, binary, c)
	if err != nil {
		return nil, err
	}
	if err := m.initialise(ctx, p.Initialisers); err != nil {
		m.program.Compiled.Close()
		return nil, err
	}
	m.program.Data = nil // the snapshot has the data now, and this closure would keep the whole binary in memory
	return m, nil
}

func newModule(c Config) (*Module, error) {
	limits, err := c.Limits.withDefaults()
	return &Module{name: cmp.Or(c.Name, "harness"), limits: limits, instances: map[*Instance]struct{}{}}, err
}

// compile gives the module its program, whose compiled code the caller closes.
func (m *Module) compile(ctx context.Context, binary []byte, c Config) (*prepared, error) {
	compiler, err := engine.ByName(c.Engine)
	if err != nil {
		return nil, err
	}
	p, err := prepareOnce(c.CacheDir, m.digest, binary, uint32(m.limits.MemoryBytes/wasm.PageSize))
	if err == nil {
		m.imports, err = link(p.Imports, func(i uint32) wasm.FuncType { return p.Metered.Imports[i] })
	}
	if err != nil {
		return nil, m.refuse(err)
	}
	compiled, err := compileOnce(ctx, c, p.Metered.Binary, func(dir string) (engine.Module, error) {
		compiled, err := compiler(ctx, p.Metered, dir)
		if err != nil && dir != "" && ctx.Err() == nil {
			compiled, err = compiler(ctx, p.Metered, "") // try without the cache, since a full disk is not the module's fault
		}
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, m.refuse(fmt.Errorf("it does not compile: %w", err))
		}
		return compiled, nil
	})
	if err != nil {
		return nil, err
	}
	m.useProgram(*machine.NewProgram(p.Metered, compiled))
	return p, nil
}

// useProgram gives the module a copy of the program, with its own limits.
func (m *Module) useProgram(p machine.Program) {
	p.Memory, p.Fuel, p.Stack, p.Timeout = m.limits.MemoryBytes, m.limits.Fuel, int64(m.limits.StackBytes), m.limits.Timeout
	m.program = &p
}

// compileOnce calls build with the cache folder for binary: the existing entry if it is intact, else a new folder, or "" for no cache.
func compileOnce(ctx context.Context, c Config, binary []byte, build func(dir string) (engine.Module, error)) (engine.Module, error) {
	if c.CacheDir == "" {
		return build("")
	}
	entry, err := cache.Open(c.CacheDir, engine.CacheName(c.Engine), binary)
	if err != nil {
		return nil, err
	}
	whole := entry.Whole()
	if !whole && c.OnCacheMiss != nil {
		if err := c.OnCacheMiss(ctx); err != nil {
			return nil, err
		}
		whole = entry.Whole()
	}
	if whole {
		return build(entry.Dir)
	}
	var compiled engine.Module
	err = entry.Fill(func(dir string) (err error) {
		compiled, err = build(dir)
		return err
	})
	return compiled, err
}

// initialise runs the module's initialisers, reads its manifest and takes the snapshot that instances start from.
func (m *Module) initialise(ctx context.Context, initialisers []string) error {
	s, err := m.newSession(nil, nil)
	if err != nil {
		return err
	}
	defer s.machine.Close()
	for _, name := range initialisers {
		if err := s.initialise(ctx, name); err != nil {
			return err
		}
	}
	return m.describeAndSave(ctx, s, nil)
}

// initialise calls an export outside any hook.
func (s *session) initialise(ctx context.Context, export string) error {
	s.answer = nil
	s.wasi.Begin(0, 0)
	_, err := s.run(ctx, s.machine.Func(export), abi.HookUnspecified)
	return err
}

// describeAndSave reads the manifest and takes the snapshot. base is the snapshot that the session started from, or nil.
func (m *Module) describeAndSave(ctx context.Context, s *session, base *machine.Snapshot) (err error) {
	if err := s.initialise(ctx, abi.ExportDescribe); err != nil {
		return err
	}
	if err := m.manifest.Decode(s.answer); err != nil {
		return m.refuse(fmt.Errorf("its manifest cannot be read: %w", err))
	}
	if err := checkManifest(&m.manifest); err != nil {
		return m.refuse(err)
	}
	m.manifestBytes, m.wasi = m.manifest.Append(nil), s.wasi.Fork(0)
	if m.snapshot, err = s.machine.Save(base); errors.Is(err, machine.ErrUnsaved) {
		return m.refuse(err)
	}
	return err
}

func (m *Module) refuse(cause error) error {
	return &Fault{Harness: m.name, Kind: FaultRefused, Cause: printable(cause.Error())}
}
