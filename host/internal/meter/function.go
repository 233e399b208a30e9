package meter

import "github.com/cavesson-dev/cavesson/internal/base/wasm"

// A function holds the state for rewriting one function body, and is reused for the next.
type function struct {
	*rewriter
	plan    plan
	out     wasm.Writer
	scratch uint32 // the index of an i32 local that is added for temporary values
	depth   uint32 // how many of the original body's blocks are open
}

// frameWeight estimates the bytes of a native stack frame, as an upper bound for ordinary code. The body's size counts because a
// compiler may give every intermediate value a slot of its own.
func frameWeight(c *wasm.Code) int64 { return int64(128 + 16*(c.Vars+c.MaxStack) + len(c.Body)/4) }

func (f *function) rewrite(c *wasm.Code, typeIndex uint32) {
	f.out, f.scratch, f.depth = wasm.Writer{Bytes: make([]byte, 0, len(c.Body)*5/4+64)}, uint32(c.Vars), 0
	f.charge(f.plan.make(c))
	// Only a function that makes calls counts against the stack limit. Any other adds one frame, whose size validation has bounded.
	if c.Calls {
		f.enter(frameWeight(c))
	}
	// Wrap the body in a block, so that every way out of it reaches the code that gives back the frame's stack allowance.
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

// ref returns a constant global that refers to fn, for use in place of ref.func, since wazero retains memory each time that runs.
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

// debit emits code that subtracts fuel without checking whether any is left. That is safe: without a loop or a call, the guest can
// only run the rest of the functions that are already on the stack, and the stack limit bounds their size.
func (f *function) debit(fuel int64) {
	f.out.Op(wasm.OpGlobalGet, f.fuel).I64(fuel).Op(wasm.OpI64Sub).Op(wasm.OpGlobalSet, f.fuel)
}

// chargeLength emits code that charges fuel for a bulk instruction: the length on top of the operand stack, shifted by bits.
func (f *function) chargeLength(shift wasm.Op, bits int64) {
	f.out.Op(wasm.OpLocalTee, f.scratch).Op(wasm.OpGlobalGet, f.fuel)
	f.out.Op(wasm.OpLocalGet, f.scratch).Op(wasm.OpI64ExtendU).I64(bits).Op(shift)
	f.subtract(f.fuel).Op(wasm.OpCall, f.refuel).Op(wasm.OpEnd)
}

// subtract emits code that stores the difference of two operands in the global counter, and opens an `if` that runs if it is negative.
func (f *function) subtract(counter uint32) *wasm.Writer {
	f.out.Op(wasm.OpI64Sub).Op(wasm.OpGlobalSet, counter)
	return f.out.Op(wasm.OpGlobalGet, counter).I64(0).Op(wasm.OpI64LtS).Op(wasm.OpIf).Raw(wasm.EmptyBlock)
}

// Fuel is paid in advance, at a function's entry, at each loop's head, and wherever the longest path to the next charge
// costs more than maxUnpaid. So no instruction runs unpaid, few charges are needed, and a path that is cut short
// overpays by a bounded amount.
const (
	maxUnpaid  = 100
	chargeCost = 8 // the fuel for executing a charge itself
)

// cost returns an instruction's fuel, roughly in proportion to its time. The simplest cost 1. Bulk instructions also pay by length.
func cost(op wasm.Op) int64 {
	switch op {
	case wasm.OpNop, wasm.OpBlock, wasm.OpLoop, wasm.OpEnd:
		return 0
	case wasm.OpBrTable:
		return 5
	case wasm.OpCall:
		return 10
	case wasm.OpCallIndirect, wasm.OpMemoryCopy, wasm.OpMemoryFill, wasm.OpMemoryInit,
		wasm.OpTableCopy, wasm.OpTableFill, wasm.OpTableInit:
		return 20
	case 0x6d, 0x6e, 0x6f, 0x70, 0x7f, 0x80, 0x81, 0x82, 0x91, 0x95, 0x9f, 0xa3, 0xfde3, 0xfde7, 0xfdef, 0xfdf3:
		return 20 // divisions, remainders and square roots
	case wasm.OpMemoryGrow, wasm.OpTableGrow:
		return 500 // these call out of the compiled code into the engine
	}
	return 1
}

// A step is a control instruction, together with the straight-line code before it.
type step struct {
	op       wasm.Op
	cost     int64
	block    int32 // the block that the instruction opens, divides (else) or closes
	from, to int32 // the range of plan.targets with the blocks that the instruction may branch to
	charge   int64 // the fuel to charge after the instruction, if any
}

// A block is a block, loop or if. It records the fuel that is still unpaid at its two jump targets: its else and its end.
type block struct {
	loop             bool
	atElse, afterEnd int64
}

// A plan decides where one function's fuel charges go. Its slices are reused for the next function.
type plan struct {
	steps   []step
	blocks  []block
	open    []int32
	targets []int32
}

func isStep(op wasm.Op) bool { return op <= wasm.OpReturn }

// make sets the fuel to charge after each step of c, and returns the fuel to charge at the function's entry.
func (p *plan) make(c *wasm.Code) int64 {
	p.steps, p.blocks, p.open, p.targets = p.steps[:0], append(p.blocks[:0], block{}), append(p.open[:0], 0), p.targets[:0]
	var straight int64
	for in := range c.Instrs() {
		straight += cost(in.Op)
		if isStep(in.Op) {
			p.add(in, straight)
			straight = 0
		}
	}
	var ahead int64
	for i := len(p.steps) - 1; i >= 0; i-- {
		ahead = p.back(&p.steps[i], ahead)
	}
	return ahead + chargeCost + int64(c.Vars)
}

func (p *plan) add(in *wasm.Instr, cost int64) {
	s := step{op: in.Op, cost: cost, block: p.open[len(p.open)-1], from: int32(len(p.targets))}
	switch in.Op {
	case wasm.OpBlock, wasm.OpLoop, wasm.OpIf:
		s.block = int32(len(p.blocks))
		p.blocks, p.open = append(p.blocks, block{loop: in.Op == wasm.OpLoop}), append(p.open, s.block)
	case wasm.OpEnd:
		p.open = p.open[:len(p.open)-1]
	case wasm.OpBr, wasm.OpBrIf:
		p.target(in.A)
	case wasm.OpBrTable:
		for _, depth := range in.Labels {
			p.target(depth)
		}
	}
	s.to = int32(len(p.targets))
	p.steps = append(p.steps, s)
}

func (p *plan) target(depth uint32) { p.targets = append(p.targets, p.open[len(p.open)-1-int(depth)]) }

// back handles the step s in a backward pass over the function. Given the unpaid fuel of the code after s, it returns the unpaid
// fuel from the start of s's straight-line code, and places a charge after s if one is needed.
func (p *plan) back(s *step, ahead int64) int64 {
	switch s.op {
	case wasm.OpBr, wasm.OpBrTable, wasm.OpReturn, wasm.OpUnreachable:
		ahead = 0 // control does not fall through
	}
	if s.op == wasm.OpLoop || ahead > maxUnpaid {
		s.charge, ahead = ahead+chargeCost, 0
	}
	switch b := &p.blocks[s.block]; s.op {
	case wasm.OpEnd:
		b.atElse, b.afterEnd = ahead, ahead
	case wasm.OpElse:
		b.atElse, ahead = ahead, b.afterEnd
	case wasm.OpIf:
		ahead = max(ahead, b.atElse)
	}
	for _, t := range p.targets[s.from:s.to] {
		if b := p.blocks[t]; !b.loop {
			ahead = max(ahead, b.afterEnd)
		}
	}
	return ahead + s.cost
}
