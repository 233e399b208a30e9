package machine_test

import (
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

// engines lists the engines under test. The build tag "wasmtime" adds that one.
var engines = []string{"wazero"}

var code = wasmtest.Code

func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, name := range engines {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, name string, binary []byte, cacheDir string) *machine.Program {
	t.Helper()
	const pages = 16
	decoded, err := wasm.Decode(binary)
	must(t, err)
	metered, err := meter.Rewrite(decoded, pages)
	must(t, err)
	compiler, err := engine.ByName(name)
	must(t, err)
	compiled, err := compiler(t.Context(), metered, cacheDir)
	must(t, err)
	t.Cleanup(compiled.Close)
	p := machine.NewProgram(metered, compiled)
	p.Memory, p.Fuel, p.Stack, p.Timeout = pages*wasm.PageSize, 1e8, 4<<20, time.Hour
	return p
}

func start(t *testing.T, p *machine.Program, host machine.Host, from *machine.Snapshot) *machine.Machine {
	t.Helper()
	m, err := p.Start(host, from)
	must(t, err)
	t.Cleanup(m.Close)
	return m
}

func run(t *testing.T, m *machine.Machine, stack ...uint64) (int64, error) {
	return m.Call(t.Context(), m.Func(wasmtest.Main), stack)
}

// importing gives a small module one import, as function 0.
func importing(m *wasm.Module) []byte {
	m.Imports, m.Funcs, m.Exports[0].Index = []wasm.Import{{Module: "test", Name: "f"}}, []uint32{0, 0}, 1
	return m.Encode()
}

func forever(w *wasm.Writer) *wasm.Writer {
	return code().Op(wasm.OpLoop).Raw(wasm.EmptyBlock).Raw(w.Bytes...).Op(wasm.OpBr, 0).Op(wasm.OpEnd)
}
