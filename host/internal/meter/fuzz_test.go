package meter_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

func FuzzDecode(f *testing.F) {
	for seed := range uint64(40) {
		if program := wasmtest.Program(seed); len(program) < 2500 {
			f.Add(program)
		}
	}
	f.Add(wasmtest.Small(wasmtest.Code()).Encode())
	f.Add(references().Encode())
	f.Fuzz(checkDecode)
}

// references has what generated programs lack: a start function, every mode of segment, and reference types.
func references() *wasm.Module {
	three := func(w *wasm.Writer) *wasm.Writer { return w.I32(0).I32(0).I32(0) }
	w := three(wasmtest.Code()).Op(wasm.OpTableInit, 1, 1).Op(wasm.OpElemDrop, 1).Op(wasm.OpDataDrop, 0)
	three(w).Op(wasm.OpTableCopy, 0, 0).Op(wasm.OpGlobalGet, 0).I32(1).Op(wasm.OpTableGrow, 0)
	w.Op(wasm.OpLocalGet, 0).Op(wasm.OpTableSize, 1).Op(wasm.OpTableFill, 1).Op(wasm.OpUnreachable)
	w.Op(wasm.OpSelectTyped, 1).Raw(byte(wasm.FuncRef)).Op(wasm.OpRefIsNull).Op(wasm.OpTableGet, 0).Op(wasm.OpGlobalSet, 0)
	m := wasmtest.Small(w, wasm.Locals{Count: 1, Type: wasm.ExternRef}, wasm.Locals{Count: 2, Type: wasm.V128})
	m.Start, m.Data = 0, []wasm.Data{{Mode: wasm.Passive, Bytes: []byte("x")}}
	m.Tables = append(m.Tables, wasm.Table{Type: wasm.ExternRef, Size: wasm.Size{Min: 1, Max: 2}})
	m.Globals = []wasm.Global{{Type: wasm.FuncRef, Mutable: true, Init: wasm.Const{Instr: wasm.Instr{Op: wasm.OpRefFunc}}}}
	m.Elems = []wasm.Elem{
		{Type: wasm.FuncRef, Funcs: []uint32{0}},
		{Mode: wasm.Passive, Type: wasm.ExternRef, Funcs: []uint32{wasm.None}},
		{Mode: wasm.Declarative, Type: wasm.FuncRef, Funcs: []uint32{0, wasm.None}},
	}
	return m
}

// checkDecode requires that an accepted module survives encoding, and is valid to wazero once rewritten.
func checkDecode(t *testing.T, binary []byte) {
	m, err := wasm.Decode(binary)
	if err != nil {
		if _, ok := errors.AsType[*wasm.Error](err); !ok || m != nil {
			t.Fatalf("got %v and %#v, want only a *wasm.Error", m, err)
		}
		return
	}
	encoded := m.Encode()
	again, err := wasm.Decode(encoded)
	if err != nil {
		t.Fatalf("its encoding is refused: %v", err)
	}
	if !bytes.Equal(again.Encode(), encoded) {
		t.Fatal("a second encoding differs from the first")
	}
	metered, err := meter.Rewrite(m, 1<<15)
	if err != nil {
		return
	}
	// The interpreter shares the compiler's validator, and is much quicker to set up.
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	if _, err := runtime.CompileModule(t.Context(), metered.Binary); err != nil {
		t.Fatalf("wazero refuses the rewritten module: %v", err)
	}
}

func TestSeedsAreValid(t *testing.T) {
	seeds := [][]byte{references().Encode()}
	for seed := range uint64(100) {
		seeds = append(seeds, wasmtest.Program(seed))
	}
	for i, binary := range seeds {
		if _, err := wasm.Decode(binary); err != nil {
			t.Errorf("module %d: %v", i, err)
		}
	}
}

func TestEveryCutAndChangedByteIsHandled(t *testing.T) {
	binary := references().Encode()
	for i := range binary {
		checkDecode(t, binary[:i])
		for bit := range 8 {
			binary[i] ^= 1 << bit
			checkDecode(t, binary)
			binary[i] ^= 1 << bit
		}
	}
}
