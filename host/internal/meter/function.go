package meter

import "github.com/cavesson-dev/cavesson/host/internal/wasm"

// A function holds the state for rewriting one function body, and is reused for the next.
type function struct {
	*rewriter
	plan    plan
	out     wasm.Writer
	scratch uint32 // an added i32 local
	depth   uint32 // how many of the original body's blocks are open
}

// frameWeight estimates the bytes of a native stack frame, as an upper bound for ordinary code. The body's size counts because a compiler
// may give every intermediate value a slot of its own.
func frameWeight(c *wasm.Code) int64 { return int64(128 + 16*(c.Vars+c.MaxStack) + len(c.Body)/4) }

func (f *function) rewrite(c *wasm.Code, typeIndex uint32) {
	f.out, f.scratch, f.depth = wasm.Writer{Bytes: make([]byte, 0, len(c.Body)*5/4+64)}, uint32(c.Vars), 0
	f.charge(f.plan.make(c))
	// A function that calls nothing is not counted: it adds only one frame, whose size the static limits bound.
	if c.Calls {
		f.enter(frameWeight(c))
	}
	// The body becomes a block, so that every way out of it passes the code that follows.
	f.openBlock(typeIndex)
	steps := f.plan.steps
	for in := range c.Instrs() {
		f.instr(in, c.Body[in.From:in.To])
		if !isStep(in.Op) {
			continue
		}
		if in.Op == wasm.OpLoop {
			f.charge(steps[0].charge)
		} else if steps[0].charge > 0 {
			f.debit(steps[0].charge)
		}
		steps = steps[1:]
	}
	if c.Calls {
		f.out.Op(wasm.OpGlobalGet, f.stack).I64(frameWeight(c)).Op(wasm.OpI64Add).Op(wasm.OpGlobalSet, f.stack)
	}
	c.Locals, c.Body = append(c.Locals, wasm.Locals{Count: 1, Type: wasm.I32}), f.out.Op(wasm.OpEnd).Bytes
}

func (f *function) openBlock(typeIndex uint32) {
	t, ok := f.blockTypes[typeIndex]
	if !ok {
		t = f.addType(wasm.FuncType{Results: f.Types[typeIndex].Results})
		f.blockTypes[typeIndex] = t
	}
	f.out.Op(wasm.OpBlock).Signed(int64(t))
}

func (f *function) instr(in *wasm.Instr, raw []byte) {
	switch in.Op {
	case wasm.OpBlock, wasm.OpLoop, wasm.OpIf:
		f.depth++
	case wasm.OpEnd:
		f.depth--
	case wasm.OpReturn:
		f.out.Op(wasm.OpBr, f.depth)
		return
	case wasm.OpCall:
		f.out.Op(wasm.OpCall, f.moved(in.A))
		return
	case wasm.OpRefFunc:
		f.out.Op(wasm.OpGlobalGet, f.ref(in.A))
		return
	case wasm.OpMemoryGrow:
		f.grow(raw)
		return
	case wasm.OpMemoryInit:
		f.usesData = true
		f.chargeLength(wasm.OpI64ShrU, 2)
	case wasm.OpMemoryCopy, wasm.OpMemoryFill:
		f.chargeLength(wasm.OpI64ShrU, 2)
	case wasm.OpTableCopy, wasm.OpTableFill, wasm.OpTableInit, wasm.OpTableGrow:
		f.chargeLength(wasm.OpI64Shl, 2)
		f.set(f.unsaved)
	case wasm.OpDataDrop:
		f.usesData = true
		f.set(f.unsaved)
	case wasm.OpTableSet, wasm.OpElemDrop:
		f.set(f.unsaved)
	case wasm.OpGlobalSet:
		if !saved(f.Globals[in.A].Type) {
			f.set(f.unsaved)
		}
	}
	f.out.Raw(raw...)
}

// ref returns a constant global that holds a reference to fn. wazero keeps memory for every ref.func that it executes.
func (f *function) ref(fn uint32) uint32 {
	g, ok := f.refs[fn]
	if !ok {
		g = f.addGlobal(wasm.Global{Type: wasm.FuncRef, Init: wasm.Const{Instr: wasm.Instr{Op: wasm.OpRefFunc, A: f.moved(fn)}}})
		f.refs[fn] = g
	}
	return g
}

func (f *function) grow(raw []byte) {
	f.chargeLength(wasm.OpI64Shl, 10)
	f.out.Raw(raw...).Op(wasm.OpLocalTee, f.scratch).I32(-1).Op(wasm.OpI32Eq).Op(wasm.OpIf).Raw(wasm.EmptyBlock)
	f.set(f.denied)
	f.out.Op(wasm.OpEnd).Op(wasm.OpLocalGet, f.scratch)
}

func (f *function) set(flag uint32) { f.out.I64(1).Op(wasm.OpGlobalSet, flag) }

func (f *function) enter(weight int64) {
	f.out.Op(wasm.OpGlobalGet, f.stack).I64(weight)
	f.subtract(f.stack).Op(wasm.OpUnreachable).Op(wasm.OpEnd)
}

func (f *function) charge(fuel int64) {
	f.out.Op(wasm.OpGlobalGet, f.fuel).I64(fuel)
	f.subtract(f.fuel).Op(wasm.OpCall, f.refuel).Op(wasm.OpEnd)
}

// debit takes fuel without checking whether any is left. That is safe, because without a loop or a call the guest can only run
// the rest of the functions that are already on the stack, and the stack limit bounds their size.
func (f *function) debit(fuel int64) {
	f.out.Op(wasm.OpGlobalGet, f.fuel).I64(fuel).Op(wasm.OpI64Sub).Op(wasm.OpGlobalSet, f.fuel)
}

// chargeLength charges for the length on top of the operand stack, scaled by a shift.
func (f *function) chargeLength(shift wasm.Op, bits int64) {
	f.out.Op(wasm.OpLocalTee, f.scratch).Op(wasm.OpGlobalGet, f.fuel)
	f.out.Op(wasm.OpLocalGet, f.scratch).Op(wasm.OpI64ExtendU).I64(bits).Op(shift)
	f.subtract(f.fuel).Op(wasm.OpCall, f.refuel).Op(wasm.OpEnd)
}

// subtract stores the difference of the two operands in a counter, and opens an if for when that is negative.
func (f *function) subtract(counter uint32) *wasm.Writer {
	f.out.Op(wasm.OpI64Sub).Op(wasm.OpGlobalSet, counter)
	return f.out.Op(wasm.OpGlobalGet, counter).I64(0).Op(wasm.OpI64LtS).Op(wasm.OpIf).Raw(wasm.EmptyBlock)
}
