// Package harnesscheck fires each of a harness's hooks on sample events. It answers effects with samples too, so it runs no
// command and calls no model.
package harnesscheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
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

// Run has the harness learn from samples and then plays a short episode, and each attempt that this asks for. It returns
// the calls up to and including the first that fails.
func Run(ctx context.Context, m *host.Module) ([]Call, error) {
	p := &player{module: m, manifest: m.Manifest()}
	err := p.play(ctx, learning())
	if err == nil {
		err = p.play(ctx, samples(p.manifest, abi.Start{Memory: p.memory}))
	}
	if len(p.attempts) > 0 && err == nil {
		err = p.play(ctx, samples(p.manifest, abi.Start{Memory: p.memory, Attempt: 1, AttemptInput: p.attempts[0].Input}))
	}
	return p.calls, err
}

type player struct {
	module   *host.Module
	manifest *abi.Manifest
	calls    []Call
	memory   string
	attempts []*abi.AttemptCall

	// Of the running instance:
	used            []abi.Effect
	learns, attempt bool
}

func (p *player) play(ctx context.Context, list []sample) error {
	instance, err := p.module.Start(host.Effects{abi.EffectExec: p.answer, abi.EffectModel: p.answer, abi.EffectAttempt: p.answer})
	if err != nil {
		return err
	}
	defer instance.Close()
	first := list[0].event
	p.learns, p.attempt = first.Learn != nil, first.Start != nil && first.Start.Attempt != 0
	var messages []abi.Message
	for _, s := range list {
		if !slices.Contains(p.manifest.Hooks, s.event.Hook) {
			continue
		} else if p.used = nil; p.attempt {
			s.name += ", in an attempt"
		}
		result, err := instance.Call(ctx, s.event)
		d := result.Decision
		if p.calls = append(p.calls, Call{s.event.Hook, s.name, p.used, d, result.Fuel, result.Log}); err != nil {
			return err
		}
		if e := s.event.BeforeModel; e != nil {
			messages, err = history.Edit(append(messages, e.Messages...), d.BeforeModel)
		} else if d.Learn != nil && d.Learn.Memory != nil {
			p.memory = *d.Learn.Memory
		}
		if d.Adopt != 0 && (p.attempt || int64(d.Adopt) > int64(len(p.attempts))) {
			err = fmt.Errorf("there is no attempt %d to adopt", d.Adopt)
		}
		if err != nil {
			return &host.Fault{Harness: p.module.Name(), Hook: s.event.Hook, Kind: host.FaultDecision, Cause: "made an invalid decision: " + err.Error()}
		}
	}
	return nil
}

func (p *player) answer(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	p.used = append(p.used, call.Effect())
	if p.learns && call.Model == nil || call.Attempt != nil && (p.attempt || len(p.attempts) == budget.MaxAttempts) {
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: "this effect does not work here"}}, nil
	} else if call.Attempt != nil {
		p.attempts = append(p.attempts, call.Attempt)
	}
	return sampleReply(call, len(p.attempts)), nil
}
