//go:build tools

package host

import (
	"path/filepath"
	"testing"
)

func init() {
	guests["rust"] = func(t testing.TB) []byte { return rustGuest(t, "") }
}

func rustGuest(t testing.TB, path string) []byte {
	t.Helper()
	return buildWithCommand(t, "testdata/conformance-rust/"+path, filepath.Join(tempDir, "rust-cache"))
}

func TestRustFaults(t *testing.T) {
	binary := rustGuest(t, "faulty/faulty.rs")
	eachEngine(t, func(t *testing.T, engine string) {
		m := load(t, binary, Config{Engine: engine, Limits: Limits{MemoryBytes: 32 << 20, Fuel: 1e8}})
		for _, c := range []struct {
			mistake string
			kind    FaultKind
			says    string
		}{
			{"unwrap", FaultPanic, "panicked at faulty.rs:12: called `Option::unwrap()` on a `None` value"},
			{"underflow", FaultPanic, "panicked at faulty.rs:13: attempt to subtract with overflow"},
			{"slice", FaultPanic, "panicked at faulty.rs:14: range end index 99 out of range"},
			{"undeclared", FaultPanic, "panicked at faulty.rs:15: the effect is not declared; add .needs(Effect::Exec)"},
			{"hoard", FaultMemory, "ran out of memory"},
			{"recurse", FaultStack, "overflowed its stack"},
			{"large frames", FaultTrap, "out of bounds memory access"},
			{"spin", FaultFuel, "ran out of fuel"},
		} {
			t.Run(c.mistake, func(t *testing.T) {
				_, err := start(t, m, grantAll).Call(t.Context(), task(c.mistake))
				wantFault(t, err, c.kind, c.says)
			})
		}
	})
}
