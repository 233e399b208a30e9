// Package meter rewrites a valid module so that it counts its own work and stack, and so that its state can be saved
// and restored from outside. Every engine runs the result, which is why they agree on the fuel used.
package meter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// Version changes whenever the same module would use a different amount of fuel.
const Version = 1

// These are the names that a rewritten module imports and exports in addition to its own.
const (
	prefix = "cavesson:"

	// ImportModule is the module name of every import. Each import is renamed to its index, since a module may import one name twice.
	ImportModule = prefix + "host"

	// Fuel names an i64 global: the fuel that the guest may use before it must ask the host for more.
	Fuel = prefix + "fuel"
	// Stack names an i64 global: the estimated bytes of call stack that are left. It is negative after an overflow.
	Stack = prefix + "stack"
	// Unsaved names an i64 global, set to 1 once the guest changes state that a snapshot does not hold, such as a table.
	Unsaved = prefix + "unsaved"
	// Denied names an i64 global, set to 1 once the memory has failed to grow.
	Denied = prefix + "denied"
	// Memory names the export of the module's memory, if it has one.
	Memory = prefix + "memory"
	// Start names the export of the module's start function, if it has one. The host must call it: instantiation no longer does.
	Start = prefix + "start"
)

// Module is a module that [Rewrite] has metered.
type Module struct {
	Binary []byte
	// Imports has the type of each import. Metering adds the last import, which the guest calls when Fuel drops below zero. The host
	// then adds fuel or ends the call. The call also lets Go collect garbage, since compiled code is not preempted.
	Imports  []wasm.FuncType
	Data     []wasm.Data // the active segments, which the host writes to memory in place of the engine
	Globals  []string    // the exports of the mutable globals that a snapshot holds
	HasStart bool
}

type rewriter struct {
	*wasm.Module
	refuel                       uint32 // the index of the added import; functions from this index on move up by one
	fuel, stack, unsaved, denied uint32 // the indices of the added globals
	refs                         map[uint32]uint32
	blockTypes                   map[uint32]uint32
	usesData                     bool
}

// Rewrite meters m and caps its memory at maxPages. It modifies m, which must not be used afterwards.
//
// m has been validated, so none of its code can name a function, global or local that is added here.
func Rewrite(m *wasm.Module, maxPages uint32) (*Module, error) {
	if err := checkNames(m); err != nil {
		return nil, err
	}
	if err := capSizes(m, maxPages); err != nil {
		return nil, err
	}
	out := &Module{HasStart: m.Start != wasm.None}
	r := &rewriter{Module: m, refuel: uint32(len(m.Imports)), refs: map[uint32]uint32{}, blockTypes: map[uint32]uint32{}}
	r.moveFuncs()
	out.Globals = r.exportState()
	r.fuel, r.stack, r.unsaved, r.denied = r.counter(Fuel), r.counter(Stack), r.counter(Unsaved), r.counter(Denied)
	f := function{rewriter: r}
	for i := range m.Code {
		f.rewrite(&m.Code[i], m.Funcs[int(r.refuel)+i])
	}
	m.Funcs = slices.Insert(m.Funcs, int(r.refuel), r.addType(wasm.FuncType{}))
	m.Imports = make([]wasm.Import, r.refuel+1)
	for i := range m.Imports {
		m.Imports[i] = wasm.Import{Module: ImportModule, Name: strconv.Itoa(i)}
		out.Imports = append(out.Imports, m.TypeOf(uint32(i)))
	}
	out.Data = r.takeData()
	out.Binary = m.Encode()
	return out, nil
}

func checkNames(m *wasm.Module) error {
	for _, e := range m.Exports {
		if strings.HasPrefix(e.Name, prefix) {
			return fmt.Errorf("it exports %q, but names that start with %q are the host's", e.Name, prefix)
		}
	}
	return nil
}

func capSizes(m *wasm.Module, maxPages uint32) error {
	for i := range m.Tables {
		m.Tables[i].Max = min(m.Tables[i].Max, wasm.MaxTableSize)
	}
	if m.Memory == nil {
		return nil
	}
	if m.Memory.Min > maxPages {
		return fmt.Errorf("it starts with %d KiB of memory, and the limit is %d KiB", m.Memory.Min*64, maxPages*64)
	}
	m.Memory.Max = min(m.Memory.Max, maxPages)
	return nil
}

// moved returns a function's new index, after the import for refuelling has been inserted.
func (r *rewriter) moved(fn uint32) uint32 {
	if fn >= r.refuel && fn != wasm.None {
		return fn + 1
	}
	return fn
}

func (r *rewriter) moveFuncs() {
	for i, e := range r.Exports {
		if e.Kind == wasm.KindFunc {
			r.Exports[i].Index = r.moved(e.Index)
		}
	}
	for _, e := range r.Elems {
		for i, fn := range e.Funcs {
			e.Funcs[i] = r.moved(fn)
		}
	}
	for i, g := range r.Globals {
		if g.Init.Op == wasm.OpRefFunc {
			r.Globals[i].Init.A = r.moved(g.Init.A)
		}
	}
}

func (r *rewriter) export(name string, kind byte, index uint32) {
	r.Exports = append(r.Exports, wasm.Export{Name: name, Kind: kind, Index: index})
}

func (r *rewriter) exportState() (globals []string) {
	if r.Memory != nil {
		r.export(Memory, wasm.KindMemory, 0)
	}
	if r.Start != wasm.None {
		r.export(Start, wasm.KindFunc, r.moved(r.Start))
		r.Start = wasm.None
	}
	for i, g := range r.Globals {
		if g.Mutable && saved(g.Type) {
			globals = append(globals, prefix+strconv.Itoa(i))
			r.export(globals[len(globals)-1], wasm.KindGlobal, uint32(i))
		}
	}
	return globals
}

// saved reports whether a snapshot holds a global of this type.
func saved(t wasm.Type) bool { return !t.IsRef() && t != wasm.V128 }

func (r *rewriter) addGlobal(g wasm.Global) uint32 {
	r.Globals = append(r.Globals, g)
	return uint32(len(r.Globals) - 1)
}

func (r *rewriter) addType(t wasm.FuncType) uint32 {
	r.Types = append(r.Types, t)
	return uint32(len(r.Types) - 1)
}

func (r *rewriter) counter(name string) uint32 {
	i := r.addGlobal(wasm.Global{Type: wasm.I64, Mutable: true, Init: wasm.Const{Raw: new(wasm.Writer).I64(0).Bytes}})
	r.export(name, wasm.KindGlobal, i)
	return i
}

// takeData removes and returns the active data segments. If the code refers to segments by index, each is replaced with an empty
// passive segment, which is what an active segment becomes once it has been written.
func (r *rewriter) takeData() (active []wasm.Data) {
	for i, d := range r.Data {
		if d.Mode == wasm.Active {
			active, r.Data[i] = append(active, d), wasm.Data{Mode: wasm.Passive}
		}
	}
	if !r.usesData {
		r.Data = nil
	}
	return active
}
