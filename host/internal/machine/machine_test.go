package machine_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/wasmtest"
)

func mix(_ int, stack []uint64) error {
	stack[0] = uint64(uint32(stack[0])*2654435761 + 1)
	return nil
}

// history calls a generated program a few times, and describes all that came of it.
func history(t *testing.T, m *machine.Machine) (calls []string) {
	for i := range uint64(4) {
		stack := []uint64{i, 77*i + 1}
		fuel, err := run(t, m, stack...)
		if err != nil {
			clear(stack)
		}
		state := uint32(m.Global(wasmtest.State).Get())
		calls = append(calls, fmt.Sprint(uint32(stack[0]), uint32(stack[1]), err, fuel, state, sha256.Sum256(m.Memory())))
	}
	return calls
}

func TestEnginesAgreeOnGeneratedPrograms(t *testing.T) {
	for seed := range uint64(60) {
		want := history(t, start(t, compile(t, engines[0], wasmtest.Program(seed), ""), mix, nil))
		got := history(t, start(t, compile(t, engines[len(engines)-1], wasmtest.Program(seed), ""), mix, nil))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("seed %d (-first engine +last):\n%s", seed, diff)
		}
	}
}

func TestASnapshotGoesOnAsItsMachineWould(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		var saved, unsaved int
		for seed := range uint64(40) {
			p := compile(t, name, wasmtest.Program(seed), "")
			m := start(t, p, mix, nil)
			history(t, m)
			s, err := m.Save(nil)
			if errors.Is(err, machine.ErrUnsaved) {
				unsaved++ // it set a table's entry
				continue
			}
			must(t, err)
			t.Cleanup(s.Image.Close)
			saved++
			want := history(t, m)
			for range 2 {
				if diff := cmp.Diff(want, history(t, start(t, p, mix, s))); diff != "" {
					t.Errorf("seed %d (-original +restored):\n%s", seed, diff)
				}
			}
		}
		if saved == 0 || unsaved == 0 {
			t.Errorf("%d programs were saved and %d were not, want some of each", saved, unsaved)
		}
	})
}

func TestTheHostsErrorEndsTheCall(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		p, want := compile(t, name, importing(wasmtest.Small(forever(code().Op(wasm.OpCall, 0)))), ""), errors.New("enough")
		if _, err := run(t, start(t, p, func(int, []uint64) error { return want }, nil)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	})
}

func TestTrapsReadTheSameOnEveryEngine(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		for want, w := range map[string]*wasm.Writer{
			"unreachable":                 code().Op(wasm.OpUnreachable),
			"out of bounds memory access": code().I32(1).I32(0).I32(wasm.PageSize).Op(wasm.OpMemoryFill, 0),
			"invalid table access":        code().I32(0).Op(wasm.OpCallIndirect, 0, 0),
			"integer divide by zero":      code().I32(1).I32(0).Op(0x6d).Op(wasm.OpDrop), // i32.div_s
		} {
			if _, err := run(t, start(t, compile(t, name, wasmtest.Small(w).Encode(), ""), nil, nil)); err == nil || err.Error() != want {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestCachedCodeRunsTheSame(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		dir := t.TempDir()
		want := history(t, start(t, compile(t, name, wasmtest.Program(1), dir), mix, nil))
		if files, err := os.ReadDir(dir); len(files) != 1 {
			t.Fatalf("the cache holds %v, %v, want one entry", files, err)
		}
		if diff := cmp.Diff(want, history(t, start(t, compile(t, name, wasmtest.Program(1), dir), mix, nil))); diff != "" {
			t.Errorf("(-compiled +cached):\n%s", diff)
		}
	})
}
