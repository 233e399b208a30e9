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

// A response is a provider's HTTP response in the form in which the agent gets it.
type response struct {
	status int
	header http.Header
	body   []byte
}

// replyHeaders are the provider's headers that reach the agent. The others could reveal the operator's account.
var replyHeaders = []string{"Content-Type", "Request-Id", "X-Request-Id"}

func newResponse(res *http.Response, scrub func([]byte) []byte) response {
	out := response{status: res.StatusCode, header: http.Header{}}
	for _, name := range replyHeaders {
		if value := res.Header.Get(name); value != "" {
			out.header.Set(name, string(scrub([]byte(value))))
		}
	}
	return out
}

// withFault replaces the status and the body, which may be part of a stream, with the provider's error.
func (out response) withFault(f *wire.Fault) response {
	out.status, out.body = f.Status, []byte(f.Body)
	out.header.Set("X-Should-Retry", "false")
	if wire.IsObject(f.Body) {
		out.header.Set("Content-Type", "application/json") // the error may have arrived inside an event stream
	}
	return out
}

// A responder writes to the agent's connection: keep-alives while the agent waits, and then the response.
type responder struct {
	conn http.ResponseWriter

	mu     sync.Mutex // guards conn and the fields below
	opened bool       // whether a keep-alive, and so the status 200, has gone out
	timer  *time.Timer
}

const eventStream = "text/event-stream"

// keepAlive sends a keep-alive at each interval until finish or fail is called. The first one opens the stream. Agents
// give up on a silent connection and ask again, so a slow hook or provider would otherwise cost them calls.
func (w *responder) keepAlive(api *wire.API, every time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(every, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer == nil {
			return
		}
		if !w.opened {
			w.opened = true
			w.conn.Header().Set("Content-Type", eventStream)
		}
		_, _ = io.WriteString(w.conn, api.KeepAlive())
		_ = http.NewResponseController(w.conn).Flush()
		w.timer.Reset(every)
	})
}

// stopKeepAlives stops the timer, and reports whether a keep-alive has already opened the stream.
func (w *responder) stopKeepAlives() (opened bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	return w.opened
}

// finish sends the result to the agent. A reply is streamed if the agent asked for that, and a rejection if the stream is open.
func (w *responder) finish(req *agentRequest, r *result) {
	out := r.response
	if req.parsed.Stream && r.reply != nil && isJSON(out.header) {
		out.body = []byte(req.format.AsStream(string(out.body)))
		out.header.Set("Content-Type", eventStream)
	}
	if opened := w.stopKeepAlives(); !opened {
		maps.Copy(w.conn.Header(), out.header)
		w.conn.WriteHeader(out.status)
	} else if r.reply == nil {
		out.body = []byte(req.format.WriteStreamError(wire.ReadFault(out.status, string(out.body))))
	}
	_, _ = w.conn.Write(out.body) // an agent that has hung up needs no answer
}

// fail writes err into the stream if that is open. Otherwise it returns err, for the caller to send as an HTTP error.
func (w *responder) fail(format wire.Format, err error) error {
	if !w.stopKeepAlives() {
		return err
	}
	_, _ = io.WriteString(w.conn, format.WriteStreamError(agentFault(err)))
	return nil
}

func isJSON(h http.Header) bool { return strings.HasPrefix(h.Get("Content-Type"), "application/json") }
