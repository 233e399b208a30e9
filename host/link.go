package host

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// An importFunc implements one function that a guest imports. Parameters arrive on stack, and results replace them.
type importFunc func(s *session, stack []uint64) error

var abiImports = map[string]struct {
	signature string
	answer    importFunc
}{
	abi.ImportRead:   {"ii>", (*session).read},
	abi.ImportWrite:  {"ii>", (*session).write},
	abi.ImportEffect: {"ii>i", (*session).effect},
}

// link returns the host function for each of a module's imports. It fails if an import is unknown or has the wrong type.
func link(imports []wasm.Import, typeOf func(uint32) wasm.FuncType) ([]importFunc, error) {
	answers := make([]importFunc, len(imports))
	for i, imp := range imports {
		var want string
		if f, ok := abiImports[imp.Name]; ok && imp.Module == abi.Module {
			want, answers[i] = f.signature, f.answer
		} else if f, ok := wasi.Lookup(imp.Name); ok && imp.Module == wasi.Module {
			want, answers[i] = f.Signature, func(s *session, stack []uint64) error { return s.wasi.Call(f, s.machine, stack) }
		} else if strings.HasPrefix(imp.Module, "cavesson_v") {
			return nil, fmt.Errorf("it imports %q from %q, so it was built for a newer ABI than this host's %s revision %d; upgrade cavesson, or build it again with this one",
				imp.Name, imp.Module, abi.Module, abi.Revision)
		} else {
			return nil, fmt.Errorf("it imports %q from %q, but a harness may import only from %s and %s; remove that import",
				imp.Name, imp.Module, abi.Module, wasi.Module)
		}
		if t := typeOf(uint32(i)); signature(t) != want {
			return nil, fmt.Errorf("it imports %q with the wrong type, %v to %v; see docs/abi.md", imp.Name, t.Params, t.Results)
		}
	}
	return answers, nil
}

func checkExports(m *wasm.Module) error {
	if findExport(m, abi.ExportHook) == nil {
		return fmt.Errorf("it registers no hook (it does not export %s); import the guest SDK, and call a function such as harness.OnStart from init", abi.ExportHook)
	}
	if findExport(m, "_start") != nil && findExport(m, abi.ExportInitialize) == nil {
		return errors.New("it is a command, which exits at once; build Go with -buildmode=c-shared, or use `cavesson build`")
	}
	if e := findExport(m, abi.ExportMemory); e == nil || e.Kind != wasm.KindMemory {
		return fmt.Errorf("it does not export its memory as %q; see docs/abi.md", abi.ExportMemory)
	}
	for _, want := range []struct{ name, signature string }{{abi.ExportHook, "i>"}, {abi.ExportDescribe, ">"}, {abi.ExportInitialize, ">"}} {
		if findExport(m, want.name) == nil && want.name == abi.ExportInitialize {
			continue
		}
		if !exportsFunc(m, want.name, want.signature) {
			return fmt.Errorf("its export %s is missing or has the wrong type; see docs/abi.md", want.name)
		}
	}
	return nil
}

func exportsFunc(m *wasm.Module, name, want string) bool {
	e := findExport(m, name)
	return e != nil && e.Kind == wasm.KindFunc && signature(m.TypeOf(e.Index)) == want
}

func findExport(m *wasm.Module, name string) *wasm.Export {
	for i := range m.Exports {
		if m.Exports[i].Name == name {
			return &m.Exports[i]
		}
	}
	return nil
}

// signature spells a function type in the notation of [wasi.Func], such as "iI>i".
func signature(t wasm.FuncType) string {
	letters := func(types []wasm.Type) (s string) {
		for _, t := range types {
			switch t {
			case wasm.I32:
				s += "i"
			case wasm.I64:
				s += "I"
			default:
				s += "?"
			}
		}
		return s
	}
	return letters(t.Params) + ">" + letters(t.Results)
}
