//go:build wasmtime

package engine

import (
	"fmt"

	"github.com/bytecodealliance/wasmtime-go/v48"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/host/internal/snapshot"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// A wasmtimeInstance is an [Instance] with a wasmtime store of its own, so that closing it frees everything that it used.
type wasmtimeInstance struct {
	store    *wasmtime.Store
	current  wasmtime.Storelike // the store, or while an import runs, the wasmtime.Caller that has borrowed the store
	instance *wasmtime.Instance
	memory   *wasmtime.Memory
	types    []*wasmtime.FuncType // the imports' types, kept because wasmtime-go reads them on every call
}

// Instantiate implements [Module]. It ignores the memory limit, because the metered module declares that limit itself.
func (w *wasmtimeModule) Instantiate(imports Imports, image *snapshot.Image, _ int) (Instance, error) {
	in := &wasmtimeInstance{store: wasmtime.NewStore(wasmtimeEngine())}
	in.current = in.store
	err := in.link(w, imports)
	if err == nil {
		err = in.restore(image)
	}
	if err != nil {
		in.Close()
		return nil, wasmtimeError(err)
	}
	return in, nil
}

func (in *wasmtimeInstance) link(w *wasmtimeModule, imports Imports) (err error) {
	funcs := make([]wasmtime.AsExtern, len(w.imports))
	for i, t := range w.imports {
		signature := wasmtimeFuncType(t)
		if signature == nil {
			return fmt.Errorf("wasmtime cannot answer an import from %v to %v; use wazero", t.Params, t.Results)
		}
		in.types = append(in.types, signature)
		funcs[i] = wasmtime.NewFunc(in.store, signature, in.answer(imports, i, t))
	}
	in.instance, err = wasmtime.NewInstance(in.store, w.compiled, funcs)
	return err
}

func (in *wasmtimeInstance) answer(imports Imports, index int, t wasm.FuncType) func(*wasmtime.Caller, []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
	stack, results := make([]uint64, max(len(t.Params), len(t.Results))), make([]wasmtime.Val, len(t.Results))
	return func(caller *wasmtime.Caller, params []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
		outer := in.current
		in.current = caller
		defer func() { in.current = outer }()
		for i, p := range params {
			stack[i] = wasmtimeBits(p.Get())
		}
		if !imports(index, stack) {
			return nil, wasmtime.NewTrap(errStopped.Error())
		}
		for i, result := range t.Results {
			results[i] = wasmtimeValue(wasmtimeKinds[result], stack[i])
		}
		return results, nil
	}
}

func (in *wasmtimeInstance) restore(image *snapshot.Image) error {
	export := in.instance.GetExport(in.store, meter.Memory)
	if export == nil {
		return nil
	}
	defer export.Close()
	in.memory = export.Memory()
	if missing := image.Size() - len(in.Memory()); missing > 0 {
		if _, err := in.memory.Grow(in.store, uint64(missing/wasm.PageSize)); err != nil {
			return err
		}
	}
	return image.CopyTo(in.Memory())
}

func (in *wasmtimeInstance) Func(name string) Func {
	export := in.instance.GetExport(in.current, name)
	defer export.Close()
	f := export.Func()
	signature := f.Type(in.current)
	defer signature.Close()
	var params []wasmtime.ValKind
	for _, p := range signature.Params() {
		params = append(params, p.Kind())
	}
	results := len(signature.Results())
	return func(stack []uint64) error { return in.call(f, params, results, stack) }
}

func (in *wasmtimeInstance) call(f *wasmtime.Func, params []wasmtime.ValKind, results int, stack []uint64) (err error) {
	args := make([]any, len(params))
	for i, kind := range params {
		args[i] = wasmtimeValue(kind, stack[i])
	}
	var result any
	onEmptyStack(func() { result, err = f.Call(in.current, args...) })
	if err != nil {
		return wasmtimeError(err)
	}
	if results == 1 {
		stack[0] = wasmtimeBits(result)
	} else if results > 1 {
		for i, v := range result.([]wasmtime.Val) {
			stack[i] = wasmtimeBits(v.Get())
		}
	}
	return nil
}

type wasmtimeGlobal struct {
	in     *wasmtimeInstance
	global *wasmtime.Global
	kind   wasmtime.ValKind
}

func (in *wasmtimeInstance) Global(name string) Global {
	export := in.instance.GetExport(in.current, name)
	defer export.Close()
	global := export.Global()
	return &wasmtimeGlobal{in, global, global.Get(in.current).Kind()}
}

func (g *wasmtimeGlobal) Get() uint64 { return wasmtimeBits(g.global.Get(g.in.current).Get()) }

func (g *wasmtimeGlobal) Set(bits uint64) {
	if err := g.global.Set(g.in.current, wasmtimeValue(g.kind, bits)); err != nil {
		panic(wasmtimeError(err)) // the global is immutable, which is the caller's bug
	}
}

func (in *wasmtimeInstance) Memory() []byte {
	if in.memory == nil {
		return nil
	}
	return in.memory.UnsafeData(in.current)
}

func (in *wasmtimeInstance) Close() {
	in.store.Close()
	for _, t := range in.types {
		t.Close()
	}
}
