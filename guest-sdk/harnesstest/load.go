package harnesstest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/host"
)

// modules holds a loader for each path. A module stays loaded until the test binary exits.
var modules sync.Map

func load(path string) (*host.Module, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	once, _ := modules.LoadOrStore(path, sync.OnceValues(func() (*host.Module, error) {
		read := build
		if filepath.Ext(path) == ".wasm" {
			read = os.ReadFile
		}
		wasm, err := read(path)
		if err != nil {
			return nil, err
		}
		return compile(wasm, strings.TrimSuffix(filepath.Base(path), ".wasm"))
	}))
	return once.(func() (*host.Module, error))()
}

// compile loads a module through cavesson's own cache, so an unchanged harness loads at once. If the cache fails, it is skipped.
func compile(wasm []byte, name string) (*host.Module, error) {
	dir := os.Getenv("CAVESSON_CACHE_DIR")
	if user, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(user, "cavesson")
	}
	if dir != "" {
		m, err := host.Load(context.Background(), wasm, host.Config{Name: name, CacheDir: filepath.Join(dir, "compiled")})
		if err == nil || errors.As(err, new(*host.Fault)) {
			return m, err
		}
	}
	return host.Load(context.Background(), wasm, host.Config{Name: name})
}

func build(dir string) ([]byte, error) {
	temp, err := os.MkdirTemp("", "harnesstest")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	touch(dir)
	out := filepath.Join(temp, "harness.wasm")
	cmd := exec.Command("go", "build", "-trimpath", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s -w", "-o", out, ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", dir, err, output)
	}
	return os.ReadFile(out)
}

// touch lists the folders that a build may read. go test caches a result until something that the test itself looked at
// changes, and it does not see what a child process reads.
func touch(dir string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != dir && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
}
