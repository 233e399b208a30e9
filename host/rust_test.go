//go:build tools

package host

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

func init() {
	guests["rust"] = func(t testing.TB) []byte { return rustGuest(t, "") }
}

var rustBuilder = sync.OnceValues(func() (string, error) {
	// go test repeats a cached result until a file that the test itself looked at changes.
	for _, pattern := range []string{"testdata/conformance-rust/*/*.rs", "../guest-sdk/rust/src/*.rs", "../internal/harness/build/*.go"} {
		inputs, _ := filepath.Glob(pattern)
		for _, input := range inputs {
			_, _ = os.Stat(input)
		}
	}
	cli := filepath.Join(tempDir, "cavesson")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", cli, "../cmd/cavesson").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return cli, nil
})

// rustGuest builds with cavesson's command line, so that the conformance kit tests the same compiler flags that authors get.
func rustGuest(t testing.TB, path string) []byte {
	t.Helper()
	cli, err := rustBuilder()
	if err != nil {
		t.Fatal(err)
	}
	out := filepath.Join(t.TempDir(), "guest.wasm")
	cmd := exec.Command(cli, "build", "testdata/conformance-rust/"+path, "-o", out)
	cmd.Env = append(os.Environ(), "CAVESSON_CACHE_DIR="+filepath.Join(tempDir, "rust-cache"))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	binary, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	return binary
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
