package meter

import "github.com/cavesson-dev/cavesson/host/internal/wasm"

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

// A step is a control instruction, with the straight-line code before it.
type step struct {
	op       wasm.Op
	cost     int64
	block    int32 // the block that it opens, divides or closes
	from, to int32 // the blocks that it may branch to, in plan.targets
	charge   int64 // the fuel to take after it, if any
}

// A block records how much fuel is still to be charged from each place in it that control can jump to.
type block struct {
	loop             bool
	atElse, afterEnd int64
}

// A plan places the charges of one function. Its slices are reused.
type plan struct {
	steps   []step
	blocks  []block
	open    []int32
	targets []int32
}

func isStep(op wasm.Op) bool { return op <= wasm.OpReturn }

// make sets each step's charge and returns the one at the function's entry.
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

// back moves one step backwards. Given the uncharged cost of the code after s, it returns the uncharged cost from the start
// of s's straight-line code, and places a charge after s if one is needed.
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
