package gateway

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"golang.org/x/net/netutil"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
)

// HookPath is where an agent posts a protobuf [abi.Event] and gets an [abi.Decision].
const HookPath = "/cavesson/hook"

const (
	maxConnections = 2 * egress.MaxAtOnce // twice the proxy's limit, so that downloads leave room for model calls and hooks
	maxHeader      = 64 << 10
	maxRequest     = 32 << 20 // the largest request that Anthropic's API accepts
	maxHook        = 8 << 20
	maxReply       = 128 << 20 // a streamed reply takes some 300 bytes for each token
)

// Serve starts to serve l in the background, and returns. Close closes l.
func (g *Gateway) Serve(l net.Listener) {
	if !g.enter() {
		_ = l.Close()
		return
	}
	go func() {
		defer g.working.Done()
		_ = g.server.Serve(netutil.LimitListener(l, maxConnections)) // returns when Close closes l
	}()
}

// ServeHTTP proxies a request for another host, and routes any other to the model, hook or MCP handler.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if egress.IsProxyRequest(r) {
		if g.cfg.Proxy == nil {
			http.Error(w, "cavesson: no host is allowed", http.StatusForbidden)
		} else {
			g.cfg.Proxy.ServeHTTP(w, r)
		}
		return
	}
	if g.serveDelegated(w, r) {
		return
	}
	format := wire.At(r.URL.Path)
	err := errOver
	if g.enter() {
		defer g.working.Done()
		err = g.route(w, r, format)
	}
	if err != nil {
		if format == nil {
			format = wire.Named(g.cfg.Model.Format())
		}
		writeError(w, format, err)
	}
}

func (g *Gateway) route(w http.ResponseWriter, r *http.Request, format wire.Format) error {
	serve, limit := g.handler(w, r, format)
	switch {
	case !g.authorized(r):
		return refuse(http.StatusUnauthorized, "the key is not this episode's token; use the one in the agent's environment")
	case serve != nil && r.Method != http.MethodPost && r.URL.Path == adapter.MCPPath:
		return refuse(http.StatusMethodNotAllowed, "this server keeps no stream open") // MCP clients expect this status
	case serve == nil || r.Method != http.MethodPost:
		served := wire.Named(g.cfg.Model.Format()).API().Path(g.cfg.Model.Name, false)
		return refuse(http.StatusNotFound, "%.20s %.200q is not served; use POST %s", r.Method, r.URL.Path, served)
	case g.ctx.Err() != nil:
		return errOver
	}
	return g.withBody(r, limit, serve)
}

// handler returns the function that serves r's path, or nil if there is none, and the largest body that it accepts.
func (g *Gateway) handler(w http.ResponseWriter, r *http.Request, format wire.Format) (serve func([]byte) error, limit int64) {
	switch path := r.URL.Path; {
	case path == HookPath && g.cfg.ToolHooks && g.session == nil:
		return func(body []byte) error { return g.serveHook(w, body) }, maxHook
	case path == adapter.TapePath && g.cfg.ToolHooks && g.session == nil && g.cfg.Tape != nil:
		return func(body []byte) error { return g.serveTape(w, body) }, maxHook
	case path == adapter.HookPath && g.session != nil:
		return func(body []byte) error { return g.serveAgentHook(w, string(body)) }, maxRequest
	case path == adapter.MCPPath && g.session != nil:
		return func(body []byte) error { return g.serveMCP(w, r, body) }, maxHook
	case format == nil || !g.cfg.Model.Speaks(format.API().Name):
		return nil, 0
	case format.API().IsCountPath(path):
		return func(body []byte) error { return serveCount(w, format, len(body)) }, maxRequest
	}
	return func(body []byte) error { return g.serveModel(w, r, format, string(body)) }, maxRequest
}

// serveCount answers a token-counting request with an estimate, so that nothing reaches the provider outside the budget.
func serveCount(w http.ResponseWriter, format wire.Format, size int) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{%q:%d}`, format.API().CountField, wire.EstimateTokens(size))
	return nil
}

func (g *Gateway) authorized(r *http.Request) bool {
	want := sha256.Sum256([]byte(g.cfg.Token)) // comparing hashes hides even the token's length
	matches := func(token string) bool {
		got := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != ""
	}
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return matches(r.Header.Get("X-Api-Key")) || matches(r.Header.Get("X-Goog-Api-Key")) ||
		strings.EqualFold(scheme, "Bearer") && matches(bearer)
}

// withBody reads r's body and passes it to serve. It first waits until g.bodies has room for that many bytes.
func (g *Gateway) withBody(r *http.Request, limit int64, serve func([]byte) error) error {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the request is larger than %d MiB; send less", limit>>20)
	room := r.ContentLength
	if room > limit {
		return tooLarge
	}
	if room < 0 {
		room = limit
	}
	if g.bodies.Acquire(g.ctx, room) != nil {
		return errOver
	}
	// Allocating the request's Content-Length is safe, since that much has been reserved in g.bodies.
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := buffer.ReadFrom(io.LimitReader(r.Body, room+1))
	body := buffer.Bytes()
	used := min(int64(len(body)), room)
	g.bodies.Release(room - used)
	defer g.bodies.Release(used)
	switch {
	case err != nil:
		return refuse(http.StatusBadRequest, "the request's body is cut: %v", err)
	case int64(len(body)) > room:
		return tooLarge
	}
	return serve(body)
}

// A refusal is an error that rejects one request and leaves the episode running.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var errOver = errors.New("the episode is over")

// agentFault returns the error that the agent is shown for err. It reveals nothing about the host when the episode has ended.
func agentFault(err error) *wire.Fault {
	status, reason := http.StatusForbidden, errOver.Error()
	var refused *refusal
	var outage *Outage
	switch {
	case errors.As(err, &refused):
		status, reason = refused.status, refused.reason
	case errors.As(err, &outage):
		status, reason = http.StatusBadGateway, "the model's provider failed, so "+reason
	case errors.As(err, new(budget.LimitError)):
		reason = err.Error()
	}
	return &wire.Fault{Status: status, Message: "cavesson: " + reason}
}

// writeError answers with err in the provider's error format.
func writeError(w http.ResponseWriter, format wire.Format, err error) {
	f := agentFault(err)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", "false") // tells OpenAI's and Anthropic's SDKs not to retry
	w.WriteHeader(f.Status)
	_, _ = io.WriteString(w, format.WriteError(f.Status, f.Message))
}
