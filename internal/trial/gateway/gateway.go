// Package gateway is the HTTP server that is an agent's only way out of its fence. It checks the agent's model calls, runs
// the harness's model hooks on them, charges them to the budget, and sends them to the provider with the real key.
// modelcall.go follows one call from the agent through the hooks, and send.go from there to the provider and back.
package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/trial/replylog"
)

// Episode is the part of a running episode that the gateway calls. Its methods must be safe for concurrent use.
type Episode interface {
	// Fire records an event, whether or not the harness has that hook, and returns a decision whose shape has been
	// checked. The gateway fills in Hook, Turn, Conversation and the payload. An error means that the episode is over.
	Fire(*abi.Event) (*abi.Decision, error)
	// Prompt records a new or changed system prompt, both as the agent wrote it and as the model gets it.
	Prompt(conversation, system, edited string)
	// Aside records a model call that fires no hook: a sub-agent's, or one outside any conversation, for which conversation is "".
	Aside(conversation string, reply *wire.Reply)
	// End ends the episode for a spent budget, [adapter.ErrNoHooks], [ErrNeedsResponses], an [*Outage] or a [*BadDecision].
	// It may be called more than once.
	End(cause error)
}

// Config sets up the gateway of one episode.
type Config struct {
	Model *model.Model
	// Aliases are the other models that a harness may choose. They must speak the agent's format.
	Aliases map[string]*model.Model
	// Token is what the agent holds in place of a key. If it is empty, every request is refused.
	Token   string
	Budget  *budget.Budget
	Episode Episode
	// ToolHooks is true if the agent reports its tool and stop events, and so can call a harness's tools.
	ToolHooks bool
	// CanChangeFormat is true if the agent speaks whichever API format its model does. See [ErrNeedsResponses].
	CanChangeFormat bool
	// Session, if set, starts the adapter for an agent that has its own hook protocol and gets the harness's tools over MCP.
	Session func(adapter.Hooks) adapter.Session
	// AgentTools names the agent's known tools. A harness's tool that clashes with an unlisted one is caught when a request offers both.
	AgentTools []string
	Retry      RetryPolicy
	Rates      *RateCounter
	// Tape is nil unless the episode shares with others. TapesMessages is true if the agent keeps no account of its commands there.
	Tape          Tape
	TapesMessages bool
	Volatile      adapter.Volatile
	// Replies, unless nil, keeps the replies that the episode pays for, and has those that it paid for before it was cut short.
	Replies *replylog.Log
	// PassTime lets the time that a recorded reply took pass again. It may end the episode. If it is nil, only the budget's clock moves.
	PassTime func(time.Duration)
	// Proxy serves requests for other hosts. If it is nil, they are refused.
	Proxy *egress.Proxy
	// Scrub removes known secrets from all that a provider sends. It may be nil.
	Scrub func([]byte) []byte
}

// Gateway is the HTTP handler that one episode's agent talks to.
type Gateway struct {
	cfg    Config
	ctx    context.Context
	cancel context.CancelFunc
	server *http.Server
	bodies *semaphore.Weighted // bounds the bytes of request bodies in memory

	steering      atomic.Pointer[steering]
	task          atomic.Pointer[taskEdit]
	delegate      atomic.Pointer[Gateway] // see [Gateway.Delegate]
	turns         atomic.Uint32
	refusedStops  atomic.Uint32
	conversations conversations
	origins       origins
	record        recorder
	patches       resultPatches
	ids           idPairs
	retelling     retelling
	thinking      thinkingGuard
	revisions     revisions
	sideCalls     sideCalls
	session       adapter.Session // the agent's adapter, or nil if it has none
	abandoned     abandonedCalls

	mu      sync.Mutex
	closed  bool
	working sync.WaitGroup
}

// New returns a gateway that works until ctx, the episode's context, is done. The caller must call Close.
func New(ctx context.Context, cfg Config) *Gateway {
	if cfg.Scrub == nil {
		cfg.Scrub = func(b []byte) []byte { return b }
	}
	if cfg.PassTime == nil {
		cfg.PassTime = cfg.Budget.Advance
	}
	cfg.Retry = cfg.Retry.withDefaults()
	g := &Gateway{cfg: cfg, bodies: semaphore.NewWeighted(2 * maxRequest)}
	g.ctx, g.cancel = context.WithCancel(ctx)
	// The server has no idle timeout, since closing a connection just as the agent reuses it would fail its request.
	g.server = &http.Server{Handler: g, MaxHeaderBytes: maxHeader, ReadHeaderTimeout: time.Minute}
	g.server.ErrorLog = log.New(io.Discard, "", 0) // the agent must not be able to write to the user's terminal
	g.steering.Store(&steering{})
	if cfg.Session != nil {
		g.session = cfg.Session(agentHooks{g})
	}
	return g
}

// Close ends all requests and waits for them, so that the budget's usage is final. Do not call it from Fire or End.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.cancel()
	_ = g.server.Close() // the only error is from closing the listener
	g.working.Wait()
}

// enter registers work that Close must wait for. It returns false after Close; otherwise the caller must call g.working.Done.
func (g *Gateway) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.working.Add(1)
	}
	return !g.closed
}

// end ends the episode with cause, and returns cause. It leaves the episode running for errHungUp, which ends only one call.
func (g *Gateway) end(cause error) error {
	if g.ctx.Err() == nil && !errors.Is(cause, errHungUp) {
		g.cfg.Episode.End(cause)
	}
	return cause
}
