//go:build data

package spectest

import (
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

const (
	opI32Eqz      wasm.Op = 0x45
	opSplat       wasm.Op = 0xfd12 // these three are of i64x2
	opExtractLane wasm.Op = 0xfd1d
	opReplaceLane wasm.Op = 0xfd1e
)

// adapt puts a function in front of each export that an engine cannot be asked for: a global, or a function with a
// vector or a function reference in its type. A vector crosses as two i64, and such a reference as whether it is set.
func adapt(m *wasm.Module) {
	for i, e := range m.Exports {
		var t wasm.FuncType
		inner := new(wasm.Writer)
		switch e.Kind {
		case wasm.KindGlobal:
			t.Results = []wasm.Type{m.Globals[e.Index].Type}
			inner.Op(wasm.OpGlobalGet, e.Index)
		case wasm.KindFunc:
			if t = m.TypeOf(e.Index); slices.Equal(crossing(t.Params), t.Params) && slices.Equal(crossing(t.Results), t.Results) {
				continue
			}
			arguments(inner, t.Params).Op(wasm.OpCall, e.Index)
		default:
			continue
		}
		m.Exports[i] = wasm.Export{Name: e.Name, Index: addAdapter(m, t, inner)}
	}
}

func crossing(types []wasm.Type) (out []wasm.Type) {
	for _, t := range types {
		switch t {
		case wasm.V128:
			out = append(out, wasm.I64, wasm.I64)
		case wasm.FuncRef:
			out = append(out, wasm.I32)
		default:
			out = append(out, t)
		}
	}
	return out
}

func arguments(w *wasm.Writer, params []wasm.Type) *wasm.Writer {
	var local uint32
	for _, t := range params {
		switch t {
		case wasm.V128:
			w.Op(wasm.OpLocalGet, local).Op(opSplat).Op(wasm.OpLocalGet, local+1).Op(opReplaceLane, 1)
			local++
		case wasm.FuncRef:
			w.Op(wasm.OpRefNull).Raw(byte(t)) // a script can pass no other
		default:
			w.Op(wasm.OpLocalGet, local)
		}
		local++
	}
	return w
}

// addAdapter adds a function that runs w, which leaves the results of t, and returns them in types that can cross.
func addAdapter(m *wasm.Module, t wasm.FuncType, w *wasm.Writer) uint32 {
	outer := wasm.FuncType{Params: crossing(t.Params), Results: crossing(t.Results)}
	var locals []wasm.Locals
	for i := range slices.Backward(t.Results) {
		w.Op(wasm.OpLocalSet, uint32(len(outer.Params)+i))
	}
	for i, result := range t.Results {
		local := uint32(len(outer.Params) + i)
		locals = append(locals, wasm.Locals{Count: 1, Type: result})
		w.Op(wasm.OpLocalGet, local)
		switch result {
		case wasm.V128:
			w.Op(opExtractLane, 0).Op(wasm.OpLocalGet, local).Op(opExtractLane, 1)
		case wasm.FuncRef:
			w.Op(wasm.OpRefIsNull).Op(opI32Eqz)
		}
	}
	m.Funcs, m.Types = append(m.Funcs, uint32(len(m.Types))), append(m.Types, outer)
	m.Code = append(m.Code, wasm.Code{Locals: locals, Body: w.Op(wasm.OpEnd).Bytes})
	return uint32(len(m.Funcs) - 1)
}
