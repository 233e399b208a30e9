package gateway

import (
	"maps"
	"net/http"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// steering is what the start hook decided.
type steering struct {
	edit    wire.Edit
	params  abi.ModelParams
	defined map[string]bool // the harness's tools
	offered []abi.Tool      // those of them that are not hidden
	mcp     http.Handler    // serves those, to an agent with a session
}

// Steer applies the start hook's decision to every later request. Call it once, before the agent starts.
// The task's text is not the gateway's to change. The error is a [*BadDecision].
func (g *Gateway) Steer(d *abi.StartDecision) error {
	if d == nil {
		return nil
	}
	s := &steering{
		edit:    wire.Edit{System: d.System, AppendSystem: d.AppendSystem, HideTools: map[string]bool{}},
		params:  history.Params(abi.ModelParams{}, d.Params),
		defined: map[string]bool{},
	}
	for _, name := range d.HideTools {
		s.edit.HideTools[name] = true
	}
	for _, t := range d.Tools {
		if err := g.define(s, t); err != nil {
			return err
		}
	}
	if _, _, err := g.choose(abi.HookStart, s.params); err != nil {
		return err
	}
	if g.session == nil {
		s.edit.AddTools = s.offered
	} else if err := g.startMCP(s); err != nil {
		return err
	}
	g.steering.Store(s)
	return nil
}

// Tools names the harness's tools that the agent is offered, once Steer has returned.
func (g *Gateway) Tools() (names []string) {
	for _, t := range g.steering.Load().offered {
		names = append(names, t.Name)
	}
	return names
}

func (g *Gateway) define(s *steering, t abi.Tool) error {
	switch {
	case !g.cfg.ToolHooks:
		return bad(abi.HookStart, "this agent cannot call the tool %q; define tools only if can_define_tools is set", t.Name)
	case s.defined[t.Name]:
		return bad(abi.HookStart, "the tool %q is defined twice; define it once", t.Name)
	case slices.Contains(g.cfg.AgentTools, t.Name):
		return clash(t.Name)
	}
	s.defined[t.Name] = true
	if !s.edit.HideTools[t.Name] {
		s.offered = append(s.offered, t)
	}
	return nil
}

// choose returns the model that p chooses, and p with any alias turned into a name on the wire, and without an effort that
// the model is known to refuse.
func (g *Gateway) choose(hook abi.Hook, p abi.ModelParams) (*model.Model, abi.ModelParams, error) {
	m := g.cfg.Model
	if p.Model != "" {
		if m = g.cfg.Aliases[p.Model]; m == nil {
			return nil, p, bad(hook, "%.80q is not a model alias; this run has %q", p.Model, slices.Sorted(maps.Keys(g.cfg.Aliases)))
		}
		p.Model = m.Name
	}
	if m.Health.RefusesEffort() {
		p.Effort = abi.EffortUnspecified
	}
	return m, p, nil
}
