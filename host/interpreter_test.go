package host

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
)

// echoInterpreter returns an interpreter whose source is a decision of 5 bytes, which its start hook answers with. Its memory has
// the given number of pages, so that each test has an interpreter of its own.
func echoInterpreter(pages uint32, locate *wasm.Writer) []byte {
	const at = 8192
	return changed(tiny(code().I32(at).I32(5).Op(wasm.OpCall, fnWrite)), func(m *wasm.Module) {
		m.Memory.Min = pages
		load := addFunc(m, code().I32(at).Op(wasm.OpLocalGet, 0).Op(wasm.OpCall, fnRead))
		m.Funcs[load] = typeHook
		m.Exports = append(m.Exports, wasm.Export{Name: script.ExportLoad, Index: load}, wasm.Export{Name: script.ExportLocate, Index: addFunc(m, locate)})
	})
}

func noting(interpreter []byte, note string) script.Script {
	return script.Script{InterpreterDigest: digest.Bytes(interpreter), Source: (&abi.Decision{Notes: []string{note}}).Append(nil)}
}

func TestHarnessesShareAnInterpreterAndKeepTheirOwnSource(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		interpreter, asked := echoInterpreter(2, code()), 0
		c := Config{Engine: engine, Interpreter: func(string) ([]byte, error) {
			asked++
			return interpreter, nil
		}}
		var group sync.WaitGroup
		for _, note := range []string{"one", "two", "six"} {
			group.Go(func() {
				s := noting(interpreter, note)
				m, err := Load(t.Context(), s.Short(), c)
				if err != nil {
					t.Error(err)
					return
				}
				defer m.Close()
				r := call(t, start(t, m, nil), task(""))
				if !slices.Equal(r.Decision.Notes, []string{note}) || m.Digest() != digest.Bytes(slices.Concat(interpreter, s.Tail())) {
					t.Errorf("%s: got %q and %s", note, r.Decision.Notes, m.Digest())
				}
			})
		}
		group.Wait()
		kept := load(t, noting(interpreter, "ten").Short(), c)
		if asked != 1 {
			t.Errorf("the interpreter was asked for %d times", asked)
		}

		// Another interpreter takes the place of an idle one, but not of one in use.
		other := echoInterpreter(3, code())
		useOther := func() { _ = load(t, slices.Concat(other, noting(other, "new").Tail()), Config{Engine: engine}).Close() }
		useOther()
		call(t, start(t, kept, nil), task(""))
		_ = kept.Close()
		useOther()
		_ = load(t, noting(interpreter, "ten").Short(), c).Close()
		useOther()
		if asked != 2 {
			t.Errorf("after it was unloaded, the interpreter was asked for %d times in all", asked)
		}
	})
}

func TestSourceNeedsItsOwnInterpreter(t *testing.T) {
	interpreter := echoInterpreter(4, code())
	short := noting(interpreter, "one").Short()
	wantFault(t, play(short, Config{}), FaultRefused, "without its interpreter")

	err := play(short, Config{Interpreter: func(string) ([]byte, error) { return echoInterpreter(5, code()), nil }})
	if err == nil || errors.As(err, new(*Fault)) || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("got %v", err)
	}
	plain := tiny(code()).Encode()
	wantFault(t, play(slices.Concat(plain, noting(plain, "one").Tail()), Config{}), FaultRefused, "is no interpreter")
	if err := play(slices.Concat(interpreter, noting(interpreter, "one").Tail()), Config{}); err != nil {
		t.Errorf("the control failed: %v", err)
	}
}

func TestAnInterpreterIsHeldToTheLimitsWhileItLocatesAFault(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		m, err := wasm.Decode(echoInterpreter(6, forever(code())))
		if err != nil {
			t.Fatal(err)
		}
		m.Code[fnHook-len(m.Imports)] = body(code().Op(wasm.OpUnreachable))
		whole := slices.Concat(m.Encode(), noting(nil, "one").Tail())
		wantFault(t, play(whole, Config{Engine: engine, Limits: Limits{Fuel: 1e6}}), FaultTrap, "start trapped")
	})
}

func TestOnlySomeHarnessesKeepTheirSnapshot(t *testing.T) {
	interpreter := echoInterpreter(7, code())
	modules := make([]*Module, 2*keptSnapshots)
	for i := range modules {
		modules[i] = load(t, slices.Concat(interpreter, noting(interpreter, fmt.Sprintf("%03d", i)).Tail()), Config{})
	}
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for i, m := range modules {
				if got := call(t, start(t, m, nil), task("")).Decision.Notes; !slices.Equal(got, []string{fmt.Sprintf("%03d", i)}) {
					t.Errorf("harness %d noted %q", i, got)
				}
			}
		})
	}
	group.Wait()
	if kept := slices.DeleteFunc(modules, func(m *Module) bool { return m.snapshot == nil }); len(kept) > keptSnapshots {
		t.Errorf("%d have a snapshot", len(kept))
	}
}
