package harnesstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

// InSubAgent makes h the fresh instance that serves a sub-agent of [harness.RunAgent]. As in a run, it should get only the tool hooks,
// and no start. It cannot run sub-agents or make attempts.
func (h *Harness) InSubAgent() {
	h.inSubAgent, h.SubAgent, h.Conversation = true, true, "harness-1"
}

var errInSubAgent = errors.New("a sub-agent's instance cannot run sub-agents or make attempts; look at whether the event is a sub-agent's")

func (h *Harness) agent(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Agent
	if h.inSubAgent {
		return invalid(errInSubAgent)
	}
	if err := h.checkAlias(c.Params); err != nil {
		return nil, fmt.Errorf("%s ran an invalid sub-agent: %w", h.module.Name(), err)
	}
	for _, name := range c.Tools {
		if name != shellTool && !hasTool(h.module.Manifest().Tools, name) {
			return invalid(fmt.Errorf("a sub-agent cannot have the tool %q; choose %q, or define it outside any hook", name, shellTool))
		}
	}
	if h.Agent == nil {
		return nil, fmt.Errorf("%s ran a sub-agent; set Harness.Agent to answer it", h.module.Name())
	}
	r, failure := h.Agent(harness.AgentCall{
		Task: c.Task, System: c.System, Tools: c.Tools, Params: value(c.Params),
		MaxModelCalls: int(c.MaxModelCalls), Timeout: time.Duration(c.TimeoutMS) * time.Millisecond,
	})
	if failure != nil {
		return &abi.EffectReply{Error: failure}, nil
	}
	return &abi.EffectReply{Agent: &abi.AgentReply{Text: r.Text, EndedBy: cmp.Or(r.EndedBy, "agent"), ModelCalls: uint32(r.ModelCalls)}}, nil
}

func hasTool(tools []abi.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t abi.Tool) bool { return t.Name == name })
}
