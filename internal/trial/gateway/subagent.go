package gateway

import (
	"context"
	"net/http"
	"time"
)

// Delegate has sub, the gateway of a harness's sub-agent, serve the requests that carry its token, until undo is called. A fence has
// only one address that leads out, so the two share it.
func (g *Gateway) Delegate(sub *Gateway) (undo func()) {
	g.delegate.Store(sub)
	return func() { g.delegate.Store(nil) }
}

// serveDelegated passes r to the gateway of [Gateway.Delegate] if it is meant for that, and reports whether it was.
func (g *Gateway) serveDelegated(w http.ResponseWriter, r *http.Request) bool {
	sub := g.delegate.Load()
	if sub == nil || !sub.authorized(r) {
		return false
	}
	// The connection is not sub's to close, and a client that stalls must not hold up its Close.
	conn, cut := http.NewResponseController(w), make(chan struct{})
	stop := context.AfterFunc(sub.ctx, func() {
		defer close(cut)
		_ = conn.SetReadDeadline(time.Now()) // these fail only on a connection that is closed already
		_ = conn.SetWriteDeadline(time.Now())
	})
	sub.ServeHTTP(w, r)
	if !stop() {
		<-cut // w may not be used once the handler has returned
	}
	return true
}
