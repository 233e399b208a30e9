package wasmtest

import (
	"math/rand/v2"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// The opcodes that package wasm has no name for.
const (
	opLoad, opStore     wasm.Op = 0x28, 0x36
	opLess              wasm.Op = 0x49
	opAdd, opSub, opMul wasm.Op = 0x6a, 0x6b, 0x6c
	opDiv               wasm.Op = 0x6e
	opAnd, opXor        wasm.Op = 0x71, 0x73
	opRotate            wasm.Op = 0x77
	opSplat, opLane     wasm.Op = 0xfd11, 0xfd1b
)

// A generator writes statements, which leave the operand stack as it was, and values, which add one i32 to it.
type generator struct {
	*rand.Rand
	wasm.Writer
	m      *wasm.Module
	fn     uint32
	vars   uint32
	labels []label
	budget int // how many more statements the current function may have
}

type label struct {
	arity int
	loop  bool
}

func (g *generator) function(fn uint32) wasm.Code {
	t := g.m.TypeOf(fn)
	g.fn, g.vars, g.budget, g.Bytes = fn, uint32(len(t.Params)+locals), 30, nil
	g.labels = []label{{arity: len(t.Results)}}
	g.arm(0, len(t.Results))
	return wasm.Code{Locals: []wasm.Locals{{Count: locals, Type: wasm.I32}}, Body: g.Op(wasm.OpEnd).Bytes}
}

// arm writes the body of a block, or of one branch of an if. One time in four, it ends with a branch or a return.
func (g *generator) arm(params, results int) {
	g.use(params)
	for n := 1 + g.IntN(5); n > 0 && g.budget > 0; n-- {
		g.budget--
		g.statement()
	}
	if g.IntN(4) == 0 {
		g.leave()
	}
	g.values(results)
}

// use writes code that mixes the top n operands into the global state, so that a wrong value shows in the result.
func (g *generator) use(n int) {
	for range n {
		g.Op(wasm.OpGlobalGet, state).I32(31).Op(opMul).Op(opAdd).Op(wasm.OpGlobalSet, state)
	}
}

func (g *generator) values(n int) {
	for range n {
		g.value(2)
	}
}

func (g *generator) value(depth int) {
	switch kind := g.IntN(4 + 2*depth); {
	case kind == 0:
		g.I32(g.Int32() >> g.IntN(32))
	case kind == 1:
		g.Op(wasm.OpGlobalGet, state)
	case kind < 4:
		g.Op(wasm.OpLocalGet, g.Uint32N(g.vars))
	case kind == 4:
		g.masked(0xff)
		g.Op(opLoad, 0, g.Uint32N(64))
	default:
		g.value(depth - 1)
		g.value(depth - 1)
		g.Op([]wasm.Op{opAdd, opSub, opMul, opXor, opRotate}[g.IntN(5)])
	}
}

func (g *generator) masked(mask int32) {
	g.value(0)
	g.I32(mask).Op(opAnd)
}

func (g *generator) statement() {
	switch kind := g.IntN(12); {
	case kind < 4:
		g.block([]wasm.Op{wasm.OpBlock, wasm.OpLoop, wasm.OpIf}[g.IntN(3)])
	case kind < 6:
		g.call()
	case kind == 6:
		depth, arity := g.exit()
		g.values(arity)
		g.masked(1)
		g.Op(wasm.OpBrIf, depth)
		g.use(arity)
	case kind == 7:
		g.bulk()
	case kind == 8:
		g.rare()
	default:
		// Sometimes write a long run of straight-line code, to which metering must give a fuel charge of its own.
		for range 1 + g.IntN(2)*g.IntN(40) {
			g.value(2)
			g.Op(wasm.OpLocalSet, g.Uint32N(g.vars))
		}
	}
}

func (g *generator) block(op wasm.Op) {
	params, results := g.IntN(most+1), g.IntN(most+1)
	g.values(params)
	if op == wasm.OpIf {
		g.masked(1)
	}
	g.Op(op).Signed(int64(typeIndex(params, results)))
	g.labels = append(g.labels, label{results, op == wasm.OpLoop})
	g.arm(params, results)
	if op == wasm.OpLoop {
		g.again(params)
	} else if op == wasm.OpIf && (params != results || g.IntN(2) == 0) {
		g.Op(wasm.OpElse)
		g.arm(params, results)
	}
	g.labels = g.labels[:len(g.labels)-1]
	g.Op(wasm.OpEnd)
	g.use(results)
}

// again writes a conditional branch back to a loop's start. All loops share one bounded counter of iterations, so they always end.
func (g *generator) again(params int) {
	g.values(params)
	g.Op(wasm.OpGlobalGet, turns).I32(1).Op(opAdd).Op(wasm.OpGlobalSet, turns)
	g.Op(wasm.OpGlobalGet, turns).I32(g.Int32N(maxTurns)).Op(opLess).Op(wasm.OpBrIf, 0)
	g.use(params)
}

// exit picks a random enclosing block that is not a loop, so that a branch to it goes forwards.
func (g *generator) exit() (depth uint32, arity int) {
	for {
		if i := g.IntN(len(g.labels)); !g.labels[i].loop {
			return uint32(len(g.labels) - 1 - i), g.labels[i].arity
		}
	}
}

func (g *generator) leave() {
	switch depth, arity := g.exit(); g.IntN(4) {
	case 0:
		g.values(g.labels[0].arity + g.IntN(2))
		g.Op(wasm.OpReturn)
	case 1:
		g.values(arity + g.IntN(2))
		g.Op(wasm.OpBr, depth)
	default:
		targets := []uint32{depth}
		for range 6 {
			if other, n := g.exit(); n == arity {
				targets = append(targets, other)
			}
		}
		g.values(arity)
		g.masked(7)
		g.Op(wasm.OpBrTable, uint32(len(targets)-1))
		for _, t := range targets {
			g.U32(t)
		}
	}
}

// call writes a call to a function with a higher index or to the import, so that nothing recurses.
func (g *generator) call() {
	fn := (g.fn + 1 + g.Uint32N(funcs-g.fn)) % funcs
	t := g.m.TypeOf(fn)
	g.values(len(t.Params))
	switch g.IntN(3) {
	case 0:
		g.I32(int32(fn)).Op(wasm.OpRefFunc, fn).Op(wasm.OpTableSet, 0)
		fallthrough
	case 1:
		g.I32(int32(fn)).Op(wasm.OpCallIndirect, g.m.Funcs[fn], 0)
	default:
		g.Op(wasm.OpCall, fn)
	}
	g.use(len(t.Results))
}

func (g *generator) bulk() {
	g.masked(0xff)
	g.masked(0x3f)
	g.masked(0x3f)
	switch g.IntN(4) {
	case 0:
		g.Op(wasm.OpMemoryCopy, 0, 0)
	case 1:
		g.Op(wasm.OpMemoryFill, 0)
	case 2:
		g.Op(wasm.OpMemoryInit, 1, 0)
	default:
		g.Op(opMul).Op(opStore, 2, 0)
	}
}

func (g *generator) rare() {
	g.masked(3)
	switch g.IntN(4) {
	case 0:
		g.Op(wasm.OpMemoryGrow, 0)
	case 1:
		g.masked(0xffff)
		g.Op(opDiv) // may trap
	case 2:
		g.Op(opSplat).Op(opLane, 2)
	default:
		g.values(2)
		g.Op(wasm.OpSelect).Op(wasm.OpNop)
	}
	g.use(1)
}
