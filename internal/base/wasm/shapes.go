package wasm

import "strings"

// immediate is the kind of argument that is encoded after an opcode. Zero marks an opcode that does not exist.
type immediate uint8

const (
	immNone immediate = iota + 1
	immBlock
	immIndex
	immIndices
	immIndexZero
	immZeros // shape.n zero bytes
	immLabels
	immSelect
	immRefType
	immSigned     // a signed integer of shape.n bits
	immBytes      // shape.n raw bytes
	immMemory     // a memory access of 1<<shape.n bytes
	immMemoryLane // a memory access of 1<<shape.n bytes, and a lane index
	immLane       // a lane index below shape.n
	immShuffle
)

// A shape describes an opcode: the argument that is encoded after it, and the types of those operands and results that never vary.
type shape struct {
	imm     immediate
	n       uint8
	in, out []Type
	weight  weight
}

// shapes describes every opcode: first the 256 one-byte opcodes, then those with the prefix 0xfc, then those with 0xfd.
var shapes [3 * 256]shape

func shapeOf(op Op) *shape {
	if op > 0xff {
		op -= (prefixMisc - 1) << 8
	}
	return &shapes[op]
}

// define enters ops in shapes. In a signature, i, I, f, F and v stand for i32, i64, f32, f64 and v128, and > precedes the results.
func define(imm immediate, n uint8, signature string, ops ...Op) {
	s := shape{imm: imm, n: n}
	types := &s.in
	for _, c := range signature {
		if c == '>' {
			types = &s.out
		} else {
			*types = append(*types, I32-Type(strings.IndexRune("iIfFv", c)))
		}
	}
	for _, op := range ops {
		s.weight = weigh(op, &s)
		*shapeOf(op) = s
	}
}

// plain defines runs of opcodes that have no immediate, given as pairs of first and last.
func plain(signature string, runs ...Op) {
	var ops []Op
	for i := 0; i < len(runs); i += 2 {
		for op := runs[i]; op <= runs[i+1]; op++ {
			ops = append(ops, op)
		}
	}
	define(immNone, 0, signature, ops...)
}

// each defines consecutive opcodes from first on, one for each signature. A final digit is shape.n, or for a lane, log2 of its bytes.
func each(imm immediate, first Op, signatures string) {
	for i, s := range strings.Fields(signatures) {
		var n uint8
		if last := s[len(s)-1]; last >= '0' && last <= '9' {
			n, s = last-'0', s[:len(s)-1]
		}
		if imm == immLane {
			n = 16 >> n
		}
		define(imm, n, s, first+Op(i))
	}
}

func defineControl() {
	define(immNone, 0, "", OpUnreachable, OpNop, OpElse, OpEnd, OpReturn, OpDrop, OpSelect, OpRefIsNull)
	define(immBlock, 0, "", OpBlock, OpLoop, OpIf)
	define(immIndex, 0, "", OpBr, OpBrIf, OpCall, OpLocalGet, OpLocalSet, OpLocalTee, OpGlobalGet, OpGlobalSet,
		OpTableGet, OpTableSet, OpTableGrow, OpTableSize, OpTableFill, OpRefFunc, OpDataDrop, OpElemDrop)
	define(immLabels, 0, "", OpBrTable)
	define(immIndices, 0, "", OpCallIndirect)
	define(immIndices, 0, "iii>", OpTableInit, OpTableCopy)
	define(immSelect, 0, "", OpSelectTyped)
	define(immRefType, 0, "", OpRefNull)
}

func defineMemory() {
	each(immMemory, 0x28, "i>i2 i>I3 i>f2 i>F3 i>i0 i>i0 i>i1 i>i1 i>I0 i>I0 i>I1 i>I1 i>I2 i>I2")
	each(immMemory, 0x36, "ii>2 iI>3 if>2 iF>3 ii>0 ii>1 iI>0 iI>1 iI>2")
	each(immZeros, OpMemorySize, ">i1 i>i1")
	each(immZeros, OpMemoryCopy, "iii>2 iii>1")
	define(immIndexZero, 0, "iii>", OpMemoryInit)
}

