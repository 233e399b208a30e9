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

// try is one exchange with a provider.
type try struct {
	began  time.Time
	took   time.Duration
	reply  *wire.Reply // after an error, as much as arrived
	answer answer
	err    error
	// cutOff says that the episode's end broke the try off, and progressed that some of a stream had arrived.
	cutOff, progressed bool
	// silentFor is how long the provider had sent nothing of the reply when the try ended.
	silentFor  time.Duration
	retryAfter time.Duration
	raw        bytes.Buffer // all that the provider sent, if it is to be shared
}

// fault returns the error that the provider reported, if that is how t failed.
func (t *try) fault() *wire.Fault {
	f, _ := errors.AsType[*wire.Fault](t.err)
	return f
}

func (t *try) limited() bool { return t.fault() != nil && t.fault().Kind() == wire.RateLimited }

func (t *try) stalled() bool { return errors.As(t.err, new(stall)) }

// isRejection reports whether the provider refused the request in a way that waiting does not change.
func (t *try) isRejection() bool {
	if t.fault() == nil {
		return false
	}
	kind := t.fault().Kind()
	return kind != wire.RateLimited && kind != wire.Unavailable && kind != wire.ServerError
}

// try sends c once, and gives up on a provider that is silent for too long.
func (g *Gateway) try(ctx context.Context, c *call, allowed silence) *try {
	t := &try{began: awake.Now()}
	if c.Stream && c.model.Health.RefusesStreams() {
		c = c.with(wire.Unstreamed(c.Body))
		c.Stream = false
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := awake.AfterFunc(allowed.first, func() { cancel(stall(0)) })
	defer deadline.Stop()
	heard := t.began
	res, err := c.model.Post(ctx, c.Call)
	if err != nil {
		t.err = err
	} else {
		if c.Stream && res.StatusCode == http.StatusOK {
			c.model.Health.NoteStart(awake.Since(t.began))
			deadline.Reset(allowed.later)
		}
		g.read(c, t, res, func() {
			heard, t.progressed = awake.Now(), true
			deadline.Reset(allowed.later)
			g.cfg.Budget.CheckTime() // the model is at work, so the wait is the episode's own
		})
	}
	t.took, t.silentFor = awake.Since(t.began), awake.Since(heard)
	if t.err != nil && errors.As(context.Cause(ctx), new(stall)) {
		t.err = stall(t.silentFor)
	}
	return t
}

// read fills t from the provider's answer. It calls progress for each part of a streamed reply.
func (g *Gateway) read(c *call, t *try, res *http.Response, progress func()) {
	defer func() { _ = res.Body.Close() }()
	t.retryAfter = retryAfter(res.Header, time.Now())
	t.answer = newAnswer(res, g.cfg.Scrub)
	body := io.LimitReader(res.Body, maxReply)
	if c.keep {
		body = io.TeeReader(body, &t.raw)
	}
	switch {
	case res.StatusCode != http.StatusOK:
		text, _ := io.ReadAll(io.LimitReader(body, 1<<20)) // the status says enough if the rest is cut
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

// checkFinished fails for a well-formed reply that does not show that the model did its work.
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
	t.answer.body = g.cfg.Scrub(text)
	t.reply, err = c.Format.ReadReply(string(t.answer.body))
	return err
}

// readStream passes nothing on to the agent, so that a stream which breaks at any point can be asked for again.
func (g *Gateway) readStream(c *call, t *try, body io.Reader, progress func()) error {
	request := c.request
	if request == nil {
		request = new(wire.Request)
	}
	stream, events := c.Format.ReadStream(request), bufio.NewReader(body)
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
			t.answer.body = append(t.answer.body, event...)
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

// drain reads the end of a body that has said all, so that its connection can be reused.
func drain(body io.ReadCloser) {
	defer time.AfterFunc(100*time.Millisecond, func() { _ = body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, body, 4096)
}

// A stall is a try that was given up because the provider had been silent for this long.
type stall time.Duration

func (s stall) Error() string {
	return fmt.Sprintf("no answer for %v", time.Duration(s).Round(time.Second/10))
}

// silence is how long a try waits for the provider's headers, and then for each part of the reply.
type silence struct{ first, later time.Duration }

// silenceAllowed returns the deadlines of a try after so many stalls. They double with each, so that a reply which is
// only slow gets through.
func (g *Gateway) silenceAllowed(c *call, stalls int) silence {
	least := g.cfg.Retry.Silent
	// A whole reply is silent until its end, and a model may think in silence within a stream. The default for both is
	// 10 minutes, as in the vendors' SDKs. A stream's headers come at once from most servers.
	s := silence{first: 20 * least, later: 20 * least}
	streamed := c.Stream && !c.model.Health.RefusesStreams()
	if streamed {
		s.first = max(2*least, 2*c.model.Health.SlowestStart())
	}
	// A reply that comes after the episode's time is of no use, except to show that the wait was no stall.
	useful := max(time.Duration(g.cfg.Budget.Left().TimeMS)*time.Millisecond, least)
	doublings := min(stalls, 2)
	allowed := silence{min(s.first, useful) << doublings, min(s.later, useful) << doublings}
	if stalls >= 2 { // it may be no stall but long thinking, which must end as the episode's own time and not as an error
		allowed = silence{max(allowed.first, s.first), max(allowed.later, s.later)}
	}
	return allowed
}
