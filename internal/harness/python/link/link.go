// Package link joins WebAssembly shared libraries, in LLVM's dylink.0 convention, into one module. It reads only files that were
// checked against a pinned digest, so it knows just the features that those use, and a surprise is a bug that panics.
package link

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// A Linker collects libraries, and functions that are written in Go with [Linker.Define].
type Linker struct {
	libraries []*library
	funcs     map[string]*function // those that are exported or defined
	private   map[string]*function // all that a library's name section lists
	addresses map[string]uint32
	table     []*function
	data      []wasm.Data
	stackTop  uint32
	end       uint32 // of the memory that has been reserved
}

// A function is defined by a library or by [Linker.Define], or else imported.
type function struct {
	library     *library // what its code's indices refer to; nil for an import
	from        wasm.Import
	fromHost    bool
	signature   wasm.FuncType
	code        wasm.Code
	pointer     uint32 // its place in the table, or 0
	replacement *function
}

// New returns a linker whose memory starts with a stack of this size. There, an overflow traps, and cannot spoil other data.
func New(stackBytes uint32) *Linker {
	return &Linker{
		funcs: map[string]*function{}, private: map[string]*function{}, addresses: map[string]uint32{},
		table: []*function{nil}, stackTop: stackBytes, end: stackBytes,
	}
}

// Reserve returns the address of size bytes of zeros.
func (l *Linker) Reserve(size, alignment uint32) uint32 {
	address := (l.end + alignment - 1) / alignment * alignment
	l.end = address + size
	return address
}

// Place puts bytes into the memory, with a zero after them as C's strings need, and returns their address.
func (l *Linker) Place(b []byte) uint32 {
	address := l.Reserve(uint32(len(b)+1), 8)
	l.data = append(l.data, wasm.Data{Offset: address, Bytes: b})
	return address
}

// SetAddress defines a data symbol.
func (l *Linker) SetAddress(name string, address uint32) { l.addresses[name] = address }

// Import makes a function of the host available under its own name.
func (l *Linker) Import(as string, from wasm.Import, signature wasm.FuncType) {
	l.funcs[as] = &function{from: from, fromHost: true, signature: signature}
}

// Pointer returns the C pointer to a function.
func (l *Linker) Pointer(name string) uint32 {
	f := l.find(name)
	if f.pointer == 0 {
		f.pointer = uint32(len(l.table))
		l.table = append(l.table, f)
	}
	return f.pointer
}

func (l *Linker) find(name string) *function {
	f := cmp.Or(l.funcs[name], l.private[name])
	if f == nil {
		panic("link: no function is named " + name)
	}
	return f
}

// resolve returns the function that a call to f reaches. One that nobody defines traps.
func (l *Linker) resolve(f *function) *function {
	if f.library == nil && !f.fromHost && f.replacement == nil {
		name := f.from.Name
		if f.from.Module != "env" {
			name = f.from.Module + "#" + name
		}
		if f.replacement = l.funcs[name]; f.replacement == nil || f.replacement == f {
			f.replacement = l.assemble(f.signature, Trap())
		}
	}
	if f.replacement != nil {
		return l.resolve(f.replacement)
	}
	return f
}

// value returns what a library's global holds. A weak symbol that nobody defines is 0.
func (l *Linker) value(g global) uint32 {
	switch {
	case g.from.Module == "GOT.mem":
		return l.addresses[g.from.Name]
	case g.from.Module == "GOT.func" && l.funcs[g.from.Name] != nil:
		return l.Pointer(g.from.Name)
	}
	return g.value
}

