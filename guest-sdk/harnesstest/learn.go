package harnesstest

import (
	"cmp"
	"context"
	"errors"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/host"
)

// This is the limit that a real run puts on the size of a harness's learned memory.
const maxMemory = 1 << 20

// Learn fires learn on one batch, and returns [Harness.Memory] as the harness left it. As in a run, each batch gets an
// instance of its own, in which only the model effect works.
func (h *Harness) Learn(examples ...harness.Example) string {
	h.t.Helper()
	h.must(&abi.Event{Hook: abi.HookLearn, Learn: &abi.Learn{Examples: examples, Memory: h.Memory}})
	return h.Memory
}

func (h *Harness) learn(e *abi.Event) (*abi.Decision, error) {
	h.t.Helper()
	refuse := func(context.Context, *abi.EffectCall) (*abi.EffectReply, error) {
		return invalid(errors.New("learn has no workspace, so only the model effect works there"))
	}
	instance, err := h.module.Start(host.Effects{abi.EffectExec: refuse, abi.EffectModel: h.ask, abi.EffectAttempt: refuse})
	if err != nil {
		return nil, err
	}
	defer func() { _ = instance.Close() }()
	e.Learn.MaxMemoryBytes = cmp.Or(e.Learn.MaxMemoryBytes, maxMemory)
	d, err := h.call(instance, e)
	if err == nil {
		h.Memory = *cmp.Or(value(d.Learn).Memory, &e.Learn.Memory)
	}
	return d, err
}
