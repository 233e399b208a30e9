package engine

import (
	"cmp"
	"runtime/debug"
	"sync"
)

// CacheName returns the name under which an engine's compiled code is cached.
//
// wazero uses only code that its own release compiled. Given another release's cache entry, it would compile the module again, outside
// any limit, and add a file that makes the entry look damaged. So each release has entries of its own.
func CacheName(engine string) string {
	if cmp.Or(engine, Default) != Default {
		return engine
	}
	return Default + "-" + wazeroRelease()
}

// wazeroRelease returns the release that wazero takes itself for. That is "dev" in most test binaries, which list no dependencies.
var wazeroRelease = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == "github.com/tetratelabs/wazero" {
				return dep.Version
			}
		}
	}
	return "dev"
})
