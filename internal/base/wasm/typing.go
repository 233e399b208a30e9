package wasm

import "slices"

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

// operands is the stack of types that validation keeps in place of values, divided among the open blocks.
type operands struct {
	*reader
	stack   []Type
	frames  []frame
	highest int
}

type frame struct {
	FuncType
	op          Op
	floor       int // the stack's height when the block opened
	unreachable bool
}

func (o *operands) top() *frame { return &o.frames[len(o.frames)-1] }

func (o *operands) push(types ...Type) {
	if o.stack = append(o.stack, types...); len(o.stack) > o.highest {
		o.highest = len(o.stack)
		limit(o.highest, maxStackDepth, "operands at once")
	}
}

func (o *operands) popAny() Type {
	if f := o.top(); len(o.stack) == f.floor {
		if !f.unreachable {
			o.fail("type mismatch: an operand is missing")
		}
		return unknown
	}
	t := o.stack[len(o.stack)-1]
	o.stack = o.stack[:len(o.stack)-1]
	return t
}

func (o *operands) pop(types ...Type) {
	// Unreachable code may pop values that it never pushed. They count towards the height, since they cost the compiler work too.
	o.highest = max(o.highest, len(types))
	for i := len(types) - 1; i >= 0; i-- {
		o.same(types[i], o.popAny())
	}
}

func (o *operands) peek(types []Type) {
	stack := o.stack
	o.pop(types...)
	o.stack = stack
}

func (o *operands) same(want, got Type) {
	if got != want && got != unknown {
		o.fail("type mismatch: %v where %v is required", got, want)
	}
}

func (o *operands) open(op Op, t FuncType) {
	o.frames = append(o.frames, frame{FuncType: t, op: op, floor: len(o.stack)})
	if len(o.frames) > maxNesting {
		refuse("too many nested blocks: %d, and the limit is %d; %s", len(o.frames), maxNesting, splitIt)
	}
	o.push(t.Params...)
}

func (o *operands) close() frame {
	f := *o.top()
	o.pop(f.Results...)
	if len(o.stack) != f.floor {
		o.fail("type mismatch: operands are left over")
	}
	o.frames = o.frames[:len(o.frames)-1]
	return f
}

func (o *operands) unreachable() {
	f := o.top()
	o.stack, f.unreachable = o.stack[:f.floor], true
}

// label returns the types of the values that a branch to the block at this depth must pass.
func (o *operands) label(depth uint32) []Type {
	f := &o.frames[len(o.frames)-1-int(o.inRange(depth, len(o.frames), "label"))]
	if f.op == OpLoop {
		return f.Params
	}
	return f.Results
}
