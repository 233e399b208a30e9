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
}

// Load builds the harness at path and loads it. If the harness is to blame, the error is a [*host.Fault].
func (b *Builder) Load(ctx context.Context, path string) (*Harness, error) {
	wasm, err := b.Build(ctx, path)
	if err != nil {
		return nil, err
	}
	return b.LoadModule(ctx, host.Config{Name: Name(path)}, wasm)
}

// LoadModule loads a built harness, with the builder's engine and cache.
func (b *Builder) LoadModule(ctx context.Context, c host.Config, wasm []byte) (*Harness, error) {
	c.Engine, c.CacheDir = b.Engine, filepath.Join(b.CacheDir, "compiled")
	c.OnCacheMiss = func(ctx context.Context) error { return compileInChild(ctx, c, wasm, compileLimits) }
	m, err := host.Load(ctx, wasm, c)
	if err != nil {
		return nil, err
	}
	return &Harness{m, wasm}, nil
}
