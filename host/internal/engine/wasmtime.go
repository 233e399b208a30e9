//go:build wasmtime

package engine

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bytecodealliance/wasmtime-go/v48"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// wasmtimeEngine is shared by all modules, because every call in wasmtime-go takes a reference to the engine that only a finalizer
// releases. The engine holds settings and the types in use, and no code or memory.
var wasmtimeEngine = sync.OnceValue(func() *wasmtime.Engine {
	config := wasmtime.NewConfig()
	config.SetMaxWasmStack(wasmtimeStack())
	config.SetNativeUnwindInfo(false) // only external debuggers read unwind information, and it slows closing
	return wasmtime.NewEngineWithConfig(config)
})

type wasmtimeModule struct {
	compiled *wasmtime.Module
	imports  []wasm.FuncType
}

func wasmtimeCompiler() (Compiler, error) { return compileWasmtime, nil }

func compileWasmtime(ctx context.Context, m *meter.Module, cacheDir string) (Module, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	compiled, err := wasmtimeCode(m.Binary, cacheDir)
	if err != nil {
		return nil, wasmtimeError(err)
	}
	return &wasmtimeModule{compiled, m.Imports}, nil
}

func wasmtimeCode(binary []byte, cacheDir string) (*wasmtime.Module, error) {
	if cacheDir == "" {
		return wasmtime.NewModule(wasmtimeEngine(), binary)
	}
	path := filepath.Join(cacheDir, "wasmtime-v48")
	if code, err := os.ReadFile(path); err == nil {
		compiled, err := wasmtime.NewModuleDeserialize(wasmtimeEngine(), code)
		if err == nil {
			return compiled, nil
		}
		_ = wasmtimeError(err) // free the error; code that was cached for another processor or release is compiled again
	}
	compiled, err := wasmtime.NewModule(wasmtimeEngine(), binary)
	if err != nil {
		return nil, err
	}
	if err := saveWasmtimeCode(compiled, path); err != nil {
		compiled.Close()
		return nil, err
	}
	return compiled, nil
}

// saveWasmtimeCode writes compiled code to path by an atomic rename, since another process may be reading the old file.
func saveWasmtimeCode(compiled *wasmtime.Module, path string) error {
	code, err := compiled.Serialize()
	if err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(code)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func (w *wasmtimeModule) Close() { w.compiled.Close() }

// wasmtimeTraps maps wasmtime's traps to errors worded as in wazero, so that a fault reads the same on both engines.
var wasmtimeTraps = map[wasmtime.TrapCode]error{
	wasmtime.StackOverflow:          ErrStackOverflow,
	wasmtime.MemoryOutOfBounds:      errors.New("out of bounds memory access"),
	wasmtime.TableOutOfBounds:       errors.New("invalid table access"),
	wasmtime.IndirectCallToNull:     errors.New("invalid table access"),
	wasmtime.BadSignature:           errors.New("indirect call type mismatch"),
	wasmtime.IntegerOverflow:        errors.New("integer overflow"),
	wasmtime.IntegerDivisionByZero:  errors.New("integer divide by zero"),
	wasmtime.BadConversionToInteger: errors.New("invalid conversion to integer"),
	wasmtime.UnreachableCodeReached: errors.New("unreachable"),
}

// wasmtimeError frees what err holds outside Go's heap, and returns its cause on one line.
func wasmtimeError(err error) error {
	if trap, ok := errors.AsType[*wasmtime.Trap](err); ok {
		defer trap.Close()
		if code := trap.Code(); code != nil && wasmtimeTraps[*code] != nil {
			return wasmtimeTraps[*code]
		}
	} else if failure, ok := errors.AsType[*wasmtime.Error](err); ok {
		defer failure.Close()
	} else {
		return err
	}
	// Keep only the last line: wasmtime puts a backtrace and a chain of contexts before the cause.
	text := strings.TrimSpace(err.Error())
	return errors.New(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]))
}

// wasmtimeKinds maps each type that can be passed between host and guest to wasmtime's equivalent.
var wasmtimeKinds = map[wasm.Type]wasmtime.ValKind{
	wasm.I32: wasmtime.KindI32, wasm.I64: wasmtime.KindI64, wasm.F32: wasmtime.KindF32, wasm.F64: wasmtime.KindF64,
	wasm.ExternRef: wasmtime.KindExternref,
}

// wasmtimeValue makes a value from its bits. As in wazero, an external reference is a number, and zero is null.
func wasmtimeValue(kind wasmtime.ValKind, bits uint64) wasmtime.Val {
	switch {
	case kind == wasmtime.KindI32:
		return wasmtime.ValI32(int32(bits))
	case kind == wasmtime.KindI64:
		return wasmtime.ValI64(int64(bits))
	case kind == wasmtime.KindF32:
		return wasmtime.ValF32(math.Float32frombits(uint32(bits)))
	case kind == wasmtime.KindF64:
		return wasmtime.ValF64(math.Float64frombits(bits))
	case bits == 0:
		return wasmtime.ValExternref(nil)
	}
	return wasmtime.ValExternref(bits)
}

func wasmtimeBits(value any) uint64 {
	switch v := value.(type) {
	case int32:
		return uint64(uint32(v))
	case int64:
		return uint64(v)
	case float32:
		return uint64(math.Float32bits(v))
	case float64:
		return math.Float64bits(v)
	case uint64:
		return v
	}
	return 0
}

// wasmtimeFuncType converts a signature for wasmtime, or returns nil if a type is not in wasmtimeKinds. The caller closes the result.
func wasmtimeFuncType(t wasm.FuncType) *wasmtime.FuncType {
	var lists [2][]*wasmtime.ValType
	for i, types := range [][]wasm.Type{t.Params, t.Results} {
		for _, t := range types {
			kind, ok := wasmtimeKinds[t]
			if !ok {
				return nil
			}
			v := wasmtime.NewValType(kind)
			defer v.Close()
			lists[i] = append(lists[i], v)
		}
	}
	return wasmtime.NewFuncType(lists[0], lists[1])
}
