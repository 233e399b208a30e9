package harness

import (
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// AgentCall describes a sub-agent. Only Task is required.
type AgentCall struct {
	Task string
	// System replaces the built-in agent's system prompt.
	System string
	// Tools names the tools to offer, from the built-in agent's and those of [DefineTool]. The default is the built-in agent's.
	Tools  []string
	Params Params
	// MaxModelCalls limits the sub-agent's model calls. The default is all that the episode has left.
	MaxModelCalls int
	// Timeout is at most, and by default, nine tenths of the time left.
	Timeout time.Duration
}

// AgentResult is how a sub-agent ended.
type AgentResult struct {
	// Text is the text of its last reply.
	Text string
	// EndedBy is as in a trial's result, such as "agent" or "time".
	EndedBy string
	// ModelCalls is the number of model calls that it made.
	ModelCalls int
}

// RunAgent runs the built-in agent in the episode's own workspace, on the episode's budget, with a conversation and a shell of its
// own. A fresh copy of the harness gets its tool hooks, with [Event.SubAgent] set, and cannot run sub-agents or make attempts.
// Its error is an [*Error].
func RunAgent(c AgentCall) (AgentResult, error) {
	reply, err := perform(&abi.EffectCall{Agent: &abi.AgentCall{
		Task: c.Task, System: c.System, Tools: c.Tools, Params: &c.Params,
		MaxModelCalls: uint32(max(c.MaxModelCalls, 0)), TimeoutMS: inMilliseconds(c.Timeout),
	}})
	r := part(&reply.Agent)
	return AgentResult{Text: r.Text, EndedBy: r.EndedBy, ModelCalls: int(r.ModelCalls)}, err
}
