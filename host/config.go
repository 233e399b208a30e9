package host

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// MeteringVersion changes whenever the same module would use a different amount of fuel. Compare fuel only within one version.
const MeteringVersion = meter.Version

// MaxModuleBytes is the size of the largest module that [Load] accepts.
const MaxModuleBytes = wasm.MaxModuleBytes

// Config says how to load a module. The zero value is safe.
type Config struct {
	// Name is the harness's name in the text of a [Fault]. The default is "harness".
	Name string
	// Engine is "wazero", the default, or "wasmtime", which needs cgo and the build tag of that name.
	Engine string
	// CacheDir keeps compiled code between processes. It holds native code, so a folder that others can write is
	// refused. By default nothing is kept, and a Go harness takes about a second to load.
	CacheDir string
	// OnCacheMiss, if set with CacheDir, runs before a module is compiled, and its error is Load's. A compiler cannot be
	// interrupted or held to a memory limit in-process, so a caller may fill the cache from a child process here.
	OnCacheMiss func(context.Context) error
	// Interpreter returns the interpreter with this digest, for a module that only names it, as those in a run folder do. It is
	// not called if the process has that interpreter loaded. Without it, such a module is refused.
	Interpreter func(digest string) ([]byte, error)
	// Limits apply to the module's initialisation and to every instance.
	Limits Limits
}

// Limits bounds a harness. A zero field means its default: no limit can be turned off.
type Limits struct {
	// MemoryBytes bounds an instance's memory. The default is 256 MiB, and the most is 2 GiB.
	MemoryBytes int `json:"memory_bytes"`
	// Fuel bounds the work of one call, and of initialisation, at about one unit per instruction. The default, 5e9, is about a second.
	// For Python it is 2.5e11.
	Fuel int64 `json:"fuel"`
	// StackBytes bounds the estimated size of the frames on the call stack. The default is 4 MiB, and for Python 128 MiB.
	StackBytes int `json:"stack_bytes"`
	// MessageBytes bounds one decision or effect call. The default is 16 MiB.
	MessageBytes int `json:"message_bytes"`
	// TotalMessageBytes bounds all the decisions and effect calls of an instance. The default is 4 GiB.
	TotalMessageBytes int `json:"total_message_bytes"`
	// LogBytes bounds what an instance prints. The default is 32 MiB.
	LogBytes int `json:"log_bytes"`
	// Effects bounds the effects of an instance. The default is 250,000.
	Effects int `json:"effects"`
	// Timeout bounds the processor time of one call. It is the backstop to Fuel, and the only limit that depends on the
	// machine. Time spent in effects, waiting for a processor or suspended does not count. The default is one minute.
	Timeout time.Duration `json:"timeout_ns"`
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.MemoryBytes, l.StackBytes, l.MessageBytes, l.TotalMessageBytes, l.LogBytes, l.Effects) < 0 ||
		l.Fuel < 0 || l.Timeout < 0 || int64(l.MemoryBytes) > 2<<30 {
		return l, errors.New("host: a limit is negative, or MemoryBytes is more than 2 GiB")
	}
	return Limits{
		MemoryBytes:       cmp.Or(l.MemoryBytes, 256<<20),
		Fuel:              cmp.Or(l.Fuel, 5e9),
		StackBytes:        cmp.Or(l.StackBytes, 4<<20),
		MessageBytes:      cmp.Or(l.MessageBytes, 16<<20),
		TotalMessageBytes: cmp.Or(l.TotalMessageBytes, min(4<<30, math.MaxInt)),
		LogBytes:          cmp.Or(l.LogBytes, 32<<20),
		Effects:           cmp.Or(l.Effects, 250_000),
		Timeout:           cmp.Or(l.Timeout, time.Minute),
	}, nil
}

// CheckEngine returns an error if the named WebAssembly engine is unknown or was not built into this program.
func CheckEngine(name string) error {
	_, err := engine.ByName(name)
	return err
}
