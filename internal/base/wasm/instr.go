package wasm

import "iter"

// Instr is one instruction.
type Instr struct {
	Op       Op
	A, B     uint32   // indices, in the order of the binary format; for a memory access, A is the alignment
	Value    int64    // an integer constant's value; for a block, its type index, or a negative number if it has none
	Type     Type     // the type of a ref.null or a typed select; for a block, the type of its one result
	Labels   []uint32 // the targets of a br_table, with the default last
	From, To int      // the instruction's byte offsets in the body
}

// Instrs yields the instructions of a validated body. The Instr is reused.
func (c *Code) Instrs() iter.Seq[*Instr] {
	return func(yield func(*Instr) bool) {
		var in Instr
		for r := (reader{buf: c.Body}); r.more(); {
			r.instr(&in)
			if !yield(&in) {
				return
			}
		}
	}
}

func (r *reader) instr(in *Instr) {
	in.From = r.pos
	in.Op = Op(r.byte())
	if in.Op == prefixMisc || in.Op == prefixVector {
		in.Op = in.Op<<8 | Op(r.inRange(r.u32(), 256, "instruction"))
	}
	s := shapeOf(in.Op)
	switch s.imm {
	case immNone:
	case immBlock:
		r.blockType(in)
	case immIndex:
		in.A = r.u32()
	case immIndices:
		in.A, in.B = r.u32(), r.u32()
	case immIndexZero:
		in.A = r.u32()
		r.zeros(1)
	case immZeros:
		r.zeros(s.n)
	case immLabels:
		in.Labels = in.Labels[:0]
		for range r.count(maxBodyBytes, "labels") + 1 {
			in.Labels = append(in.Labels, r.u32())
		}
	case immSelect:
		if r.u32() != 1 {
			r.fail("select must name one type")
		}
		in.Type = r.valueType()
	case immRefType:
		in.Type = r.refType()
	case immSigned:
		in.Value = r.signed(int(s.n))
	case immBytes:
		r.take(uint32(s.n))
	case immMemory, immMemoryLane:
		in.A, in.B = r.u32(), r.u32()
		if in.A > uint32(s.n) {
			r.fail("alignment is larger than natural")
		}
		if s.imm == immMemoryLane {
			r.inRange(uint32(r.byte()), 16>>s.n, "lane")
		}
	case immLane:
		r.inRange(uint32(r.byte()), int(s.n), "lane")
	case immShuffle:
		for _, lane := range r.take(16) {
			r.inRange(uint32(lane), 32, "lane")
		}
	default:
		r.fail("unknown instruction 0x%02x%s", uint16(in.Op), laterFeature)
	}
	in.To = r.pos
}

func (r *reader) blockType(in *Instr) {
	from := r.pos
	in.Type, in.Value = unknown, r.signed(33)
	if in.Value >= 0 {
		return
	}
	r.pos = from
	if r.buf[from] == EmptyBlock {
		r.pos++
	} else {
		in.Type = r.valueType()
	}
}

// zeros reads n memory indices, each of which must be a zero byte, since a module has only one memory.
func (r *reader) zeros(n uint8) {
	for range n {
		if r.byte() != 0 {
			r.fail("zero byte expected")
		}
	}
}

// Op is an opcode. For an opcode with the prefix 0xfc or 0xfd, the high byte is that prefix.
type Op uint16

// EmptyBlock is the type of a block with no parameters or results.
const EmptyBlock = 0x40

const prefixMisc, prefixVector = 0xfc, 0xfd

// These are the opcodes that validation or metering refers to by name.
const (
	OpUnreachable  Op = 0x00
	OpNop          Op = 0x01
	OpBlock        Op = 0x02
	OpLoop         Op = 0x03
	OpIf           Op = 0x04
	OpElse         Op = 0x05
	OpEnd          Op = 0x0b
	OpBr           Op = 0x0c
	OpBrIf         Op = 0x0d
	OpBrTable      Op = 0x0e
	OpReturn       Op = 0x0f
	OpCall         Op = 0x10
	OpCallIndirect Op = 0x11
	OpDrop         Op = 0x1a
	OpSelect       Op = 0x1b
	OpSelectTyped  Op = 0x1c
	OpLocalGet     Op = 0x20
	OpLocalSet     Op = 0x21
	OpLocalTee     Op = 0x22
	OpGlobalGet    Op = 0x23
	OpGlobalSet    Op = 0x24
	OpTableGet     Op = 0x25
	OpTableSet     Op = 0x26
	OpMemorySize   Op = 0x3f
	OpMemoryGrow   Op = 0x40
	OpI32Const     Op = 0x41
	OpI64Const     Op = 0x42
	OpF32Const     Op = 0x43
	OpF64Const     Op = 0x44
	OpI32Eq        Op = 0x46
	OpI64LtS       Op = 0x53
	OpI64Add       Op = 0x7c
	OpI64Sub       Op = 0x7d
	OpI64Shl       Op = 0x86
	OpI64ShrU      Op = 0x88
	OpI64ExtendU   Op = 0xad
	OpRefNull      Op = 0xd0
	OpRefIsNull    Op = 0xd1
	OpRefFunc      Op = 0xd2
	OpMemoryInit   Op = 0xfc08
	OpDataDrop     Op = 0xfc09
	OpMemoryCopy   Op = 0xfc0a
	OpMemoryFill   Op = 0xfc0b
	OpTableInit    Op = 0xfc0c
	OpElemDrop     Op = 0xfc0d
	OpTableCopy    Op = 0xfc0e
	OpTableGrow    Op = 0xfc0f
	OpTableSize    Op = 0xfc10
	OpTableFill    Op = 0xfc11
	OpV128Const    Op = 0xfd0c
)
