// Package engine puts the WebAssembly engines behind one interface. They run metered modules, and know nothing of limits or the ABI.
package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/host/internal/snapshot"
)

// Default is the name of the engine that is used when none is given.
const Default = "wazero"

// ErrStackOverflow means that a guest reached the engine's own stack limit, a backstop to the limit that package meter adds.
var ErrStackOverflow = errors.New("stack overflow")

// A Compiler turns a module into native code. Unless cacheDir is empty, it reuses code that is cached there, and caches new code.
type Compiler func(ctx context.Context, m *meter.Module, cacheDir string) (Module, error)

// A Module is compiled code. It must outlive its instances.
type Module interface {
	// Instantiate makes an instance whose memory starts as image and can grow to maxMemory bytes.
	Instantiate(imports Imports, image *snapshot.Image, maxMemory int) (Instance, error)
	Close()
}

// Imports handles a guest's call to the imported function with this index. Parameters arrive on stack, and results replace them. If
// it returns false, the call into the instance ends with an error.
type Imports func(index int, stack []uint64) bool

// An Instance is not safe for concurrent use. Asking it for an export that it lacks is a bug.
type Instance interface {
	Func(name string) Func
	Global(name string) Global
	// Memory returns the guest's linear memory, which is valid until the guest next runs. It is nil for a module that has none.
	Memory() []byte
	Close()
}

// A Func calls an export. Parameters are passed on stack, and results replace them. Its error describes a trap.
type Func func(stack []uint64) error

// A Global is a mutable global variable of a guest. Its value is read and written as raw bits.
type Global interface {
	Get() uint64
	Set(uint64)
}

// ByName returns an engine's compiler.
func ByName(name string) (Compiler, error) {
	switch name {
	case "", Default:
		return compileWazero, nil
	case "wasmtime":
		return wasmtimeCompiler()
	}
	return nil, fmt.Errorf("unknown engine %q; use wazero or wasmtime", name)
}
