package adapter

import (
	"errors"
	"net/http"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// ErrNoHooks is wrapped by an error which shows that the agent works without calling its hooks. It ends the episode.
var ErrNoHooks = errors.New("the agent's hooks never arrived")

// Proceed is the answer to a hook message that lets an agent go on unchanged.
const Proceed = "{}"

// A Session translates between an agent and the harness during one episode. The gateway calls its methods concurrently,
// and all that they are given comes from inside the fence and is untrusted.
type Session interface {
	// Request classifies a model call before it goes to the provider. It fails with [ErrNoHooks] if the call comes before
	// the agent's first hook, or shows that a tool ran without its hook. It may edit r to remove what no setting keeps the
	// agent from sending, and must then make the same change in r.Body.
	Request(h http.Header, r *wire.Request) (Reading, error)
	// Replied is given the model's reply to such a call, before the agent has received the end of it.
	Replied(to Reading, reply *abi.Message)
	// Hook answers a message from [HookCommand]. It does not report a call to a harness's tool, since the gateway's MCP
	// server fires before_tool for that. An error from [Hooks] is returned as it is.
	Hook(message string) (answer string, err error)
	// Caller identifies an MCP call to the named tool of the harness, from the JSON of its arguments and of its _meta field.
	// A result that it cannot work out is empty.
	Caller(name, arguments, meta string) (callID, subAgent string)
}

// A Reading is a session's classification of a model call. The zero value stands for a turn of the main agent.
type Reading struct {
	// SubAgent is the agent's own id for the sub-agent that makes the call. [Hooks] is given the same ids.
	SubAgent string
	// Side is true for a call that is no agent's turn, such as one for a title or a summary.
	Side bool
	// Results replace tool results in the request, by call id, to carry out decisions that the agent's hooks cannot.
	// Each applies to the latest call with its id, and must be given again for every later request.
	Results map[string]abi.ToolResult
}

// Hooks is how a session fires the harness's hooks. subAgent is empty for the main agent. A decision is never nil, and an
// error means that the episode is over.
type Hooks interface {
	BeforeTool(subAgent string, call *abi.ToolCall) (*abi.BeforeToolDecision, error)
	AfterTool(subAgent string, event *abi.AfterTool) (*abi.AfterToolDecision, error)
	// Stop is called only when the main agent wants to stop.
	Stop(finalText string) (*abi.StopDecision, error)
	// Cannot ends the episode, and blames the harness, for a decision that this agent cannot carry out. The reason should
	// tell the harness's author what to do instead.
	Cannot(hook abi.Hook, reason string) error
}
