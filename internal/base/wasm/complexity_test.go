package wasm_test

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

func repeating(locals uint32, globals int, w *wasm.Writer) func(*wasm.Module, int) {
	return func(m *wasm.Module, n int) {
		m.Globals, m.Code[0].Locals = repeat(wasmtest.Variable(), globals), []wasm.Locals{{Count: locals, Type: wasm.I32}}
		body(m, times(n, w))
	}
}

func get() *wasm.Writer { return code().Op(wasm.OpLocalGet, 0) }

func branch() *wasm.Writer { return get().Op(wasm.OpIf).Raw(wasm.EmptyBlock).Op(wasm.OpEnd) }

// Each shape strains a different part of a compiler.
func TestFunctionComplexityLimit(t *testing.T) {
	for _, c := range []struct {
		name  string
		most  int
		reach func(*wasm.Module, int)
	}{
		{"branches", 13218, repeating(1, 0, branch())},
		{"locals across branches", 150, repeating(2000, 0, branch())},
		{"loops", 4820, repeating(1, 0, code().Op(wasm.OpLoop).Raw(wasm.EmptyBlock).Op(wasm.OpEnd))},
		{"blocks", 15464, repeating(1, 0, code().Op(wasm.OpBlock).Raw(wasm.EmptyBlock).Op(wasm.OpEnd))},
		{"globals across calls", 3944, repeating(1, 1000, code().Op(wasm.OpCall, 0))},
		{"loads", 99_998, repeating(1, 0, get().Op(0x28, 2, 0).Op(0x28, 2, 0).Op(wasm.OpDrop))},
		{"growths", 3836, repeating(1, 0, get().Op(wasm.OpMemoryGrow, 0).Op(wasm.OpDrop))},
		{"labels", 285713, func(m *wasm.Module, n int) {
			body(m, code().I32(0).Op(wasm.OpBrTable, uint32(n-1)).Bytes, make([]byte, n))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantAccepted(t, changed(c.reach, c.most))
			wantRefusal(t, changed(c.reach, c.most+1), true, "pass the limit of 2000000 units; split it up")
		})
	}
}

func TestModuleComplexityLimit(t *testing.T) {
	copies := func(m *wasm.Module, n int) {
		repeating(2000, 0, branch())(m, 10)
		m.Funcs, m.Code = make([]uint32, n), repeat(m.Code[0], n)
	}
	wantAccepted(t, changed(copies, 722))
	wantRefusal(t, changed(copies, 723), true, "its functions together pass the limit of 100000000 units")
}