// Module returns a module that exports its memory and the named functions. It leaves out the functions that neither those nor a
// pointer can reach. A pointer has the same value in every module of one linker.
func (l *Linker) Module(pages uint32, exports ...string) *wasm.Module {
	for _, lib := range l.libraries {
		for _, g := range lib.globals {
			l.value(g) // completes the table
		}
	}
	size := uint32(len(l.table))
	e := emitter{Linker: l, indices: map[*function]uint32{}, types: map[string]uint32{}, module: &wasm.Module{
		Start:   wasm.None,
		Memory:  &wasm.Size{Min: pages, Max: wasm.None},
		Tables:  []wasm.Table{{Type: wasm.FuncRef, Size: wasm.Size{Min: size, Max: size}}},
		Globals: []wasm.Global{{Type: wasm.I32, Mutable: true, Init: wasm.Const{Raw: new(wasm.Writer).I32(int32(l.stackTop)).Bytes}}},
		Exports: []wasm.Export{{Name: "memory", Kind: wasm.KindMemory}},
		Data:    l.data,
	}}
	roots := slices.Clone(l.table[1:])
	for _, name := range exports {
		roots = append(roots, l.find(name))
	}
	e.addFunctions(l.reachable(roots))

	pointers := wasm.Elem{Type: wasm.FuncRef, Offset: 1}
	for _, f := range l.table[1:] {
		pointers.Funcs = append(pointers.Funcs, e.index(f))
	}
	e.module.Elems = []wasm.Elem{pointers}
	for _, name := range exports {
		e.module.Exports = append(e.module.Exports, wasm.Export{Name: name, Index: e.index(l.find(name))})
	}
	return e.module
}

// reachable returns the roots and all that they call, with the imports first, as a module lists them.
func (l *Linker) reachable(roots []*function) []*function {
	var imported, defined []*function
	seen := map[*function]bool{}
	visit := func(f *function) {
		f = l.resolve(f)
		switch {
		case seen[f]:
		case f.fromHost:
			imported = append(imported, f)
		default:
			defined = append(defined, f)
		}
		seen[f] = true
	}
	for _, f := range roots {
		visit(f)
	}
	for i := 0; i < len(defined); i++ {
		for in := range defined[i].code.Instrs() {
			if in.Op == wasm.OpCall {
				visit(defined[i].library.funcs[in.A])
			}
		}
	}
	return append(imported, defined...)
}

// An emitter fills in one module.
type emitter struct {
	*Linker
	module  *wasm.Module
	indices map[*function]uint32
	types   map[string]uint32
}

func (e *emitter) index(f *function) uint32 { return e.indices[e.resolve(f)] }

func (e *emitter) typeIndex(t wasm.FuncType) uint32 {
	key := fmt.Sprint(t)
	if _, known := e.types[key]; !known {
		e.types[key] = uint32(len(e.module.Types))
		e.module.Types = append(e.module.Types, t)
	}
	return e.types[key]
}

func (e *emitter) addFunctions(funcs []*function) {
	for i, f := range funcs {
		e.indices[f] = uint32(i)
	}
	for _, f := range funcs {
		e.module.Funcs = append(e.module.Funcs, e.typeIndex(f.signature))
		if f.fromHost {
			e.module.Imports = append(e.module.Imports, f.from)
		} else {
			e.module.Code = append(e.module.Code, wasm.Code{Locals: f.code.Locals, Body: e.relocate(f)})
		}
	}
}

// relocate returns a function's body with the module's indices in place of its library's. Every global becomes a constant, except
// the stack pointer.
func (e *emitter) relocate(f *function) []byte {
	w, lib := &wasm.Writer{Bytes: make([]byte, 0, len(f.code.Body))}, f.library
	for in := range f.code.Instrs() {
		switch {
		case in.Op == wasm.OpCall:
			w.Op(in.Op, e.index(lib.funcs[in.A]))
		case in.Op == wasm.OpCallIndirect:
			w.Op(in.Op, e.typeIndex(lib.types[in.A]), 0)
		case in.Op == wasm.OpGlobalSet, in.Op == wasm.OpGlobalGet && lib.globals[in.A].from.Name == stackPointer:
			w.Op(in.Op, 0)
		case in.Op == wasm.OpGlobalGet:
			w.I32(int32(e.value(lib.globals[in.A])))
		case in.Op >= wasm.OpBlock && in.Op <= wasm.OpIf && in.Value >= 0:
			w.Op(in.Op).Signed(int64(e.typeIndex(lib.types[in.Value])))
		default:
			w.Raw(f.code.Body[in.From:in.To]...)
		}
	}
	return w.Bytes
}

const stackPointer = "__stack_pointer"
