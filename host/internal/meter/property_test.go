package meter_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

// programs is the number of random programs to try. The build tag "tools" raises it.
var programs = 50

const callsEach = 4

func eachProgram(t *testing.T, test func(t *testing.T, program []byte)) {
	for seed := range uint64(programs) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, wasmtest.Program(seed)) })
	}
}

func TestRewritingChangesNoResult(t *testing.T) {
	traps := 0
	eachProgram(t, func(t *testing.T, program []byte) {
		before, after := plain(t, program), metered(t, program)
		for i := range uint64(callsEach) {
			want := before.run(t, i, 77*i+1)
			if diff := cmp.Diff(want, after.run(t, i, 77*i+1)); diff != "" {
				t.Fatalf("call %d (-original +rewritten):\n%s", i, diff)
			}
			if want.Trap != "" {
				traps++
			}
		}
	})
	if traps > programs*callsEach/2 {
		t.Errorf("%d calls trapped, so the programs show little", traps)
	}
}

func TestEveryReturnRestoresTheStack(t *testing.T) {
	eachProgram(t, func(t *testing.T, program []byte) {
		in := metered(t, program)
		for i := range uint64(callsEach) {
			before := in.get(meter.Stack)
			if e := in.run(t, i, 77*i+1); e.Trap == "" && in.get(meter.Stack) != before {
				t.Fatalf("call %d left the stack at %d, want %d", i, in.get(meter.Stack), before)
			}
		}
	})
}

// counting returns an instance that adds one to its global "count" before each instruction of a kind.
func counting(t *testing.T, program []byte, counts func(wasm.Op) bool) instance {
	m := decode(t, program)
	count := uint32(len(m.Globals))
	m.Globals = append(m.Globals, wasm.Global{Type: wasm.I64, Mutable: true, Init: wasm.Const{Raw: wasmtest.Code().I64(0).Bytes}})
	m.Exports = append(m.Exports, wasm.Export{Name: "count", Kind: wasm.KindGlobal, Index: count})
	for i, c := range m.Code {
		w := wasmtest.Code()
		for in := range c.Instrs() {
			if counts(in.Op) {
				w.Op(wasm.OpGlobalGet, count).I64(1).Op(wasm.OpI64Add).Op(wasm.OpGlobalSet, count)
			}
			w.Raw(c.Body[in.From:in.To]...)
		}
		m.Code[i].Body = w.Bytes
	}
	return plain(t, m.Encode())
}

func (in instance) count(t *testing.T, a, b uint64) int64 {
	before := in.get("count")
	in.run(t, a, b)
	return in.get("count") - before
}

func becomesCode(op wasm.Op) bool {
	return op != wasm.OpNop && op != wasm.OpBlock && op != wasm.OpLoop && op != wasm.OpEnd
}

func grows(op wasm.Op) bool { return op == wasm.OpMemoryGrow }

func TestFuelCoversTheInstructionsRun(t *testing.T) {
	// A call may return at once after paying for the longest path. Growing the memory by up to three pages is charged separately.
	const mostPerCall, slack, mostPerGrowth, mostOverall = 8, 120, 500 + 3<<10, 4
	var allFuel, allCount int64
	eachProgram(t, func(t *testing.T, program []byte) {
		all, growths, in := counting(t, program, becomesCode), counting(t, program, grows), metered(t, program)
		for i := range uint64(callsEach) {
			count, grown, fuel := all.count(t, i, 77*i+1), growths.count(t, i, 77*i+1), in.get(meter.Fuel)
			trapped := in.run(t, i, 77*i+1).Trap != ""
			fuel -= in.get(meter.Fuel)
			if fuel < count || !trapped && fuel > mostPerCall*count+slack+mostPerGrowth*grown {
				t.Fatalf("call %d ran %d instructions for %d fuel", i, count, fuel)
			}
			allFuel, allCount = allFuel+fuel, allCount+count
		}
	})
	t.Logf("%d fuel for %d instructions", allFuel, allCount)
	if allFuel > mostOverall*allCount {
		t.Errorf("want at most %d fuel for each", mostOverall)
	}
}
