package python

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// bake makes the interpreter from the pinned wheel: it links CPython, starts it, lets it import our own modules, and returns a module
// whose data is the memory at that moment. wazero's default clock and random bytes are fixed, so the result is the same everywhere.
//
// Compiling the library leaves much garbage behind, so a first instance does that, and a second starts from its bytecode.
func bake(ctx context.Context, wheel []byte, ours files.Tree) ([]byte, error) {
	libraries, modules, err := unpackWheel(wheel)
	if err != nil {
		return nil, err
	}
	modules.Add("", ours)
	linker := linkPython(libraries)
	runtime := wazero.NewRuntime(ctx)
	defer runtime.Close(ctx)
	b := &baker{runtime: runtime}
	if err := b.compile(ctx, linker.Module(initialPages, exportBoot, exportRun).Encode()); err != nil {
		return nil, err
	}
	if _, err := b.run(ctx, Pack(modules), "_cavesson.write(compile_library())"); err != nil {
		return nil, err
	}
	memory, err := b.run(ctx, b.written, "import _runtime.main; _runtime.main.prepare()")
	if err != nil {
		return nil, err
	}
	clear(memory[:stackBytes])
	m := linker.Module(uint32(len(memory)/wasm.PageSize), interpreterExports...)
	m.Data = nonZero(memory)
	return m.Encode(), nil
}

// A baker is the host of the module that builds the interpreter. That module runs only our own code, so it is not metered.
type baker struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	library  []byte // the reply to any effect
	pending  []byte
	written  []byte
}

func (b *baker) compile(ctx context.Context, module []byte) (err error) {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, b.runtime); err != nil {
		return err
	}
	host := b.runtime.NewHostModuleBuilder(abi.Module)
	host.NewFunctionBuilder().WithFunc(func(_ context.Context, m api.Module, at, _ uint32) {
		m.Memory().Write(at, b.pending)
	}).Export(abi.ImportRead)
	host.NewFunctionBuilder().WithFunc(func(_ context.Context, m api.Module, at, size uint32) {
		view, _ := m.Memory().Read(at, size)
		b.written = bytes.Clone(view)
	}).Export(abi.ImportWrite)
	host.NewFunctionBuilder().WithFunc(func(_, _ uint32) uint32 {
		b.pending = b.library
		return uint32(len(b.pending))
	}).Export(abi.ImportEffect)
	if _, err := host.Instantiate(ctx); err != nil {
		return err
	}
	b.compiled, err = b.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, 4), module)
	return err
}

// run starts CPython with a library, runs a line of Python, and returns the memory.
func (b *baker) run(ctx context.Context, library []byte, line string) ([]byte, error) {
	var log bytes.Buffer
	config := wazero.NewModuleConfig().WithName("").WithStdout(&log).WithStderr(&log).WithRandSource(zeros{})
	instance, err := b.runtime.InstantiateModule(ctx, b.compiled, config)
	if err != nil {
		return nil, err
	}
	defer instance.Close(ctx)
	boot, err := fs.ReadFile(source, "runtime/boot.py")
	if err != nil {
		return nil, err
	}
	b.library = library
	for _, step := range []struct {
		export string
		text   []byte
	}{{exportBoot, boot}, {exportRun, []byte(line)}} {
		b.pending = step.text
		if _, err := instance.ExportedFunction(step.export).Call(ctx, uint64(len(step.text))); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, &log)
		}
	}
	memory, _ := instance.Memory().Read(0, instance.Memory().Size())
	return slices.Clone(memory), nil
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// nonZero returns data segments for the parts of memory that hold anything but zeros.
func nonZero(memory []byte) (segments []wasm.Data) {
	const block = 256
	for at := 0; at < len(memory); at += block {
		if [block]byte(memory[at:]) == [block]byte{} {
			continue
		}
		if last := len(segments) - 1; last >= 0 && int(segments[last].Offset)+len(segments[last].Bytes) == at {
			segments[last].Bytes = memory[segments[last].Offset : at+block]
		} else {
			segments = append(segments, wasm.Data{Offset: uint32(at), Bytes: memory[at : at+block]})
		}
	}
	return segments
}
