package build

import (
	"context"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/host"
)

// A Harness is a loaded module with its bytes.
type Harness struct {
	*host.Module
	Wasm []byte
	// Toolchain identifies the compiler, the SDK and the flags, if the module was built here.
	Toolchain string
}

// Load builds the harness at path and loads it. If the harness is to blame, the error is a [*host.Fault].
func (b *Builder) Load(ctx context.Context, path string) (*Harness, error) {
	wasm, toolchain, err := b.build(ctx, path)
	if err != nil {
		return nil, err
	}
	h, err := b.LoadModule(ctx, host.Config{Name: Name(path)}, wasm)
	if err == nil {
		h.Toolchain = toolchain
	}
	return h, err
}

// LoadModule loads a built harness, with the builder's engine and cache.
func (b *Builder) LoadModule(ctx context.Context, c host.Config, wasm []byte) (*Harness, error) {
	c.Engine, c.CacheDir = b.Engine, filepath.Join(b.CacheDir, "compiled")
	c.OnCacheMiss = func(ctx context.Context) error {
		b.sweep()
		return compileInChild(ctx, c, wasm, compileLimits)
	}
	m, err := host.Load(ctx, wasm, c)
	if err != nil {
		return nil, err
	}
	return &Harness{Module: m, Wasm: wasm}, nil
}
