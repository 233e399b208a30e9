package host

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// A hostile module uses up a resource that an engine alone does not limit. Its twin, the control, does the same at a harmless size.
type hostile struct {
	name       string
	make       func(n int) []byte
	twin, size int
	kind       FaultKind
	text       string
}

const endless = -1

func repeated(n int, w *wasm.Writer) []byte { return bytes.Repeat(w.Bytes, n) }

// looping runs w once, or without end.
func looping(w *wasm.Writer, change func(*wasm.Module)) func(int) []byte {
	return func(n int) []byte {
		if n == endless {
			return changed(tiny(forever(w)), change)
		}
		return changed(tiny(code().Raw(w.Bytes...)), change)
	}
}

func withTable(size uint32) func(*wasm.Module) {
	return func(m *wasm.Module) {
		m.Tables = []wasm.Table{{Type: wasm.FuncRef, Size: wasm.Size{Min: size, Max: wasm.None}}}
	}
}

// recursing calls itself n deep, with values that stay live across the call.
func recursing(values int) func(int) []byte {
	const load, store, sub = 0x29, 0x37, 0x6b
	return func(n int) []byte {
		w := code().Op(wasm.OpLocalGet, 0).Op(wasm.OpIf).Raw(wasm.EmptyBlock)
		for i := range uint32(values) {
			w.I32(0).Op(load, 3, 8*i).Op(wasm.OpLocalSet, 1+i)
		}
		w.Op(wasm.OpLocalGet, 0).I32(1).Op(sub).Op(wasm.OpCall, fnHook+1)
		for i := range uint32(values) {
			w.I32(0).Op(wasm.OpLocalGet, 1+i).Op(store, 3, 8*i)
		}
		return changed(tiny(code().I32(int32(n)).Op(wasm.OpCall, fnHook+1)), func(m *wasm.Module) {
			m.Funcs = append(m.Funcs, typeHook)
			m.Code = append(m.Code, body(w.Op(wasm.OpEnd), wasm.Locals{Count: uint32(values), Type: wasm.I64}))
		})
	}
}

// callTree makes 2^n calls with no loop and a shallow stack.
func callTree(n int) []byte {
	return changed(tiny(code().Op(wasm.OpCall, fnHook+1)), func(m *wasm.Module) {
		for range n {
			next := uint32(len(m.Funcs) + 1)
			addFunc(m, code().Op(wasm.OpCall, next).Op(wasm.OpCall, next))
		}
		addFunc(m, code())
	})
}

func liveAcrossBranches(n int) []byte {
	w := code().Raw(repeated(n, code().Op(wasm.OpLocalGet, 0).Op(wasm.OpIf).Raw(wasm.EmptyBlock).Op(wasm.OpEnd))...)
	for i := range uint32(n) {
		w.I32(0).Op(wasm.OpLocalGet, i).Op(0x36, 2, 0)
	}
	return tiny(w, wasm.Locals{Count: uint32(n), Type: wasm.I32}).Encode()
}

