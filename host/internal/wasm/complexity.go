package wasm

// A tally measures how hard a function is to compile. One unit of complexity stands for about half a KiB, and a few
// microseconds, in wazero's compiler, on the worst code that we could build of each kind. The code that metering adds
// is counted too.
type tally struct {
	code     int // the work that grows with the length alone
	controls int // instructions after which metering may add a branch
	branches int // the compiler compares branches with one another, so their cost is quadratic
	edges    int // control-flow edges, along each of which every value may have to be moved
	calls    int // after each call, every mutable global is loaded again
}

// A weight is what one instruction adds to a tally.
type weight struct{ code, branches, edges uint8 }

// complexity returns the function's total. locals counts its locals and operands, and globals the mutable globals, which
// compilers track like locals.
func (t *tally) complexity(locals, globals int) int64 {
	charges := min(t.controls, t.code/100)
	values, branches, edges := int64(locals+globals), int64(t.branches+charges), int64(t.edges+charges+1)
	return int64(t.code) + int64(t.calls)*int64(globals)/2 + branches*branches/150 + edges*(values+values*values/1000)
}

func (t *tally) add(op Op) {
	w := shapeOf(op).weight
	t.code, t.branches, t.edges = t.code+int(w.code), t.branches+int(w.branches), t.edges+int(w.edges)
	if op <= OpReturn {
		t.controls++
	}
}

func weigh(op Op, s *shape) weight {
	switch op {
	case OpNop, OpEnd, OpDrop, OpLocalGet, OpLocalSet, OpLocalTee:
		return weight{}
	case OpI32Const, OpI64Const:
		return weight{code: 1}
	case OpBrTable, OpUnreachable, OpGlobalGet, OpGlobalSet, OpCall:
		return weight{code: 4}
	case OpBlock, OpBr, OpBrIf, OpElse, OpReturn:
		return weight{8, 1, 1}
	case OpIf:
		return weight{20, 1, 2}
	case OpLoop:
		return weight{40, 3, 3}
	case OpCallIndirect:
		return weight{code: 30}
	case OpMemoryGrow, OpMemoryInit, OpMemoryCopy, OpMemoryFill, OpTableInit, OpTableCopy, OpTableGrow, OpTableFill:
		return weight{100, 4, 6}
	}
	switch {
	case s.imm == immMemory:
		return weight{code: 10}
	case op >= 0x6d && op <= 0x70, op >= 0x7f && op <= 0x82: // divisions and remainders check their operands
		return weight{code: 12}
	case op >= OpI32Eq-1 && op <= 0x8a, op == 0xa7, op == 0xac, op == OpI64ExtendU: // comparisons, and other integer work
		return weight{code: 2}
	}
	return weight{code: 14}
}
