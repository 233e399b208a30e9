package wasm

import "slices"

const splitIt = "split it up (in Go it is usually a large map or slice literal: embed that data as a file, and parse it)"

// A validator checks the types of function bodies, one after another, and measures how hard they are to compile.
type validator struct {
	operands
	d       *decoder
	m       *Module
	fn      uint32
	vars    []Type
	globals int // the mutable ones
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
		// Checking on the way bounds our own work too: a branch or a call can name many values.
		if v.tally.add(in.Op); in.Op <= OpCallIndirect && v.complexity() > maxFuncComplexity {
			refuse("function %d is too complex to compile: %d bytes with %d locals pass the limit of %d units; %s",
				v.fn, len(c.Body), len(v.vars), maxFuncComplexity, splitIt)
		}
	}
	if v.more() {
		v.fail("code after the function's end")
	}
	if v.d.complexity += v.complexity(); v.d.complexity > maxModuleComplexity {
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
	v.tally.code += 32 // even an empty run is kept
	for range l.Count {
		v.vars = append(v.vars, l.Type)
	}
	return l
}

func (v *validator) check(in *Instr) {
	switch op := in.Op; {
	case op <= OpCallIndirect:
		v.control(in)
	case op <= OpGlobalSet:
		v.variable(in)
	case op <= OpTableSet, op >= OpRefNull && op <= OpRefFunc, op >= OpTableInit && op <= OpTableFill:
		v.reference(in)
	case op == OpMemoryInit, op == OpDataDrop:
		v.inRange(in.A, max(v.d.dataCount, 0), "data segment")
	}
	s := shapeOf(in.Op)
	switch s.imm {
	case immMemory, immMemoryLane, immZeros, immIndexZero:
		v.inRange(0, v.d.memories(), "memory")
	}
	v.pop(s.in...)
	v.push(s.out...)
}

func (v *validator) control(in *Instr) {
	switch in.Op {
	case OpUnreachable:
		v.unreachable()
	case OpBlock, OpLoop, OpIf:
		if in.Op == OpIf {
			v.pop(I32)
		}
		t := v.blockType(in)
		v.tally.code += len(t.Params) + len(t.Results)
		v.pop(t.Params...)
		v.open(in.Op, t)
	case OpElse:
		f := v.close()
		if f.op != OpIf {
			v.fail("else without if")
		}
		v.open(OpElse, f.FuncType)
	case OpEnd:
		f := v.close()
		if f.op == OpIf && !slices.Equal(f.Params, f.Results) {
			v.fail("type mismatch: if without else")
		}
		v.push(f.Results...)
	case OpBr:
		v.pop(v.label(in.A)...)
		v.unreachable()
	case OpBrIf:
		v.pop(I32)
		v.pop(v.label(in.A)...)
		v.push(v.label(in.A)...)
	case OpBrTable:
		v.branchTable(in.Labels)
	case OpReturn:
		v.pop(v.frames[0].Results...)
		v.unreachable()
	case OpCall:
		v.call(v.m.TypeOf(v.inRange(in.A, len(v.m.Funcs), "function")))
	case OpCallIndirect:
		if v.table(in.B) != FuncRef {
			v.fail("type mismatch: call through a table of externref")
		}
		v.pop(I32)
		v.call(v.m.Types[v.inRange(in.A, len(v.m.Types), "type")])
	}
}

func (v *validator) blockType(in *Instr) FuncType {
	switch {
	case in.Value >= 0:
		return v.m.Types[v.inRange(uint32(in.Value), len(v.m.Types), "type")]
	case in.Type != unknown:
		return FuncType{Results: []Type{in.Type}}
	}
	return FuncType{}
}

func (v *validator) branchTable(labels []uint32) {
	v.pop(I32)
	arity := len(v.label(labels[0]))
	for _, l := range labels {
		if len(v.label(l)) != arity {
			v.fail("type mismatch: br_table's labels differ")
		}
		v.peek(v.label(l))
	}
	v.tally.code, v.tally.edges = v.tally.code+6*len(labels), v.tally.edges+len(labels)
	v.unreachable()
}

func (v *validator) call(t FuncType) {
	v.pop(t.Params...)
	v.push(t.Results...)
	v.tally.code += 2 + len(t.Params) + len(t.Results)
	v.tally.calls++
}

func (v *validator) variable(in *Instr) {
	switch in.Op {
	case OpDrop:
		v.popAny()
	case OpSelect:
		v.pop(I32)
		a, b := v.popAny(), v.popAny()
		if a.IsRef() || b.IsRef() || a != b && a != unknown && b != unknown {
			v.fail("type mismatch: select of %v and %v", b, a)
		}
		v.push(max(a, b))
	case OpSelectTyped:
		v.pop(in.Type, in.Type, I32)
		v.push(in.Type)
	case OpLocalGet, OpLocalSet, OpLocalTee:
		t := v.vars[v.inRange(in.A, len(v.vars), "local")]
		if in.Op != OpLocalGet {
			v.pop(t)
		}
		if in.Op != OpLocalSet {
			v.push(t)
		}
	case OpGlobalGet, OpGlobalSet:
		switch g := &v.m.Globals[v.inRange(in.A, len(v.m.Globals), "global")]; {
		case in.Op == OpGlobalGet:
			v.push(g.Type)
		case g.Mutable:
			v.pop(g.Type)
		default:
			v.fail("global %d is immutable", in.A)
		}
	}
}

func (v *validator) reference(in *Instr) {
	switch in.Op {
	case OpRefNull:
		v.push(in.Type)
	case OpRefIsNull:
		if t := v.popAny(); !t.IsRef() && t != unknown {
			v.fail("type mismatch: %v is not a reference", t)
		}
		v.push(I32)
	case OpRefFunc:
		if !v.d.declared[in.A] {
			v.fail("undeclared function reference %d", in.A)
		}
		v.push(FuncRef)
	case OpTableGet:
		v.pop(I32)
		v.push(v.table(in.A))
	case OpTableSet:
		v.pop(I32, v.table(in.A))
	case OpTableGrow:
		v.pop(v.table(in.A), I32)
		v.push(I32)
	case OpTableSize:
		v.table(in.A)
		v.push(I32)
	case OpTableFill:
		v.pop(I32, v.table(in.A), I32)
	case OpTableCopy:
		v.same(v.table(in.A), v.table(in.B))
	case OpTableInit:
		v.same(v.table(in.B), v.elem(in.A))
	case OpElemDrop:
		v.elem(in.A)
	}
}

func (v *validator) table(i uint32) Type {
	return v.m.Tables[v.inRange(i, len(v.m.Tables), "table")].Type
}

func (v *validator) elem(i uint32) Type {
	return v.m.Elems[v.inRange(i, len(v.m.Elems), "element segment")].Type
}
