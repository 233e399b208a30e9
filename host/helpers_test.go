package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// engines lists the engines under test. The build tag "wasmtime" adds that one.
var engines = []string{"wazero"}

var tempDir string

// sharedCache is the cache that all packages' tests share. It outlives them, because under the race detector each Go guest takes many
// seconds to compile, and so does Python's interpreter without it.
var sharedCache = func() string {
	user, err := os.UserCacheDir()
	if err != nil {
		panic(err)
	}
	return filepath.Join(user, "cavesson-test")
}()

func TestMain(m *testing.M) {
	var err error
	if tempDir, err = os.MkdirTemp("", "host-test"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(tempDir)
	m.Run()
}

func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) { test(t, engine) })
	}
}

var built sync.Map

// goGuest builds a folder of testdata, once.
func goGuest(t testing.TB, name string, flags ...string) []byte {
	t.Helper()
	if flags == nil {
		flags = []string{"-buildmode=c-shared"}
	}
	out := filepath.Join(tempDir, name+strings.Join(flags, "")+".wasm")
	once, _ := built.LoadOrStore(out, sync.OnceValues(func() ([]byte, error) {
		cmd := exec.Command("go", append(append([]string{"build", "-trimpath", "-buildvcs=false", "-o", out}, flags...), "./testdata/"+name)...)
		cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, output)
		}
		return os.ReadFile(out)
	}))
	binary, err := once.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func load(t testing.TB, binary []byte, c Config) *Module {
	t.Helper()
	if c.CacheDir == "" {
		c.CacheDir = filepath.Join(sharedCache, "compiled")
	}
	m, err := Load(context.Background(), binary, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// faultyMemory is the same in every test, since each limit on memory makes a module of its own to compile.
const faultyMemory = 96 << 20

func faulty(t testing.TB, c Config) *Module {
	t.Helper()
	c.Limits.MemoryBytes = faultyMemory
	return load(t, goGuest(t, "faulty"), c)
}

func answerAll(context.Context, *abi.EffectCall) (*abi.EffectReply, error) { return nil, nil }

var allEffects = []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt, abi.EffectFiles, abi.EffectAgent}

var grantAll = granting(answerAll)

// granting returns every effect, each carried out by f.
func granting(f func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)) Effects {
	granted := Effects{}
	for _, effect := range allEffects {
		granted[effect] = f
	}
	return granted
}

func start(t testing.TB, m *Module, granted Effects) *Instance {
	t.Helper()
	in, err := m.Start(granted)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = in.Close() })
	return in
}

func task(instruction string) *abi.Event {
	return &abi.Event{Hook: abi.HookStart, Start: &abi.Start{Instruction: instruction}}
}

func call(t testing.TB, in *Instance, e *abi.Event) Result {
	t.Helper()
	r, err := in.Call(context.Background(), e)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func wantFault(t *testing.T, err error, kind FaultKind, text string) {
	t.Helper()
	if fault, ok := errors.AsType[*Fault](err); !ok || fault.Kind != kind || !strings.Contains(fault.Error(), text) {
		t.Errorf("got %#v, want a %s fault that says %q", err, kind, text)
	}
}

// The types and functions of a tiny module.
const (
	typeVoid, typeHook, typeSpan = 0, 1, 2
	fnWrite, fnRead              = 0, 1
	fnDescribe, fnHook           = 2, 3
)

func code() *wasm.Writer { return new(wasm.Writer) }

func body(w *wasm.Writer, locals ...wasm.Locals) wasm.Code {
	return wasm.Code{Locals: locals, Body: w.Op(wasm.OpEnd).Bytes}
}

// tiny returns the smallest valid harness, whose start hook runs hook. Tests change it before they encode it.
func tiny(hook *wasm.Writer, locals ...wasm.Locals) *wasm.Module {
	manifest := (&abi.Manifest{Hooks: []abi.Hook{abi.HookStart}}).Append(nil)
	return &wasm.Module{
		Types:   []wasm.FuncType{{}, {Params: []wasm.Type{wasm.I32}}, {Params: []wasm.Type{wasm.I32, wasm.I32}}},
		Imports: []wasm.Import{{Module: abi.Module, Name: abi.ImportWrite}, {Module: abi.Module, Name: abi.ImportRead}},
		Funcs:   []uint32{typeSpan, typeSpan, typeVoid, typeHook},
		Memory:  &wasm.Size{Min: 1, Max: wasm.None},
		Start:   wasm.None,
		Exports: []wasm.Export{
			{Name: abi.ExportMemory, Kind: wasm.KindMemory}, {Name: abi.ExportDescribe, Index: fnDescribe}, {Name: abi.ExportHook, Index: fnHook},
		},
		Code: []wasm.Code{body(code().I32(0).I32(int32(len(manifest))).Op(wasm.OpCall, fnWrite)), body(hook, locals...)},
		Data: []wasm.Data{{Bytes: manifest}},
	}
}

// changed returns the encoding of m after change.
func changed(m *wasm.Module, change func(m *wasm.Module)) []byte {
	change(m)
	return m.Encode()
}

func addFunc(m *wasm.Module, w *wasm.Writer) uint32 {
	m.Funcs, m.Code = append(m.Funcs, typeVoid), append(m.Code, body(w))
	return uint32(len(m.Funcs) - 1)
}

func describing(manifest *abi.Manifest) []byte {
	wire := manifest.Append(nil)
	return changed(tiny(code()), func(m *wasm.Module) {
		m.Data[0].Bytes, m.Code[0] = wire, body(code().I32(0).I32(int32(len(wire))).Op(wasm.OpCall, fnWrite))
	})
}

// forever wraps a loop around w.
func forever(w *wasm.Writer) *wasm.Writer {
	return code().Op(wasm.OpLoop).Raw(wasm.EmptyBlock).Raw(w.Bytes...).Op(wasm.OpBr, 0).Op(wasm.OpEnd)
}

// play loads a module and fires start, and returns the first error.
func play(binary []byte, c Config) error {
	m, err := Load(context.Background(), binary, c)
	if err != nil {
		return err
	}
	defer m.Close()
	in, err := m.Start(grantAll)
	if err == nil {
		_, err = in.Call(context.Background(), task(""))
	}
	return err
}
