// Package check fires each of a harness's hooks on sample events. It answers effects with samples too, so it runs no
// command and calls no model.
package check

import (
	"context"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/history"
)

// A Call is one hook's answer to a sample.
type Call struct {
	Hook     abi.Hook      `json:"hook"`
	Sample   string        `json:"sample"`
	Effects  []abi.Effect  `json:"effects,omitempty"`
	Decision *abi.Decision `json:"decision"`
	Fuel     int64         `json:"fuel"`
	Log      string        `json:"log,omitempty"`
}

// Run plays a short episode, and returns the calls up to and including the first that fails.
func Run(ctx context.Context, m *host.Module) (calls []Call, err error) {
	var used []abi.Effect
	answer := func(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
		used = append(used, call.Effect())
		return sampleReply(call), nil
	}
	instance, err := m.Start(host.Effects{abi.EffectExec: answer, abi.EffectModel: answer})
	if err != nil {
		return nil, err
	}
	defer instance.Close()
	manifest := m.Manifest()
	var messages []abi.Message
	for _, s := range samples(manifest) {
		if !slices.Contains(manifest.Hooks, s.event.Hook) {
			continue
		}
		used = nil
		result, err := instance.Call(ctx, s.event)
		calls = append(calls, Call{s.event.Hook, s.name, used, result.Decision, result.Fuel, result.Log})
		if err != nil {
			return calls, err
		}
		if e := s.event.BeforeModel; e != nil {
			if messages, err = history.Edit(append(messages, e.Messages...), result.Decision.BeforeModel); err != nil {
				return calls, &host.Fault{Harness: m.Name(), Hook: s.event.Hook, Kind: host.FaultDecision, Cause: "made an invalid decision: " + err.Error()}
			}
		}
	}
	return calls, nil
}
