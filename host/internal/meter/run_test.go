package meter_test

import (
	"context"
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

// These tests use wazero's interpreter directly, so that they depend on nothing that they are meant to check.

const plenty = 1 << 40

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode(t *testing.T, binary []byte) *wasm.Module {
	t.Helper()
	m, err := wasm.Decode(binary)
	must(t, err)
	return m
}

type instance struct{ api.Module }

func instantiate(t *testing.T, binary []byte, imports string, answers map[string]any) instance {
	t.Helper()
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	t.Cleanup(func() { _ = runtime.Close(context.Background()) })
	host := runtime.NewHostModuleBuilder(imports)
	for name, f := range answers {
		host.NewFunctionBuilder().WithFunc(f).Export(name)
	}
	_, err := host.Instantiate(t.Context())
	must(t, err)
	m, err := runtime.Instantiate(t.Context(), binary)
	must(t, err)
	return instance{m}
}

func mix(v uint32) uint32 { return v*2654435761 + 1 }

func plain(t *testing.T, program []byte) instance {
	return instantiate(t, program, "test", map[string]any{"mix": mix})
}

// metered rewrites a generated program or a small module, and gives it plenty of fuel and stack.
func metered(t *testing.T, binary []byte) instance {
	t.Helper()
	m, err := meter.Rewrite(decode(t, binary), 16)
	must(t, err)
	answers := map[string]any{"0": func() {}}
	if len(m.Imports) > 1 {
		answers = map[string]any{"0": mix, "1": func() {}}
	}
	in := instantiate(t, m.Binary, meter.ImportModule, answers)
	for _, d := range m.Data {
		in.Memory().Write(d.Offset, d.Bytes)
	}
	in.ExportedGlobal(meter.Fuel).(api.MutableGlobal).Set(plenty)
	in.ExportedGlobal(meter.Stack).(api.MutableGlobal).Set(plenty)
	return in
}

func (in instance) get(global string) int64 { return int64(in.ExportedGlobal(global).Get()) }

// An effect is all that a call into a program can be seen to do.
type effect struct {
	Results []uint64
	Trap    string
	State   int64
	Memory  [sha256.Size]byte
}

func (in instance) run(t *testing.T, a, b uint64) (e effect) {
	var err error
	if e.Results, err = in.ExportedFunction(wasmtest.Main).Call(t.Context(), a, b); err != nil {
		e.Trap, _, _ = strings.Cut(err.Error(), "\n")
	}
	memory, _ := in.Memory().Read(0, in.Memory().Size())
	e.State, e.Memory = in.get(wasmtest.State), sha256.Sum256(memory)
	return e
}
