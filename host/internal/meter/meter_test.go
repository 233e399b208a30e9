package meter_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

var code = wasmtest.Code

func after(t *testing.T, m *wasm.Module, global string) int64 {
	t.Helper()
	in := metered(t, m.Encode())
	_, err := in.ExportedFunction(wasmtest.Main).Call(t.Context())
	must(t, err)
	return in.get(global)
}

func fuelOf(t *testing.T, w *wasm.Writer) int64 {
	return plenty - after(t, wasmtest.Small(w), meter.Fuel)
}

func TestSkippedCodeCostsLittle(t *testing.T) {
	long := bytes.Repeat(code().I32(0).Op(wasm.OpDrop).Bytes, 5000)
	skipping := func(skip int32) *wasm.Writer { return code().I32(skip).Op(wasm.OpBrIf, 0).Raw(long...) }
	if skipped, run := fuelOf(t, skipping(1)), fuelOf(t, skipping(0)); skipped > 120 || run < 10_000 || run > 10_120 {
		t.Errorf("10,000 instructions cost %d fuel when skipped and %d when run", skipped, run)
	}
}

func TestBulkInstructionsPayByLength(t *testing.T) {
	null := func(w *wasm.Writer) *wasm.Writer { return w.Op(wasm.OpRefNull).Raw(byte(wasm.FuncRef)) }
	for name, c := range map[string]struct {
		body         func(n int32) *wasm.Writer
		length, want int32
	}{
		"memory.fill": {func(n int32) *wasm.Writer { return code().I32(0).I32(0).I32(n).Op(wasm.OpMemoryFill, 0) }, 4000, 1000},
		"memory.copy": {func(n int32) *wasm.Writer { return code().I32(0).I32(0).I32(n).Op(wasm.OpMemoryCopy, 0, 0) }, 4000, 1000},
		"memory.grow": {func(n int32) *wasm.Writer { return code().I32(n).Op(wasm.OpMemoryGrow, 0).Op(wasm.OpDrop) }, 2, 2048},
		"table.grow":  {func(n int32) *wasm.Writer { return null(code()).I32(n).Op(wasm.OpTableGrow, 0).Op(wasm.OpDrop) }, 100, 400},
		"table.fill":  {func(n int32) *wasm.Writer { return null(code().I32(0)).I32(n).Op(wasm.OpTableFill, 0) }, 1, 4},
	} {
		if got := fuelOf(t, c.body(c.length)) - fuelOf(t, c.body(0)); got != int64(c.want) {
			t.Errorf("%s of %d costs %d more than of nothing, want %d", name, c.length, got, c.want)
		}
	}
}

func TestOnlyAFailedGrowthIsDenied(t *testing.T) {
	for pages, want := range map[int32]int64{15: 0, 16: 1} {
		m := wasmtest.Small(code().I32(pages).Op(wasm.OpMemoryGrow, 0).Op(wasm.OpDrop))
		if got := after(t, m, meter.Denied); got != want {
			t.Errorf("growing from 1 page by %d of 16 set the flag to %d, want %d", pages, got, want)
		}
	}
}

func TestRewriteRefuses(t *testing.T) {
	for want, change := range map[string]func(*wasm.Module){
		`names that start with "cavesson:" are the host's`:   func(m *wasm.Module) { m.Exports[0].Name = meter.Fuel },
		"with 1088 KiB of memory, and the limit is 1024 KiB": func(m *wasm.Module) { m.Memory.Min = 17 },
	} {
		m := wasmtest.Small(code())
		change(m)
		if _, err := meter.Rewrite(decode(t, m.Encode()), 16); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
