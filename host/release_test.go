//go:build tools

package host

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// To wazero, this test binary and the command are different releases.
func TestTwoReleasesOfTheEngineShareACache(t *testing.T) {
	cli, err := command()
	if err != nil {
		t.Fatal(err)
	}
	dir, binary, misses := t.TempDir(), tiny(code()).Encode(), 0
	module := filepath.Join(dir, "tiny.wasm")
	if err := os.WriteFile(module, binary, 0o600); err != nil {
		t.Fatal(err)
	}
	c := Config{CacheDir: filepath.Join(dir, "compiled"), OnCacheMiss: func(context.Context) error { misses++; return nil }}
	load(t, binary, c)

	check := exec.Command(cli, "check", module)
	check.Env = append(os.Environ(), "CAVESSON_CACHE_DIR="+dir)
	if output, err := check.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if code, _ := filepath.Glob(c.CacheDir + "/wazero-*/wazero-*"); len(code) != 2 {
		t.Fatalf("each release should have compiled the module, and the cache has %q", code)
	}

	load(t, binary, c)
	if misses != 1 {
		t.Errorf("this release compiled the module %d times", misses)
	}
}
