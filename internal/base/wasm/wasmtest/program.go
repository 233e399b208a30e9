// Package wasmtest makes modules for the tests of the reader, the rewriter and the engines.
package wasmtest

import (
	"math/rand/v2"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// These name what a module from [Program] exports besides "memory". The module imports one function, from i32 to i32.
const (
	Main  = "main"  // a function that takes two i32 and returns two
	State = "state" // a mutable i32 global
)

const (
	most     = 3 // the most parameters, or results, of a function; all are i32
	funcs    = 5 // the number of functions, including the import
	locals   = 3
	state    = 0 // state and turns are indices of globals
	turns    = 1
	maxTurns = 200
)

// typeIndex returns the index in the type section of the signature with this many i32 parameters and results, each at most [most].
func typeIndex(params, results int) uint32 { return uint32(params*(most+1) + results) }

func ints(n int) []wasm.Type { return slices.Repeat([]wasm.Type{wasm.I32}, n) }

// Program returns the encoding of a random, valid module. Every call into it ends, most of them without a trap.
func Program(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), m: skeleton()}
	for len(g.m.Funcs) < funcs {
		g.m.Funcs = append(g.m.Funcs, typeIndex(g.IntN(most+1), g.IntN(most+1)))
	}
	for fn := uint32(1); fn < funcs; fn++ {
		g.m.Code = append(g.m.Code, g.function(fn))
	}
	return g.m.Encode()
}

func skeleton() *wasm.Module {
	counter := wasm.Global{Type: wasm.I32, Mutable: true, Init: wasm.Const{Raw: new(wasm.Writer).I32(0).Bytes}}
	m := &wasm.Module{
		Imports: []wasm.Import{{Module: "test", Name: "mix"}},
		Funcs:   []uint32{typeIndex(1, 1), typeIndex(2, 2)},
		Tables:  []wasm.Table{{Type: wasm.FuncRef, Size: wasm.Size{Min: funcs, Max: wasm.None}}},
		Memory:  &wasm.Size{Min: 1, Max: 2},
		Globals: []wasm.Global{counter, counter},
		Exports: []wasm.Export{{Name: Main, Index: 1}, {Name: State, Kind: wasm.KindGlobal}, {Name: "memory", Kind: wasm.KindMemory}},
		Start:   wasm.None,
		Elems:   []wasm.Elem{{Type: wasm.FuncRef, Funcs: []uint32{0, 1, 2, 3, 4}}},
		Data:    []wasm.Data{{Offset: 3, Bytes: []byte("active")}, {Mode: wasm.Passive, Bytes: slices.Repeat([]byte("passive."), 16)}},
	}
	for params := range most + 1 {
		for results := range most + 1 {
			m.Types = append(m.Types, wasm.FuncType{Params: ints(params), Results: ints(results)})
		}
	}
	return m
}

// Code returns an empty writer for a function's body.
func Code() *wasm.Writer { return new(wasm.Writer) }

// Small returns a module with a page of memory, a table of one entry, and one function, exported as [Main], which takes and returns
// nothing. body is that function's code, without the final `end` instruction.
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
