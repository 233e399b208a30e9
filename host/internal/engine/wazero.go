package engine

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/host/internal/snapshot"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// A wazeroModule is a [Module] with a wazero runtime of its own, so that closing it frees everything that it used.
type wazeroModule struct {
	runtime  wazero.Runtime
	cache    wazero.CompilationCache
	compiled wazero.CompiledModule
}

// maxCompileWorkers bounds the compiler's memory, since each worker may be compiling a function at the complexity limit.
const maxCompileWorkers = 4

func compileWazero(ctx context.Context, m *meter.Module, cacheDir string) (Module, error) {
	w, config := &wazeroModule{}, wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	var err error
	if cacheDir != "" {
		if w.cache, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(w.cache)
	}
	w.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	if err = w.link(ctx, m.Imports); err == nil {
		workers := min(runtime.GOMAXPROCS(0), maxCompileWorkers)
		w.compiled, err = w.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, workers), m.Binary)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

var errStopped = errors.New("stopped by the host")

func (w *wazeroModule) link(ctx context.Context, imports []wasm.FuncType) error {
	host := w.runtime.NewHostModuleBuilder(meter.ImportModule)
	for i, t := range imports {
		call := api.GoFunc(func(ctx context.Context, stack []uint64) {
			if !ctx.(*wazeroInstance).imports(i, stack) {
				panic(errStopped) // wazero's way to trap from the host
			}
		})
		host.NewFunctionBuilder().WithGoFunction(call, wazeroTypes(t.Params), wazeroTypes(t.Results)).Export(strconv.Itoa(i))
	}
	_, err := host.Instantiate(ctx)
	return err
}

func wazeroTypes(types []wasm.Type) (out []api.ValueType) {
	for _, t := range types {
		out = append(out, api.ValueType(t))
	}
	return out
}

// Close frees the compiled code. It ignores errors, since closing fails only for a module with open files, and guests have none.
func (w *wazeroModule) Close() {
	_ = w.runtime.Close(context.Background())
	if w.cache != nil {
		_ = w.cache.Close(context.Background())
	}
}

// A wazeroInstance also serves as the context.Context of its own calls, which is how an import finds its instance.
type wazeroInstance struct {
	context.Context
	imports Imports
	module  api.Module
	memory  api.Memory
	backing *snapshot.Memory
}

var wazeroAnonymous = wazero.NewModuleConfig().WithName("").WithStartFunctions().WithRandSource(strings.NewReader(""))

func (w *wazeroModule) Instantiate(imports Imports, image *snapshot.Image, maxMemory int) (Instance, error) {
	backing, err := image.NewMemory(maxMemory)
	if err != nil {
		return nil, err
	}
	in := &wazeroInstance{Context: context.Background(), imports: imports, backing: backing}
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return backing })
	in.module, err = w.runtime.InstantiateModule(experimental.WithMemoryAllocator(in, allocator), w.compiled, wazeroAnonymous)
	if err != nil {
		backing.Free()
		return nil, err
	}
	in.memory = in.module.ExportedMemory(meter.Memory)
	if missing := image.Size() - len(in.Memory()); missing > 0 {
		in.memory.Grow(uint32(missing / wasm.PageSize))
	}
	return in, nil
}

func (in *wazeroInstance) Func(name string) Func {
	f := in.module.ExportedFunction(name)
	return func(stack []uint64) error {
		err := f.CallWithStack(in, stack)
		if err == nil {
			return nil
		}
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "wasm error: "), "\n")
		if cause == ErrStackOverflow.Error() {
			return ErrStackOverflow
		}
		return errors.New(cause)
	}
}

func (in *wazeroInstance) Global(name string) Global {
	return in.module.ExportedGlobal(name).(api.MutableGlobal)
}

func (in *wazeroInstance) Memory() []byte {
	if in.memory == nil {
		return nil
	}
	all, _ := in.memory.Read(0, in.memory.Size())
	return all
}

func (in *wazeroInstance) Close() {
	_ = in.module.Close(in)
	in.backing.Free()
}
