package wasm_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

var code = wasmtest.Code

func repeat[T any](item T, n int) []T { return slices.Repeat([]T{item}, n) }

func times(n int, w *wasm.Writer) []byte { return bytes.Repeat(w.Bytes, n) }

func body(m *wasm.Module, parts ...[]byte) {
	m.Code[0].Body = append(slices.Concat(parts...), byte(wasm.OpEnd))
}

func wantRefusal(t *testing.T, binary []byte, limit bool, text string) {
	t.Helper()
	_, err := wasm.Decode(binary)
	if e, ok := errors.AsType[*wasm.Error](err); !ok || e.Limit != limit || !strings.Contains(e.Cause, text) {
		t.Errorf("got %#v, want Limit %v and %q", err, limit, text)
	}
}

func wantAccepted(t *testing.T, binary []byte) {
	t.Helper()
	if _, err := wasm.Decode(binary); err != nil {
		t.Error(err)
	}
}

func changed(change func(*wasm.Module, int), n int) []byte {
	m := wasmtest.Small(code())
	change(m, n)
	return m.Encode()
}

// The values are spelled out because they are documented: changing one should take a second thought.
var countedLimits = []struct {
	what  string
	most  int
	reach func(m *wasm.Module, n int)
}{
	{"types", 10_000, func(m *wasm.Module, n int) { m.Types = make([]wasm.FuncType, n) }},
	{"parameters", 128, func(m *wasm.Module, n int) { m.Types = append(m.Types, wasm.FuncType{Params: repeat(wasm.I32, n)}) }},
	{"results", 128, func(m *wasm.Module, n int) { m.Types = append(m.Types, wasm.FuncType{Results: repeat(wasm.I32, n)}) }},
	{"imports", 256, func(m *wasm.Module, n int) { m.Imports, m.Funcs = make([]wasm.Import, n), make([]uint32, n+1) }},
	{"functions", 100_000, func(m *wasm.Module, n int) { m.Funcs, m.Code = make([]uint32, n), repeat(m.Code[0], n) }},
	{"tables", 16, func(m *wasm.Module, n int) { m.Tables = repeat(m.Tables[0], n) }},
	{"table entries", 200_000, func(m *wasm.Module, n int) { m.Tables[0].Min = uint32(n) }},
	{"globals", 1_000, func(m *wasm.Module, n int) { m.Globals = repeat(wasmtest.Variable(), n) }},
	{"exports", 10_000, func(m *wasm.Module, n int) {
		for i := range n - 1 {
			m.Exports = append(m.Exports, wasm.Export{Name: strconv.Itoa(i)})
		}
	}},
	{"element segments", 10_000, func(m *wasm.Module, n int) { m.Elems = repeat(wasm.Elem{Type: wasm.FuncRef}, n) }},
	{"elements in all segments", 400_000, func(m *wasm.Module, n int) {
		for _, n := range []int{n / 2, n - n/2} {
			m.Elems = append(m.Elems, wasm.Elem{Mode: wasm.Passive, Type: wasm.FuncRef, Funcs: make([]uint32, n)})
		}
	}},
	{"data segments", 200_000, func(m *wasm.Module, n int) { m.Data = make([]wasm.Data, n) }},
	{"bytes in a name", 1024, func(m *wasm.Module, n int) { m.Exports[0].Name = strings.Repeat("x", n) }},
	{"locals in one function", 5_000, func(m *wasm.Module, n int) {
		m.Types[0].Params, m.Code[0].Locals = repeat(wasm.I32, 1), []wasm.Locals{{Count: 1, Type: wasm.F64}, {Count: uint32(n - 2), Type: wasm.I64}}
	}},
	{"bytes in one function", 1 << 20, func(m *wasm.Module, n int) { body(m, times(n-2, code().Op(wasm.OpNop))) }},
	{"nested blocks", 10_000, func(m *wasm.Module, n int) {
		body(m, times(n-1, code().Op(wasm.OpBlock).Raw(wasm.EmptyBlock)), times(n-1, code().Op(wasm.OpEnd)))
	}},
	{"operands at once", 5_000, func(m *wasm.Module, n int) { body(m, times(n, code().I32(0)), times(n, code().Op(wasm.OpDrop))) }},
}

func TestCountedLimits(t *testing.T) {
	for _, l := range countedLimits {
		t.Run(l.what, func(t *testing.T) {
			wantAccepted(t, changed(l.reach, l.most))
			wantRefusal(t, changed(l.reach, l.most+1), true, fmt.Sprintf("too many %s: %d, and the limit is %d", l.what, l.most+1, l.most))
		})
	}
}

func TestModuleSizeLimit(t *testing.T) {
	padded := func(size int) []byte {
		const framing = len(wasm.Header) + 1 + 4
		return code().Raw([]byte(wasm.Header)...).Raw(wasm.SectionCustom).Sized(make([]byte, size-framing)).Bytes
	}
	wantAccepted(t, padded(32<<20))
	wantRefusal(t, padded(32<<20+1), true, "the module is larger than the limit of 32 MiB")
}

func TestMemoryAndImportLimits(t *testing.T) {
	wantRefusal(t, file(section(wasm.SectionMemory, 2, 0, 0, 0, 0)), true, "too many memories: 2, and the limit is 1")
	wantRefusal(t, file(section(wasm.SectionImport, 1, 1, 'm', 1, 'n', wasm.KindMemory, 0, 0)), true, `it imports "n" from "m", which is not a function`)
}
