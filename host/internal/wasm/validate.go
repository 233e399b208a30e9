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
		// Checking the limit as we go also bounds the validator's own work, since one branch or call can name many values.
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
	v.tally.code += 32 // even a run of zero locals takes memory
	for range l.Count {
		v.vars = append(v.vars, l.Type)
	}
	return l
}
