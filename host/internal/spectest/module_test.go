//go:build data

package spectest

import (
	"slices"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/host/internal/engine"
	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// engines lists the engines under test. The build tag "wasmtime" adds that one.
var engines = []string{"wazero"}

const maxPages = 1 << 15 // the most that the host allows

// A module is one instance on each engine.
type module struct {
	machines []*machine.Machine
	hasStart bool
	unusable string // why assertions about it cannot run, if they cannot
	callees  []*module
}

// obstacle says why assertions about m cannot run, or returns nothing.
func (m *module) obstacle() string {
	if slices.ContainsFunc(m.callees, func(c *module) bool { return c.obstacle() != "" }) {
		return entangled
	}
	return m.unusable
}

// printing is the "spectest" module that the scripts assume to exist. Its functions return nothing.
const printing = "spectest"

// exporters are the modules that a script has registered. The host passes calls on to them.
type exporters map[string]*module

func (e exporters) canAnswer(m *wasm.Module) bool {
	return !slices.ContainsFunc(m.Imports, func(i wasm.Import) bool {
		return i.Module != printing && (e[i.Module] == nil || e[i.Module].obstacle() != "")
	})
}

func (e exporters) host(t *testing.T, imports []wasm.Import, engine int) machine.Host {
	return func(index int, stack []uint64) (err error) {
		if i := imports[index]; i.Module != printing {
			m := e[i.Module].machines[engine]
			_, err = m.Call(t.Context(), m.Func(i.Name), stack)
		}
		return err
	}
}

func (e exporters) instantiate(t *testing.T, decoded *wasm.Module) *module {
	adapt(decoded)
	adapted, err := wasm.Decode(decoded.Encode())
	must(t, err)
	metered, err := meter.Rewrite(adapted, maxPages)
	must(t, err)
	m := &module{hasStart: metered.HasStart}
	for _, i := range decoded.Imports {
		if i.Module != printing {
			m.callees = append(m.callees, e[i.Module])
		}
	}
	for i, name := range engines {
		m.machines = append(m.machines, start(t, name, metered, e.host(t, decoded.Imports, i)))
	}
	return m
}

func start(t *testing.T, name string, metered *meter.Module, host machine.Host) *machine.Machine {
	compile, err := engine.ByName(name)
	must(t, err)
	compiled, err := compile(t.Context(), metered, "")
	must(t, err)
	t.Cleanup(compiled.Close)
	p := machine.NewProgram(metered, compiled)
	// The scripts grow memory by absurd amounts and expect a refusal. Growth is charged in advance, so they need that much fuel.
	p.Memory, p.Fuel, p.Stack, p.Timeout = maxPages*wasm.PageSize, 1<<50, 4<<20, time.Hour
	m, err := p.Start(host, nil)
	must(t, err)
	t.Cleanup(m.Close)
	return m
}

// An outcome is what one engine made of a call.
type outcome struct {
	engine  string
	results []uint64
	fuel    int64
	err     error
}

func (m *module) call(t *testing.T, export string, args []word, results int) (out []outcome) {
	for i, instance := range m.machines {
		stack := make([]uint64, len(args)+results+16) // an expected trap lists no results
		for j, arg := range args {
			stack[j] = arg.bits
		}
		fuel, err := instance.Call(t.Context(), instance.Func(export), stack)
		out = append(out, outcome{engines[i], stack[:results], fuel, err})
	}
	return out
}
