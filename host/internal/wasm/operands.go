package wasm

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

// label returns what a branch to the block at this depth carries.
func (o *operands) label(depth uint32) []Type {
	f := &o.frames[len(o.frames)-1-int(o.inRange(depth, len(o.frames), "label"))]
	if f.op == OpLoop {
		return f.Params
	}
	return f.Results
}
