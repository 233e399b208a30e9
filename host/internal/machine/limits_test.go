package machine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

func TestAnEndlessLoopEnds(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		p := compile(t, name, wasmtest.Small(forever(code())).Encode(), "")
		m := start(t, p, nil, nil)
		if fuel, err := run(t, m); !errors.Is(err, machine.ErrFuel) || fuel != p.Fuel {
			t.Errorf("got %v after %d fuel, want it all spent", err, fuel)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := m.Call(ctx, m.Func(wasmtest.Main), nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's cause", err)
		}
		p.Fuel, p.Timeout = 1<<60, 1
		if _, err := run(t, m); !errors.Is(err, machine.ErrTimeout) {
			t.Errorf("got %v, want a timeout", err)
		}
	})
}

func TestExactlyEnoughFuelIsEnough(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		fills := code()
		for range 200 { // several slices of fuel
			fills.I32(0).I32(0).I32(wasm.PageSize).Op(wasm.OpMemoryFill, 0)
		}
		p := compile(t, name, wasmtest.Small(fills).Encode(), "")
		m := start(t, p, nil, nil)
		need, err := run(t, m)
		must(t, err)
		for fuel, want := range map[int64]error{need: nil, need - 1: machine.ErrFuel} {
			p.Fuel = fuel
			if used, err := run(t, m); !errors.Is(err, want) || used != fuel {
				t.Errorf("with %d of %d fuel: got %v after %d, want %v", fuel, need, err, used, want)
			}
		}
	})
}

// The engines agree on the fuel only if the metered limit trips before their own.
func TestRecursionEndsAtTheSameDepth(t *testing.T) {
	for _, live := range []uint32{0, 1, 8, 200} {
		w := code()
		for i := range live {
			w.I32(0).Op(0x29, 3, 8*i).Op(wasm.OpLocalSet, i) // i64.load
		}
		w.Op(wasm.OpCall, 0)
		for i := range live {
			w.I32(0).Op(wasm.OpLocalGet, i).Op(0x37, 3, 8*i) // i64.store
		}
		binary, fuels := wasmtest.Small(w, wasm.Locals{Count: live, Type: wasm.I64}).Encode(), map[int64]bool{}
		for _, name := range engines {
			p := compile(t, name, binary, "")
			p.Stack = 64 << 10 // fits the threads of every C library
			m := start(t, p, nil, nil)
			fuel, err := run(t, m)
			fuels[fuel] = true
			if !errors.Is(err, machine.ErrStack) || len(fuels) > 1 || m.Global(meter.Stack).Get() != 64<<10 {
				t.Errorf("%d locals on %s: got %v, and the fuels %v", live, name, err, fuels)
			}
		}
	}
}

func TestTheEnginesOwnStackIsTheBackstop(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		p := compile(t, name, wasmtest.Small(code().Op(wasm.OpCall, 0)).Encode(), "")
		p.Stack, p.Fuel = 1<<50, 1<<50
		if _, err := run(t, start(t, p, nil, nil)); !errors.Is(err, machine.ErrStack) {
			t.Errorf("got %v, want a stack overflow", err)
		}
	})
}

// An effect may call another instance, which must not have to share one thread's stack with those below it.
func TestDeepGuestsMayCallEachOther(t *testing.T) {
	const depth, guests = 1500, 250
	w := code().Op(wasm.OpGlobalGet, 0).I32(depth).Op(wasm.OpI32Eq).Op(wasm.OpIf).Raw(wasm.EmptyBlock)
	w.Op(wasm.OpCall, 0).Op(wasm.OpReturn).Op(wasm.OpEnd)
	w.Op(wasm.OpGlobalGet, 0).I32(1).Op(0x6a).Op(wasm.OpGlobalSet, 0).Op(wasm.OpCall, 1) // i32.add
	m := wasmtest.Small(w)
	m.Globals = []wasm.Global{wasmtest.Variable()}
	binary := importing(m)
	eachEngine(t, func(t *testing.T, name string) {
		p, started := compile(t, name, binary, ""), 0
		var next machine.Host
		next = func(int, []uint64) (err error) {
			if started < guests {
				started++
				_, err = run(t, start(t, p, next, nil))
			}
			return err
		}
		if err := next(0, nil); err != nil || started != guests {
			t.Errorf("got %v after %d guests", err, started)
		}
	})
}
