// Package bench measures the plugin host beside Extism's Go SDK, and beside wazero with no metering.
package bench

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
)

// A plugin is one instance of a guest. On every host, a call includes encoding the event and decoding the decision.
type plugin struct {
	call  func(*abi.Event) *abi.Decision
	close func()
}

// loaded is a compiled guest, as a function that starts a new instance of it.
type loaded func() plugin

var ctx = context.Background()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func guest(b *testing.B, name string) []byte {
	out := filepath.Join(b.TempDir(), "guest.wasm")
	cmd := exec.Command("go", "build", "-trimpath", "-buildmode=c-shared", "-buildvcs=false", "-o", out, "./testdata/"+name)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return must(os.ReadFile(out))
}

func decode(wire []byte) *abi.Decision {
	d := new(abi.Decision)
	return must(d, d.Decode(wire))
}

// loadOurs loads the guest in our host with every limit on. Only the bound on an episode's total output is raised, since no real
// episode makes millions of calls.
func loadOurs(b *testing.B) loaded {
	m := must(host.Load(ctx, guest(b, "ours"), host.Config{Limits: host.Limits{TotalMessageBytes: 1 << 30}}))
	b.Cleanup(func() { _ = m.Close() })
	return func() plugin {
		in := must(m.Start(nil))
		return plugin{func(e *abi.Event) *abi.Decision { return must(in.Call(ctx, e)).Decision }, func() { _ = in.Close() }}
	}
}

// loadExtism loads the guest in Extism. It sets no timeout, because that would halve Extism's speed.
func loadExtism(b *testing.B) loaded {
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: guest(b, "extism")}}}
	compiled := must(extism.NewCompiledPlugin(ctx, manifest, extism.PluginConfig{EnableWasi: true}, nil))
	b.Cleanup(func() { _ = compiled.Close(ctx) })
	return func() plugin {
		in := must(compiled.Instance(ctx, extism.PluginInstanceConfig{}))
		var wire []byte
		return plugin{func(e *abi.Event) *abi.Decision {
			wire = e.Append(wire[:0])
			_, out, err := in.Call("hook", wire)
			return decode(must(out, err))
		}, func() { _ = in.Close(ctx) }}
	}
}

// unmetered runs our guest as it was built, with no limit and no check.
func unmetered(b *testing.B) plugin {
	runtime := wazero.NewRuntime(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	var event, answer []byte
	span := func(m api.Module, stack []uint64) []byte {
		memory, _ := m.Memory().Read(uint32(stack[0]), uint32(stack[1]))
		return memory
	}
	imports, params := runtime.NewHostModuleBuilder(abi.Module), []api.ValueType{api.ValueTypeI32, api.ValueTypeI32}
	for name, f := range map[string]api.GoModuleFunc{
		abi.ImportRead:  func(_ context.Context, m api.Module, stack []uint64) { copy(span(m, stack), event) },
		abi.ImportWrite: func(_ context.Context, m api.Module, stack []uint64) { answer = bytes.Clone(span(m, stack)) },
	} {
		imports.NewFunctionBuilder().WithGoModuleFunction(f, params, nil).Export(name)
	}
	must(imports.Instantiate(ctx))
	// The guest's collector paces itself by the clock, so this one ticks as ours does.
	var now int64
	config := wazero.NewModuleConfig().WithStartFunctions(abi.ExportInitialize).WithNanotime(func() int64 { now += 1000; return now }, 1000)
	module := must(runtime.InstantiateWithConfig(ctx, guest(b, "ours"), config))
	hook, stack := module.ExportedFunction(abi.ExportHook), make([]uint64, 1)
	return plugin{func(e *abi.Event) *abi.Decision {
		event = e.Append(event[:0])
		stack[0] = uint64(len(event))
		must(0, hook.CallWithStack(ctx, stack))
		return decode(answer)
	}, func() { _ = runtime.Close(ctx) }}
}
