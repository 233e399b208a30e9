package wasm

const splitIt = "split it up (in Go it is usually a large map or slice literal: embed that data as a file, and parse it)"

// A validator checks the types of function bodies, one after another, and measures how hard they are to compile.
type validator struct {
	operands
	d       *decoder
	m       *Module
	fn      uint32
	vars    []Type
	globals int // the number of mutable globals
	tally   tally
}

func newValidator(d *decoder) *validator {
	v := &validator{d: d, m: d.m, fn: uint32(len(d.m.Imports))}
	for _, g := range d.m.Globals {
		if g.Mutable {
			v.globals++
		}
	}
	return v
}

// next reads and checks the next function of the code section.
func (v *validator) next() Code {
	signature := v.m.TypeOf(v.d.inRange(v.fn, len(v.m.Funcs), "function"))
	v.operands = operands{reader: v.d.part(v.d.u32()), stack: v.stack[:0], frames: v.frames[:0]}
	limit(len(v.buf), maxBodyBytes, "bytes in one function")
	v.vars, v.tally = append(v.vars[:0], signature.Params...), tally{}
	c := Code{Locals: vector(v.reader, maxLocals, "locals in one function", v.locals)}
	c.Body = v.buf[v.pos:]

	v.open(OpBlock, FuncType{Results: signature.Results})
	var in Instr
	for len(v.frames) > 0 {
		v.instr(&in)
		v.check(&in)
		// Check the complexity limit as we go, to bound the validator's own work too: one branch or call can involve many values.
		v.tally.add(in.Op)
		if in.Op <= OpCallIndirect && v.complexity() > maxFuncComplexity {
			refuse("function %d is too complex to compile: %d bytes with %d locals pass the limit of %d units; %s",
				v.fn, len(c.Body), len(v.vars), maxFuncComplexity, splitIt)
		}
	}
	if v.more() {
		v.fail("code after the function's end")
	}
	v.d.complexity += v.complexity()
	if v.d.complexity > maxModuleComplexity {
		refuse("the module is too complex to compile: its functions together pass the limit of %d units; use less code", maxModuleComplexity)
	}
	v.fn++
	c.Vars, c.MaxStack, c.Calls = len(v.vars), v.highest, v.tally.calls > 0
	return c
}

func (v *validator) complexity() int64 { return v.tally.complexity(len(v.vars)+v.highest, v.globals) }

func (v *validator) locals() Locals {
	l := Locals{v.u32(), v.valueType()}
	if n := uint64(len(v.vars)) + uint64(l.Count); n > maxLocals {
		refuse("too many locals in one function: %d, and the limit is %d", n, maxLocals)
	}
	v.tally.code += 32 // even a declaration of zero locals takes memory in the compiler
	for range l.Count {
		v.vars = append(v.vars, l.Type)
	}
	return l
}

// A tally measures how hard a function is to compile. One unit of complexity stands for about half a KiB, and a few
// microseconds, in wazero's compiler, on the worst code that we could build of each kind. The code that metering adds
// is counted too.
type tally struct {
	code     int // the cost that is linear in the function's length
	controls int // instructions after which metering may add a branch
	branches int // the number of branches; the compiler compares them with one another, so their cost is quadratic
	edges    int // control-flow edges, along each of which every value may have to be moved
	calls    int // the number of calls; after each, every mutable global is loaded again
}

// A weight is how much one instruction adds to each count in a [tally], which measures how hard a function is to compile.
type weight struct{ code, branches, edges uint8 }

// complexity returns the function's total cost. locals counts its locals and operands; compilers track mutable globals the same way.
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
