package wasm_test

import (
	"math"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

func section(id byte, content ...byte) []byte { return code().Raw(id).Sized(content).Bytes }

func file(sections ...[]byte) []byte {
	return append([]byte(wasm.Header), slices.Concat(sections...)...)
}

func TestMalformedFiles(t *testing.T) {
	for want, binary := range map[string][]byte{
		"the file is empty; build it again":         nil,
		"the file is truncated":                     []byte("\x00as"),
		"this is a Wasm component":                  []byte("\x00asm\x0d\x00\x01\x00"),
		"this is WebAssembly text":                  []byte("\n(module)"),
		"this is not a WebAssembly module":          []byte("\x7fELF"),
		"unknown section 13; build for WebAssembly": file(section(13)),
		"section 1 is out of order":                 file(section(wasm.SectionMemory, 0), section(wasm.SectionType, 0)),
		"section 1 is longer than its content":      file(section(wasm.SectionType, 0, 0)),
		"it declares 4294967295 types in 0 bytes":   file(section(wasm.SectionType, 0xff, 0xff, 0xff, 0xff, 0x0f)),
		"at byte 15: integer too large":             file(section(wasm.SectionType, 0xff, 0xff, 0xff, 0xff, 0x1f)),
		"a name is not UTF-8":                       file(section(wasm.SectionCustom, 1, 0xff)),
		"unknown kind of limits 0x03":               file(section(wasm.SectionMemory, 1, 3, 1, 1)),
		"impossible size limits":                    file(section(wasm.SectionMemory, 1, 1, 2, 1)),
		"declared but missing":                      file(section(wasm.SectionDataCount, 1)),
	} {
		wantRefusal(t, binary, false, want)
	}
}

// The first four would become valid once the rewriter has added its own global, local, function and type.
func TestInvalidCode(t *testing.T) {
	for want, w := range map[string]*wasm.Writer{
		"unknown global 0":                code().I64(1).Op(wasm.OpGlobalSet, 0),
		"unknown local 0":                 code().I32(1).Op(wasm.OpLocalSet, 0),
		"unknown function 1":              code().Op(wasm.OpCall, 1),
		"unknown type 1":                  code().Op(wasm.OpBlock).Signed(1).Op(wasm.OpEnd),
		"unknown label 1":                 code().Op(wasm.OpBr, 1),
		"unknown data segment 0":          code().Op(wasm.OpDataDrop, 0),
		"undeclared function reference 5": code().Op(wasm.OpRefFunc, 5),
		"an operand is missing":           code().Op(wasm.OpDrop),
		"operands are left over":          code().I32(0),
		"i64 where i32 is required":       code().Op(wasm.OpUnreachable).I64(0).Op(wasm.OpBrIf, 0),
		"else without if":                 code().Op(wasm.OpElse),
		"code after the function's end":   code().Op(wasm.OpEnd),
		"alignment is larger":             code().I32(0).Op(0x28, 3, 0),
		"unknown instruction 0x12; build": code().Raw(0x12, 0), // a tail call
	} {
		wantRefusal(t, wasmtest.Small(w).Encode(), false, want)
	}
}

func TestSegmentsMustFit(t *testing.T) {
	data := func(m *wasm.Module, at int) { m.Data = []wasm.Data{{Offset: uint32(at), Bytes: []byte{1}}} }
	elem := func(m *wasm.Module, at int) {
		m.Elems = []wasm.Elem{{Type: wasm.FuncRef, Offset: uint32(at), Funcs: []uint32{0}}}
	}
	wantAccepted(t, changed(data, wasm.PageSize-1))
	wantRefusal(t, changed(data, wasm.PageSize), false, "a segment lies outside its memory")
	wantRefusal(t, changed(data, -1), false, "a segment lies outside its memory")
	wantAccepted(t, changed(elem, 0))
	wantRefusal(t, changed(elem, 1), false, "a segment lies outside its table")
}

func TestConstantsSurviveEncoding(t *testing.T) {
	for _, want := range []int64{0, -1, 63, 64, -64, -65, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64} {
		c := wasm.Code{Body: code().I64(want).Bytes}
		for in := range c.Instrs() {
			if in.Value != want {
				t.Errorf("got %d, want %d", in.Value, want)
			}
		}
	}
}
