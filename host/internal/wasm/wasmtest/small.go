package wasmtest

import "github.com/cavesson-dev/cavesson/host/internal/wasm"

// Code starts a body.
func Code() *wasm.Writer { return new(wasm.Writer) }

// Small returns a module with a page of memory, a table of one entry, and one function, exported as [Main], which takes
// and returns nothing. body lacks its last end.
func Small(body *wasm.Writer, locals ...wasm.Locals) *wasm.Module {
	return &wasm.Module{
		Types:   []wasm.FuncType{{}},
		Funcs:   []uint32{0},
		Tables:  []wasm.Table{{Type: wasm.FuncRef, Size: wasm.Size{Min: 1, Max: wasm.None}}},
		Memory:  &wasm.Size{Min: 1, Max: wasm.None},
		Exports: []wasm.Export{{Name: Main}},
		Start:   wasm.None,
		Code:    []wasm.Code{{Locals: locals, Body: Code().Raw(body.Bytes...).Op(wasm.OpEnd).Bytes}},
	}
}

// Variable returns a mutable i32 global that starts as zero.
func Variable() wasm.Global {
	return wasm.Global{Type: wasm.I32, Mutable: true, Init: wasm.Const{Raw: Code().I32(0).Bytes}}
}