func defineNumbers() {
	define(immSigned, 32, ">i", OpI32Const)
	define(immSigned, 64, ">I", OpI64Const)
	each(immBytes, OpF32Const, ">f4 >F8")
	plain("i>i", 0x45, 0x45, 0x67, 0x69, 0xc0, 0xc1)
	plain("ii>i", 0x46, 0x4f, 0x6a, 0x78)
	plain("I>i", 0x50, 0x50)
	plain("II>i", 0x51, 0x5a)
	plain("ff>i", 0x5b, 0x60)
	plain("FF>i", 0x61, 0x66)
	plain("I>I", 0x79, 0x7b, 0xc2, 0xc4)
	plain("II>I", 0x7c, 0x8a)
	plain("f>f", 0x8b, 0x91)
	plain("ff>f", 0x92, 0x98)
	plain("F>F", 0x99, 0x9f)
	plain("FF>F", 0xa0, 0xa6)
	each(immNone, 0xa7, "I>i f>i f>i F>i F>i i>I i>I f>I f>I F>I F>I i>f i>f I>f I>f F>f i>F i>F I>F I>F f>F f>i F>I i>f I>F")
	each(immNone, 0xfc00, "f>i f>i F>i F>i f>I f>I F>I F>I")
}

func defineVectors() {
	each(immMemory, 0xfd00, "i>v4 i>v3 i>v3 i>v3 i>v3 i>v3 i>v3 i>v0 i>v1 i>v2 i>v3 iv>4")
	define(immBytes, 16, ">v", OpV128Const)
	define(immShuffle, 0, "vv>v", 0xfd0d)
	each(immNone, 0xfd0e, "vv>v i>v i>v i>v I>v f>v F>v")
	each(immLane, 0xfd15, "v>i0 v>i0 vi>v0 v>i1 v>i1 vi>v1 v>i2 vi>v2 v>I3 vI>v3 v>f2 vf>v2 v>F3 vF>v3")
	each(immMemoryLane, 0xfd54, "iv>v0 iv>v1 iv>v2 iv>v3 iv>0 iv>1 iv>2 iv>3")
	each(immMemory, 0xfd5c, "i>v2 i>v3")
	plain("vvv>v", 0xfd52, 0xfd52)
	plain("v>i", 0xfd53, 0xfd53, 0xfd63, 0xfd64, 0xfd83, 0xfd84, 0xfda3, 0xfda4, 0xfdc3, 0xfdc4)
	plain("vi>v", 0xfd6b, 0xfd6d, 0xfd8b, 0xfd8d, 0xfdab, 0xfdad, 0xfdcb, 0xfdcd)
	plain("v>v", 0xfd4d, 0xfd4d, 0xfd5e, 0xfd62, 0xfd67, 0xfd6a, 0xfd74, 0xfd75, 0xfd7a, 0xfd7a, 0xfd7c, 0xfd81,
		0xfd87, 0xfd8a, 0xfd94, 0xfd94, 0xfda0, 0xfda1, 0xfda7, 0xfdaa, 0xfdc0, 0xfdc1, 0xfdc7, 0xfdca,
		0xfde0, 0xfde1, 0xfde3, 0xfde3, 0xfdec, 0xfded, 0xfdef, 0xfdef, 0xfdf8, 0xfdff)
	plain("vv>v", 0xfd23, 0xfd4c, 0xfd4e, 0xfd51, 0xfd65, 0xfd66, 0xfd6e, 0xfd73, 0xfd76, 0xfd79, 0xfd7b, 0xfd7b,
		0xfd82, 0xfd82, 0xfd85, 0xfd86, 0xfd8e, 0xfd93, 0xfd95, 0xfd99, 0xfd9b, 0xfd9f, 0xfdae, 0xfdae,
		0xfdb1, 0xfdb1, 0xfdb5, 0xfdba, 0xfdbc, 0xfdbf, 0xfdce, 0xfdce, 0xfdd1, 0xfdd1, 0xfdd5, 0xfddf,
		0xfde4, 0xfdeb, 0xfdf0, 0xfdf7)
}

func init() {
	defineControl()
	defineMemory()
	defineNumbers()
	defineVectors()
}
