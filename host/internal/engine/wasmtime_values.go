//go:build wasmtime

package engine

import (
	"math"

	"github.com/bytecodealliance/wasmtime-go/v48"

	"github.com/cavesson-dev/cavesson/host/internal/wasm"
)

// wasmtimeKinds has the types that can cross between host and guest.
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

// wasmtimeFuncType returns nil if t has a type that cannot cross. Otherwise the caller closes the result.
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
