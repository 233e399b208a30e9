package gateway

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// answer is what a provider sent, as the agent is to get it.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// replyHeaders are the provider's headers that reach the agent. The others tell of the operator's account.
var replyHeaders = []string{"Content-Type", "Request-Id", "X-Request-Id"}

func newAnswer(res *http.Response, scrub func([]byte) []byte) answer {
	a := answer{status: res.StatusCode, header: http.Header{}}
	for _, name := range replyHeaders {
		if value := res.Header.Get(name); value != "" {
			a.header.Set(name, string(scrub([]byte(value))))
		}
	}
	return a
}

// rejecting returns the provider's error in place of whatever came before it.
func (a answer) rejecting(f *wire.Fault) answer {
	a.status, a.body = f.Status, []byte(f.Body)
	a.header.Set("X-Should-Retry", "false")
	if wire.IsObject(f.Body) {
		a.header.Set("Content-Type", "application/json") // it may have come inside a stream
	}
	return a
}

// outlet is an agent's connection while it waits for an answer.
type outlet struct {
	w http.ResponseWriter

	mu     sync.Mutex // for w, and the rest
	opened bool       // whether a keep-alive, and so the status 200, has gone out
	pulse  *time.Timer
}

const eventStream = "text/event-stream"

// keepAlive opens the stream, and then keeps it open, for as long as a hook or the provider is slow. Agents give up on a
// silent one and ask again. It lasts until finish or fail.
func (o *outlet) keepAlive(api *wire.API, every time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pulse = time.AfterFunc(every, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.pulse == nil {
			return
		}
		if !o.opened {
			o.opened = true
			o.w.Header().Set("Content-Type", eventStream)
		}
		_, _ = io.WriteString(o.w, api.KeepAlive())
		_ = http.NewResponseController(o.w).Flush()
		o.pulse.Reset(every)
	})
}

// stopKeepAlives reports whether any has gone out.
func (o *outlet) stopKeepAlives() (opened bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pulse != nil {
		o.pulse.Stop()
		o.pulse = nil
	}
	return o.opened
}

// finish sends the answer. An agent that asked for a stream gets a reply as one, and also an error once the stream is open.
func (o *outlet) finish(q *question, r *result) {
	a := r.answer
	if q.request.Stream && r.reply != nil && isJSON(a.header) {
		a.body = []byte(q.format.AsStream(string(a.body)))
		a.header.Set("Content-Type", eventStream)
	}
	if !o.stopKeepAlives() {
		maps.Copy(o.w.Header(), a.header)
		o.w.WriteHeader(a.status)
	} else if r.reply == nil {
		a.body = []byte(q.format.WriteStreamError(wire.ReadFault(a.status, string(a.body))))
	}
	_, _ = o.w.Write(a.body) // an agent that has hung up needs no answer
}

// fail returns what is left for the server to tell the agent.
func (o *outlet) fail(format wire.Format, err error) error {
	if !o.stopKeepAlives() {
		return err
	}
	_, _ = io.WriteString(o.w, format.WriteStreamError(told(err)))
	return nil
}

func isJSON(h http.Header) bool { return strings.HasPrefix(h.Get("Content-Type"), "application/json") }
