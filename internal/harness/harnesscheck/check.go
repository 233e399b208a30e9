// Package harnesscheck fires each of a harness's hooks on sample events. The harness's requests to run a command, call a model and
// the like (its effects) get canned replies, so nothing is really run.
package harnesscheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

// A Call records how one hook answered one sample event.
type Call struct {
	Hook     abi.Hook      `json:"hook"`
	Sample   string        `json:"sample"`
	Effects  []abi.Effect  `json:"effects,omitempty"`
	Decision *abi.Decision `json:"decision"`
	Fuel     int64         `json:"fuel"`
	Log      string        `json:"log,omitempty"`
	// Asked is a digest of the effect calls' contents, or empty if there were none.
	Asked string `json:"-"`
}

// Run fires the learn hook on sample tasks, and then the hooks of a short sample episode. If the harness asks for attempts (extra
// runs of the agent), it also fires the hooks of the first, and likewise for a sub-agent. It returns the calls up to and including
// the first that fails.
func Run(ctx context.Context, m *host.Module) ([]Call, error) { return RunWith(ctx, m, nil) }

// RunWith is like [Run], but the episodes start with memory, unless that is nil, in place of what was learnt from the sample tasks.
func RunWith(ctx context.Context, m *host.Module, memory *string) ([]Call, error) {
	p := &player{module: m, manifest: m.Manifest(), files: map[string]string{}}
	if err := p.play(ctx, learnSamples()); err != nil {
		return p.calls, err
	}
	if memory != nil {
		p.memory = *memory
	}
	if err := p.play(ctx, episodeSamples(p.manifest, abi.Start{Memory: p.memory})); err != nil {
		return p.calls, err
	}
	if len(p.attempts) > 0 {
		start := abi.Start{Memory: p.memory, Attempt: 1, AttemptInput: p.attempts[0].Input}
		if err := p.play(ctx, episodeSamples(p.manifest, start)); err != nil {
			return p.calls, err
		}
	}
	if !p.ranSubAgent {
		return p.calls, nil
	}
	err := p.play(ctx, subAgentSamples(p.manifest))
	return p.calls, err
}

// A player fires sample events at a harness, and records its decisions and the effects that it asks for.
type player struct {
	module   *host.Module
	manifest *abi.Manifest
	calls    []Call
	memory   string             // what the learn hook has asked to keep
	attempts []*abi.AttemptCall // the extra runs of the agent that the harness has asked for

	ranSubAgent  bool
	files        map[string]string // what the harness has written, by absolute path
	writtenBytes int

	learning, inAttempt, inSubAgent bool         // whether the current instance gets the learn event, an attempt's events or a sub-agent's
	modelCalls                      int          // by the current instance's effects
	effects                         []abi.Effect // the effects that the current hook call has used
	asked                           string       // for [Call.Asked]
}

// play starts a new instance of the harness, and fires at it each sample event for which it has a hook.
func (p *player) play(ctx context.Context, list []sample) error {
	instance, err := p.module.Start(p.granted())
	if err != nil {
		return err
	}
	defer instance.Close()
	first := list[0].event
	p.learning = first.Learn != nil
	p.inAttempt = first.Start != nil && first.Start.Attempt != 0
	p.inSubAgent, p.modelCalls = first.SubAgent, 0
	var messages []abi.Message
	for len(list) > 0 {
		s := list[0]
		list = list[1:]
		if !slices.Contains(p.manifest.Hooks, s.event.Hook) {
			continue
		}
		if p.inAttempt {
			s.name += ", in an attempt"
		}
		p.effects, p.asked = nil, ""
		result, err := instance.Call(ctx, s.event)
		d := result.Decision
		p.calls = append(p.calls, Call{s.event.Hook, s.name, p.effects, d, result.Fuel, result.Log, p.asked})
		if err != nil {
			return err
		}
		invalid := func(why any) error {
			cause := fmt.Sprintf("made an invalid decision: %v", why)
			return &host.Fault{Harness: p.module.Name(), Hook: s.event.Hook, Kind: host.FaultDecision, Cause: cause}
		}
		if d.Adopt != 0 && (p.inAttempt || p.inSubAgent || int64(d.Adopt) > int64(len(p.attempts))) {
			return invalid(fmt.Sprintf("there is no attempt %d to adopt", d.Adopt))
		}
		list = withAddedTools(list, d)
		if e := s.event.BeforeModel; e != nil {
			if messages, err = history.Edit(append(messages, e.Messages...), d.BeforeModel); err != nil {
				return invalid(err)
			}
		} else if d.Learn != nil && d.Learn.Memory != nil {
			p.memory = *d.Learn.Memory
		}
	}
	return nil
}
