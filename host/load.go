package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/cache"
	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// Load checks and compiles a module, initialises it under the limits and saves its state. If the module is to blame, the error is a
// [*Fault]. The caller closes the module.
func Load(ctx context.Context, binary []byte, c Config) (*Module, error) {
	limits, err := c.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	compiler, err := engine.ByName(c.Engine)
	if err != nil {
		return nil, err
	}
	m := &Module{name: cmp.Or(c.Name, "harness"), digest: digest.Bytes(binary), limits: limits, instances: map[*Instance]struct{}{}}
	p, err := prepareOnce(c.CacheDir, m.digest, binary, uint32(limits.MemoryBytes/wasm.PageSize))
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
	m.program = machine.NewProgram(p.Metered, compiled)
	m.program.Memory, m.program.Fuel = limits.MemoryBytes, limits.Fuel
	m.program.Stack, m.program.Timeout = int64(limits.StackBytes), limits.Timeout
	if err := m.initialise(ctx, p.Initialisers); err != nil {
		compiled.Close()
		return nil, err
	}
	m.program.Data = nil // the snapshot has the data now, and this closure would keep the whole binary in memory
	return m, nil
}

// compileOnce calls build with the cache folder for binary: the existing entry if it is intact, else a new folder, or "" for no cache.
func compileOnce(ctx context.Context, c Config, binary []byte, build func(dir string) (engine.Module, error)) (engine.Module, error) {
	if c.CacheDir == "" {
		return build("")
	}
	entry, err := cache.Open(c.CacheDir, cmp.Or(c.Engine, engine.Default), binary)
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
	for _, name := range append(initialisers, abi.ExportDescribe) {
		s.answer = nil
		s.wasi.Begin(0, 0)
		if _, err := s.run(ctx, s.machine.Func(name), abi.HookUnspecified); err != nil {
			return err
		}
	}
	if err := m.manifest.Decode(s.answer); err != nil {
		return m.refuse(fmt.Errorf("its manifest cannot be read: %w", err))
	}
	if err := checkManifest(&m.manifest); err != nil {
		return m.refuse(err)
	}
	m.manifestBytes, m.wasi = m.manifest.Append(nil), s.wasi.Fork(0)
	if m.snapshot, err = s.machine.Save(); errors.Is(err, machine.ErrUnsaved) {
		return m.refuse(err)
	}
	return err
}

func (m *Module) refuse(cause error) error {
	return &Fault{Harness: m.name, Kind: FaultRefused, Cause: printable(cause.Error())}
}

const preparedFile = "module"

// prepared is a module that has been validated and metered, but not compiled.
type prepared struct {
	Metered *meter.Module
	Imports []wasm.Import
	// Initialisers are the exports to call, in order, before the snapshot is taken.
	Initialisers []string
}

func prepare(binary []byte, maxPages uint32) (*prepared, error) {
	decoded, err := wasm.Decode(binary)
	if err != nil {
		return nil, err
	}
	if _, err = link(decoded.Imports, decoded.TypeOf); err != nil {
		return nil, err
	}
	if err := checkExports(decoded); err != nil {
		return nil, err
	}
	p := &prepared{Imports: slices.Clone(decoded.Imports)}
	if decoded.Start != wasm.None {
		p.Initialisers = append(p.Initialisers, meter.Start)
	}
	if findExport(decoded, abi.ExportInitialize) != nil {
		p.Initialisers = append(p.Initialisers, abi.ExportInitialize)
	}
	p.Metered, err = meter.Rewrite(decoded, maxPages)
	return p, err
}

// hostBuild identifies this executable in cache keys, since another build may check modules differently. It is empty if unknown.
var hostBuild = sync.OnceValue(func() string {
	path, _ := os.Executable() // on failure, the file's size and time still identify the build
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return ""
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano(), MeteringVersion)
})

// prepareOnce validates and meters a module, and caches the result on disk unless the module is refused. That saves two thirds of
// the time of a load whose native code is cached too.
func prepareOnce(cacheDir, digest string, binary []byte, maxPages uint32) (*prepared, error) {
	if cacheDir == "" || hostBuild() == "" {
		return prepare(binary, maxPages)
	}
	entry, err := cache.Open(cacheDir, "prepared", fmt.Appendln(nil, hostBuild(), digest, maxPages))
	if err != nil { // compileOnce opens the same cache, and reports the error
		return prepare(binary, maxPages)
	}
	if entry.Whole() {
		if p, err := readPrepared(entry.Dir); err == nil {
			return p, nil
		}
	}
	p, err := prepare(binary, maxPages)
	if err == nil {
		_ = entry.Fill(p.save) // a failure only makes the next load slower
	}
	return p, err
}

func readPrepared(dir string) (*prepared, error) {
	data, err := os.ReadFile(filepath.Join(dir, preparedFile))
	if err != nil {
		return nil, err
	}
	p := new(prepared)
	return p, gob.NewDecoder(bytes.NewReader(data)).Decode(p)
}

func (p *prepared) save(dir string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(p); err != nil || dir == "" {
		return err
	}
	return os.WriteFile(filepath.Join(dir, preparedFile), data.Bytes(), 0o600)
}
