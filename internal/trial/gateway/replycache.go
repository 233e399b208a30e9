package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/cavesson-dev/cavesson/internal/model/replycache"
)

// borrow returns the reply that another episode got to the same call. If there is none, the caller asks the provider
// and then calls lend with its last try.
func (g *Gateway) borrow(c *call) (r *result, lend func(*try), err error) {
	if g.cfg.Shared == nil {
		return nil, func(*try) {}, nil
	}
	waited := g.cfg.Budget.Borrow()
	reply, done, err := g.cfg.Shared.Claim(g.ctx, g.identify(c)...)
	if reply == nil {
		waited(0) // any wait was for another episode's failure
		if err != nil {
			return nil, nil, err
		}
		c.keep = true
		return nil, func(t *try) { done(g.sharable(c, t)) }, nil
	}
	waited(reply.Took)
	if g.ctx.Err() != nil {
		return nil, nil, context.Cause(g.ctx)
	}
	t := &try{}
	g.read(c, t, &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {reply.ContentType}}, Body: io.NopCloser(bytes.NewReader(reply.Body)),
	}, func() {})
	if t.err != nil {
		return nil, nil, outage(c.model, "a shared reply cannot be read (%s); remove the run's replies folder", g.describe(t.err))
	}
	g.cfg.Budget.ChargeShared(g.measure(c, t))
	return &result{reply: t.reply, answer: t.answer}, nil, nil
}

// identify lists all that the provider would be sent, less what differs between any two episodes.
func (g *Gateway) identify(c *call) []string {
	body := c.Body
	if g.cfg.Steady != nil && c.request != nil {
		body = g.cfg.Steady(body)
	}
	parts := []string{c.model.Ref, c.model.Digest, c.model.Address(), c.Format.API().Name, fmt.Sprint(c.Stream), body}
	for _, name := range c.Format.API().Headers {
		if c.From != nil {
			parts = append(parts, fmt.Sprintf("%q", c.From.Header.Values(name)))
		}
	}
	return parts
}

// sharable returns nil unless t succeeded.
func (g *Gateway) sharable(c *call, t *try) *replycache.Reply {
	if t.err != nil {
		return nil
	}
	return &replycache.Reply{ContentType: t.answer.header.Get("Content-Type"), Body: g.cfg.Scrub(t.raw.Bytes()), Took: t.took}
}
