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

var command = sync.OnceValues(func() (string, error) {
	// go test repeats a cached result until a file that the test itself looked at changes.
	for _, pattern := range []string{
		"testdata/conformance-rust/*/*.rs", "../guest-sdk/rust/src/*.rs", "../internal/harness/build/*.go",
		"testdata/conformance-python/*.py", "../python/cavesson/*/*.py", "../internal/harness/python/*.go", "../internal/harness/python/runtime/*/*.py",
	} {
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

// buildWithCommand builds with cavesson's command line, so that the conformance kit tests the same modules that authors get.
func buildWithCommand(t testing.TB, source, cacheDir string) []byte {
	t.Helper()
	cli, err := command()
	if err != nil {
		t.Fatal(err)
	}
	out := filepath.Join(t.TempDir(), "guest.wasm")
	cmd := exec.Command(cli, "build", source, "-o", out)
	cmd.Env = append(os.Environ(), "CAVESSON_CACHE_DIR="+cacheDir)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	binary, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}