func hostiles() []hostile {
	null := code().Op(wasm.OpRefNull).Raw(byte(wasm.FuncRef)).Bytes
	unchanged := func(*wasm.Module) {}
	return []hostile{
		{"a loop that never calls the host", looping(code(), unchanged), 1, endless, FaultFuel, "start ran out of fuel"},
		{"recursion with no loop", callTree, 5, 60, FaultFuel, "start ran out of fuel"},
		{"endless recursion", recursing(0), 1000, endless, FaultStack, "overflowed its stack"},
		{"endless recursion with large frames", recursing(2000), 10, endless, FaultStack, "overflowed its stack"},
		{"a huge table", func(n int) []byte { return changed(tiny(code()), withTable(uint32(n))) }, 1000, 1e8, FaultRefused, "table entries"},
		{"a table grown huge", func(n int) []byte {
			w := code().Raw(null...).I32(int32(n)).Op(wasm.OpTableGrow, 0).I32(-1).Op(wasm.OpI32Eq)
			return changed(tiny(w.Op(wasm.OpIf).Raw(wasm.EmptyBlock).Op(wasm.OpUnreachable).Op(wasm.OpEnd)), withTable(0))
		}, 1000, 2e7, FaultTrap, "unreachable"},
		{"millions of locals", func(n int) []byte { return tiny(code(), wasm.Locals{Count: uint32(n), Type: wasm.I64}).Encode() }, 100, 1e7, FaultRefused, "too many locals"},
		{"locals live across branches", liveAcrossBranches, 50, 2000, FaultRefused, "too complex"},
		{"a count larger than the file", func(n int) []byte {
			m := tiny(code())
			m.Data[0].Bytes = append(m.Data[0].Bytes, 0, 0, 0, 0)
			binary := m.Encode()
			if n > 0 { // the data section's count, and the start of its segment
				copy(binary[len(binary)-len(m.Data[0].Bytes)-6:], code().U32(uint32(n)).Bytes)
			}
			return binary
		}, 0, 1 << 30, FaultRefused, "declares 1073741824 data segments"},
		{"writing the fuel counter", func(n int) []byte {
			return changed(tiny(code().I64(1<<60).Op(wasm.OpGlobalSet, uint32(n))), func(m *wasm.Module) {
				m.Globals = []wasm.Global{{Type: wasm.I64, Mutable: true, Init: wasm.Const{Raw: code().I64(0).Bytes}}}
			})
		}, 0, 1, FaultRefused, "unknown global 1"},
		{"a start function that loops", func(n int) []byte {
			return changed(tiny(code()), func(m *wasm.Module) {
				m.Start = addFunc(m, code().Op(wasm.OpLoop).Raw(wasm.EmptyBlock).I32(int32(n)).Op(wasm.OpBrIf, 0).Op(wasm.OpEnd))
			})
		}, 0, endless, FaultFuel, "init ran out of fuel"},
		{"filling all memory without end", looping(code().I32(0).I32(1).I32(64<<20).Op(wasm.OpMemoryFill, 0), func(m *wasm.Module) { m.Memory.Min = 1024 }),
			1, endless, FaultFuel, "ran out of fuel"},
		{"filling a table without end", looping(code().I32(0).Raw(null...).I32(1e5).Op(wasm.OpTableFill, 0), withTable(1e5)), 1, endless, FaultFuel, "ran out of fuel"},
		{"growing memory without end", looping(code().I32(1).Op(wasm.OpMemoryGrow, 0).Op(wasm.OpDrop), unchanged), 1, endless, FaultFuel, "ran out of fuel"},
		{"making references without end", looping(code().Op(wasm.OpRefFunc, fnHook).Op(wasm.OpGlobalSet, 0), func(m *wasm.Module) {
			m.Globals = []wasm.Global{{Type: wasm.FuncRef, Mutable: true, Init: wasm.Const{Raw: null}}}
		}), 1, endless, FaultFuel, "ran out of fuel"},
		{"calling the host without end", looping(code().I32(100).I32(int32(len(task("").Append(nil)))).Op(wasm.OpCall, fnRead), unchanged),
			1, endless, FaultFuel, "ran out of fuel"},
		{"a pointer outside memory", func(n int) []byte { return tiny(code().I32(int32(n)).I32(0).Op(wasm.OpCall, fnWrite)).Encode() },
			wasm.PageSize, -1, FaultTrap, "outside its memory"},
	}
}

// This test uses less fuel than the default, to be quick. BenchmarkHostile measures time and memory under the default limits.
func TestHostileModules(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := Config{Engine: engine, Limits: Limits{Fuel: 1e8}}
		for _, h := range hostiles() {
			t.Run(h.name, func(t *testing.T) {
				if err := play(h.make(h.twin), c); err != nil {
					t.Errorf("its harmless twin: %v", err)
				}
				wantFault(t, play(h.make(h.size), c), h.kind, h.text)
			})
		}
	})
}

// spinning returns an instance whose hook calls the exec effect, and then loops with no practical limit.
func spinning(t *testing.T, engine string, limits Limits, began func()) (*Module, *Instance) {
	manifest := (&abi.Manifest{Hooks: []abi.Hook{abi.HookStart}, Effects: []abi.Effect{abi.EffectExec}}).Append(nil)
	exec := (&abi.EffectCall{Exec: &abi.ExecCall{}}).Append(nil)
	hook := code().I32(100).I32(int32(len(exec))).Op(wasm.OpCall, fnRead).Op(wasm.OpDrop).Raw(forever(code()).Bytes...)
	limits.Fuel = 1 << 60
	m := load(t, changed(tiny(hook), func(m *wasm.Module) {
		m.Types = append(m.Types, wasm.FuncType{Params: m.Types[typeSpan].Params, Results: []wasm.Type{wasm.I32}})
		m.Imports[fnRead].Name, m.Funcs[fnRead] = abi.ImportEffect, uint32(len(m.Types)-1)
		m.Data = []wasm.Data{{Bytes: manifest}, {Offset: 100, Bytes: exec}}
		m.Code[0] = body(code().I32(0).I32(int32(len(manifest))).Op(wasm.OpCall, fnWrite))
	}), Config{Engine: engine, Limits: limits})
	return m, start(t, m, Effects{abi.EffectExec: func(context.Context, *abi.EffectCall) (*abi.EffectReply, error) {
		began()
		return nil, nil
	}})
}

func TestASpinningGuestLetsTheCollectorRunAndCanBeCancelled(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		ctx, cancel := context.WithCancelCause(t.Context())
		collected := errors.New("collected")
		_, in := spinning(t, engine, Limits{}, func() {
			time.AfterFunc(10*time.Millisecond, func() {
				runtime.GC() // a collection waits for every goroutine, including the guest's
				cancel(collected)
			})
		})
		if _, err := in.Call(ctx, task("")); !errors.Is(err, collected) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheDeadlineIsTheBackstop(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		_, in := spinning(t, engine, Limits{Timeout: 20 * time.Millisecond}, func() {})
		_, err := in.Call(t.Context(), task(""))
		wantFault(t, err, FaultTimeout, "ran for more than 20ms")
	})
}
