package gateway

import (
	"errors"
	"net/http"
)

// errCut is a failure after part of a reply has gone to the agent.
var errCut = errors.New("the reply is cut")

// replyHeaders are the provider's headers that reach the agent. The others tell of the operator's account.
var replyHeaders = []string{"Content-Type", "Request-Id", "X-Request-Id"}

// outlet holds a provider's answer until it may go to the agent.
type outlet struct {
	w     http.ResponseWriter // nil for a side call
	live  bool                // whether events go out as they come
	begun bool                // whether bytes have gone out

	status int
	header http.Header
	held   []byte
}

// open forgets any earlier try.
func (o *outlet) open(res *http.Response, scrub func([]byte) []byte) {
	o.status, o.header, o.held = res.StatusCode, http.Header{}, nil
	for _, name := range replyHeaders {
		if value := res.Header.Get(name); value != "" {
			o.header.Set(name, string(scrub([]byte(value))))
		}
	}
}

func (o *outlet) hold(b []byte) { o.held = append(o.held, b...) }

// flush ignores an agent that has hung up: the reply is still read to its end, since that is where its cost is told.
func (o *outlet) flush() {
	if !o.begun {
		o.begun = true
		for name, values := range o.header {
			o.w.Header()[name] = values
		}
		o.w.WriteHeader(o.status)
	}
	_, _ = o.w.Write(o.held)
	_ = http.NewResponseController(o.w).Flush()
	o.held = o.held[:0]
}
