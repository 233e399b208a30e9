package host

import (
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// sending fires e on a module that passes message to the named host function, and returns the resulting fault.
func sending(t *testing.T, e *abi.Event, name string, message []byte) error {
	t.Helper()
	const at = 100
	manifest := (&abi.Manifest{Hooks: []abi.Hook{e.Hook}, Effects: allEffects}).Append(nil)
	m := load(t, changed(tiny(code().I32(at).I32(int32(len(message))).Op(wasm.OpCall, fnRead).Op(wasm.OpReturn)), func(m *wasm.Module) {
		m.Imports[fnRead].Name = name
		if name == abi.ImportEffect {
			m.Types = append(m.Types, wasm.FuncType{Params: m.Types[typeSpan].Params, Results: []wasm.Type{wasm.I32}})
			m.Funcs[fnRead] = uint32(len(m.Types) - 1)
		}
		m.Data = []wasm.Data{{Bytes: manifest}, {Offset: at, Bytes: message}}
		m.Code[0] = body(code().I32(0).I32(int32(len(manifest))).Op(wasm.OpCall, fnWrite))
	}), Config{})
	_, err := start(t, m, grantAll).Call(t.Context(), e)
	return err
}

func TestDecisionsAboutMemoryAndAttempts(t *testing.T) {
	learn := &abi.Event{Hook: abi.HookLearn, Learn: &abi.Learn{MaxMemoryBytes: 3}}
	keeping := func(memory string) abi.Decision { return abi.Decision{Learn: &abi.LearnDecision{Memory: &memory}} }
	for _, c := range []struct {
		e         *abi.Event
		twin, bad abi.Decision
		want      string
	}{
		{learn, keeping("abc"), keeping("abcd"), "the memory has 4 bytes, and the limit is 3"},
		{learn, abi.Decision{Notes: []string{"a"}}, abi.Decision{End: new("")}, "cannot end one"},
		{learn, abi.Decision{Learn: &abi.LearnDecision{}}, abi.Decision{Adopt: 1, End: new("")}, "cannot end one"},
		{task(""), abi.Decision{Adopt: 1, End: new("")}, abi.Decision{Adopt: 1}, "needs a final text"},
		{task(""), abi.Decision{}, keeping(""), "belongs to learn"},
	} {
		if err := sending(t, c.e, abi.ImportWrite, c.twin.Append(nil)); err != nil {
			t.Errorf("the harmless twin of %q: %v", c.want, err)
		}
		wantFault(t, sending(t, c.e, abi.ImportWrite, c.bad.Append(nil)), FaultDecision, c.want)
	}
}

func TestACallAsksForExactlyOneEffect(t *testing.T) {
	exec, model, attempt := &abi.ExecCall{}, &abi.ModelCall{}, &abi.AttemptCall{}
	read, write, agent := &abi.ReadFileCall{}, &abi.WriteFileCall{}, &abi.AgentCall{}
	for _, call := range []abi.EffectCall{{Exec: exec}, {Model: model}, {Attempt: attempt}, {ReadFile: read}, {WriteFile: write}, {Agent: agent}} {
		if err := sending(t, task(""), abi.ImportEffect, call.Append(nil)); err != nil {
			t.Errorf("%v alone: %v", call.Effect(), err)
		}
	}
	for _, call := range []abi.EffectCall{
		{}, {Exec: exec, Model: model}, {Exec: exec, Attempt: attempt}, {Model: model, Attempt: attempt}, {Exec: exec, Model: model, Attempt: attempt},
		{ReadFile: read, WriteFile: write}, {Exec: exec, ReadFile: read}, {WriteFile: write, Agent: agent},
	} {
		wantFault(t, sending(t, task(""), abi.ImportEffect, call.Append(nil)), FaultEffect, "exactly one effect")
	}
}
