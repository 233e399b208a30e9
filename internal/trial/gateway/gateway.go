// Package gateway is the fence's only way out. It checks an agent's model calls, runs the model hooks on them,
// counts them, and adds the key.
package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/replycache"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
)

// Episode is what a gateway serves. Its methods must be safe for concurrent use.
type Episode interface {
	// Fire records an event, whether or not the harness has that hook, and returns a decision whose shape has been checked. The gateway fills
	// Hook, Turn, Conversation and the payload. An error means that the episode is over.
	Fire(*abi.Event) (*abi.Decision, error)
	// Prompt records a conversation's system prompt, as the agent wrote it and as the model gets it, when it is new.
	Prompt(conversation, system, edited string)
	// Aside records a call that fires no hook: a sub-agent's, or a side request, which has no conversation.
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
	// ToolHooks says that the agent posts its tool and stop events, and so can call a harness's tools.
	ToolHooks bool
	// CanChangeFormat says that the agent speaks whichever format its model does. See [ErrNeedsResponses].
	CanChangeFormat bool
	// Session, if set, follows an agent whose hooks speak a language of their own, and which gets the harness's tools
	// over MCP.
	Session func(adapter.Hooks) adapter.Session
	// AgentTools are the agent's own tools, as far as they are known. A clash with any other shows at the first
	// request that offers it.
	AgentTools []string
	Retry      RetryPolicy
	Pace       *Pace
	// Shared, unless nil, holds other episodes' replies. Steady, unless nil, takes out of an agent's request what differs
	// between any two episodes.
	Shared *replycache.Episode
	Steady func(body string) string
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
	bodies *semaphore.Weighted // the bytes of requests being served

	steering      atomic.Pointer[steering]
	turns         atomic.Uint32
	refusedStops  atomic.Uint32
	conversations conversations
	origins       origins
	record        record
	patches       patches
	bindings      bindings
	session       adapter.Session // may be nil
	abandoned     abandoned

	mu      sync.Mutex
	closed  bool
	working sync.WaitGroup
}

// New returns a gateway that works until ctx, the episode's context, is done. Call Close when done.
func New(ctx context.Context, cfg Config) *Gateway {
	if cfg.Scrub == nil {
		cfg.Scrub = func(b []byte) []byte { return b }
	}
	cfg.Retry = cfg.Retry.withDefaults()
	g := &Gateway{cfg: cfg, bodies: semaphore.NewWeighted(2 * maxRequest)}
	g.ctx, g.cancel = context.WithCancel(ctx)
	g.server = newServer(g)
	g.steering.Store(&steering{})
	if cfg.Session != nil {
		g.session = cfg.Session(hooks{g})
	}
	return g
}

// Close ends all requests and waits for them, so that the budget's usage is final. Do not call it from Fire or End.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.cancel()
	_ = g.server.Close() // it can only fail to close a listener that is of no more use
	g.working.Wait()
}

// enter counts work for Close to wait for. If it returns true, call g.working.Done.
func (g *Gateway) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.working.Add(1)
	}
	return !g.closed
}

// end ends the episode, unless only one call has ended, and returns the cause for the agent to be told.
func (g *Gateway) end(cause error) error {
	if g.ctx.Err() == nil && !errors.Is(cause, errHungUp) {
		g.cfg.Episode.End(cause)
	}
	return cause
}
