package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A try is one HTTP exchange with a provider. A call takes several if the provider fails.
type try struct {
	began    time.Time
	took     time.Duration
	reply    *wire.Reply // the model's reply; after an error, the part that arrived
	response response
	err      error
	// cutOff is true if the episode's end interrupted the exchange. progressed is true if part of a stream had arrived.
	cutOff, progressed bool
	// blamed is true if a control has shown that the request caused the failure. err is then a rejection that says so.
	blamed bool
	// silentFor is how long the provider had sent no part of the reply when the exchange ended.
	silentFor  time.Duration
	retryAfter time.Duration
	raw        bytes.Buffer // the provider's whole body, kept only for the tape
}

// fault returns the error that the provider reported, if that is how t failed.
func (t *try) fault() *wire.Fault {
	f, _ := errors.AsType[*wire.Fault](t.err)
	return f
}

func (t *try) limited() bool { return t.fault() != nil && t.fault().Kind() == wire.RateLimited }

func (t *try) stalled() bool { return errors.As(t.err, new(stallError)) }

// isRejection reports whether the provider refused the request in a way that waiting does not change.
func (t *try) isRejection() bool {
	f := t.fault()
	return f != nil && f.Kind() != wire.RateLimited && f.Kind() != wire.Unavailable && f.Kind() != wire.ServerError
}

// try sends c once, and gives up on a provider that is silent for too long.
func (g *Gateway) try(ctx context.Context, c *call, allowed deadlines) *try {
	t := &try{began: awake.Now()}
	if c.Stream && c.model.Health.RefusesStreams() {
		c = c.withBody(wire.Unstreamed(c.Body))
		c.Stream = false
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := awake.AfterFunc(allowed.headers, func() { cancel(stallError(0)) })
	defer deadline.Stop()
	heard := t.began
	res, err := c.model.Post(ctx, c.Call)
	if err != nil {
		t.err = err
	} else {
		if c.Stream && res.StatusCode == http.StatusOK {
			c.model.Health.NoteStart(awake.Since(t.began))
			deadline.Reset(allowed.nextPart)
		}
		g.readResponse(c, t, res, func() {
			heard, t.progressed = awake.Now(), true
			deadline.Reset(allowed.nextPart)
			g.cfg.Budget.CheckTime() // the model is working, so this wait counts as the episode's time
		})
	}
	t.took, t.silentFor = awake.Since(t.began), awake.Since(heard)
	if t.err != nil && errors.As(context.Cause(ctx), new(stallError)) {
		t.err = stallError(t.silentFor)
	}
	return t
}

// readResponse fills t from the provider's response. It calls progress for each part of a streamed reply.
func (g *Gateway) readResponse(c *call, t *try, res *http.Response, progress func()) {
	defer func() { _ = res.Body.Close() }()
	t.retryAfter = retryAfter(res.Header, time.Now())
	t.response = newResponse(res, g.cfg.Scrub)
	body := io.LimitReader(res.Body, maxReply)
	if c.keepRaw {
		body = io.TeeReader(body, &t.raw)
	}
	switch {
	case res.StatusCode != http.StatusOK:
		text, _ := io.ReadAll(io.LimitReader(body, 1<<20)) // if the body is cut, the status still identifies the error
		t.err = wire.ReadFault(res.StatusCode, string(g.cfg.Scrub(text)))
	case c.Stream && !isJSON(res.Header):
		t.err = g.readStream(c, t, body, progress)
		if t.err == nil {
			drain(res.Body)
		}
	default:
		t.err = g.readWhole(c, t, body)
	}
	if t.err == nil && !c.model.Scripted {
		t.err = checkFinished(t.reply)
	}
	if fault := t.fault(); fault != nil {
		t.retryAfter = max(t.retryAfter, fault.RetryDelay())
	}
}

// checkFinished returns an error for a well-formed reply that is empty or that the provider broke off, so that it is retried.
func checkFinished(r *wire.Reply) error {
	empty := r.Message.Text == "" && len(r.Message.ToolCalls) == 0 && r.Usage.OutputTokens == 0
	switch {
	case r.MalformedCall:
		return nil
	case r.Finish == abi.FinishOther:
		return fmt.Errorf("the reply ended for a reason that is not the model's: %.80q", r.FinishReason)
	case empty && (r.Finish == abi.FinishDone || r.Finish == abi.FinishToolCalls):
		return errors.New("the reply has no content and no tokens")
	}
	return nil
}

func (g *Gateway) readWhole(c *call, t *try, body io.Reader) error {
	text, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	t.response.body = g.cfg.Scrub(text)
	t.reply, err = c.Format.ReadReply(string(t.response.body))
	return err
}

// readStream reads a whole streamed reply into t. The agent gets none of it yet, so a stream that breaks anywhere can be retried.
func (g *Gateway) readStream(c *call, t *try, body io.Reader, progress func()) error {
	request := c.request
	if request == nil {
		request = new(wire.Request)
	}
	stream := c.Format.ReadStream(request)
	events := bufio.NewReader(body)
	var err error
	for step := wire.Part; step != wire.Last; {
		var event []byte
		if event, err = wire.NextEvent(events); err != nil {
			break
		}
		event = g.cfg.Scrub(event)
		if step, err = stream.Add(wire.EventData(string(event))); err != nil {
			break
		}
		if step != wire.Unasked {
			t.response.body = append(t.response.body, event...)
		}
		if step != wire.Idle {
			progress()
		}
	}
	reply, whole := stream.Reply()
	t.reply = reply
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case !whole:
		return wire.ErrMalformed
	}
	return nil
}

// drain reads what follows a stream's last event, so that the connection can be reused.
func drain(body io.ReadCloser) {
	timeout := time.AfterFunc(100*time.Millisecond, func() { _ = body.Close() })
	defer timeout.Stop()
	_, _ = io.CopyN(io.Discard, body, 4096)
}

// A stallError ends a request on which the provider has sent nothing for too long. Its value is the length of the silence.
type stallError time.Duration

func (s stallError) Error() string {
	return fmt.Sprintf("no answer for %v", time.Duration(s).Round(time.Second/10))
}

// deadlines holds how long one request waits for the provider's headers, and then for each part of the reply.
type deadlines struct{ headers, nextPart time.Duration }

// deadlinesFor returns the timeouts for sending c. They double with each of its first two stalls, so that a slow reply gets through.
func (g *Gateway) deadlinesFor(c *call, stalls int) deadlines {
	least := g.cfg.Retry.Silent
	// An unstreamed reply sends nothing until it is complete, and a model may think silently within a stream. Both get 10
	// minutes by default, as in the vendors' SDKs. Most servers send a stream's headers at once, so those get less.
	s := deadlines{headers: 20 * least, nextPart: 20 * least}
	streamed := c.Stream && !c.model.Health.RefusesStreams()
	if streamed {
		s.headers = max(2*least, 2*c.model.Health.SlowestStart())
	}
	// A reply is of no use after the episode's time is up, so the deadlines shrink to the time that is left.
	useful := max(time.Duration(g.cfg.Budget.Left().TimeMS)*time.Millisecond, least)
	doublings := min(stalls, 2)
	allowed := deadlines{min(s.headers, useful) << doublings, min(s.nextPart, useful) << doublings}
	if stalls >= 2 { // restore the full timeouts, so that long thinking ends as the episode's timeout and not as the provider's error
		allowed = deadlines{max(allowed.headers, s.headers), max(allowed.nextPart, s.nextPart)}
	}
	return allowed
}
