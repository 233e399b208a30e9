package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/replylog"
)

// This file has the replies that need no provider: those of a followed episode, on its [Tape], and those that this episode paid for
// before it was cut short, in [Config.Replies].

func (g *Gateway) keepsReplies() bool { return g.cfg.Tape != nil || g.cfg.Replies != nil }

// An identity covers everything that the provider would be sent, except for the parts that differ between any two episodes.
type identity struct {
	replylog.Request
	digest string // what a tape knows it by
}

func (g *Gateway) identify(c *call) identity {
	if !g.keepsReplies() {
		return identity{}
	}
	body := c.Body
	if c.request != nil {
		body = g.cfg.Volatile.Remove(body)
	}
	parts := []string{c.model.Ref, c.model.Digest, c.Format.API().Name, fmt.Sprint(c.Stream)}
	for _, name := range c.Format.API().Headers {
		if c.From != nil {
			parts = append(parts, fmt.Sprintf("%q", c.From.Header.Values(name)))
		}
	}
	envelope := digest.Of(parts...)
	return identity{replylog.Request{Envelope: envelope, Body: body}, digest.Of(envelope, body)}
}

// recordedResult returns a recorded reply to the call, and charges it to the budget. It returns nil if the provider must be asked.
func (g *Gateway) recordedResult(c *call, id identity) (*result, error) {
	if g.cfg.Tape != nil {
		reply, err := g.cfg.Tape.RecordedReply(id.digest)
		if err != nil {
			return nil, err
		}
		if reply != nil {
			g.cfg.Replies.Skip(id.Request, reply)
			return g.replay(c, id, *reply, g.cfg.Budget.ChargeShared)
		}
	}
	if reply, used := g.cfg.Replies.Take(id.Request); reply != nil {
		return g.replay(c, id, *reply, func(budget.Usage) { g.cfg.Budget.ChargePrepaid(used) }) // at the price that was paid
	}
	return nil, nil
}

// replay makes a recorded reply the call's result, and calls charge with its usage.
func (g *Gateway) replay(c *call, id identity, reply branch.Reply, charge func(budget.Usage)) (*result, error) {
	g.cfg.PassTime(reply.Took)
	if g.ctx.Err() != nil {
		return nil, context.Cause(g.ctx)
	}
	header, body := http.Header{"Content-Type": {reply.ContentType}}, io.NopCloser(bytes.NewReader(reply.Body))
	if rejection := reply.ChanceRejection; rejection != nil {
		g.putOnTape(id, reply)
		charge(budget.Usage{})
		out := response{header: header}.withFault(&wire.Fault{Status: rejection.Status, Body: string(reply.Body)})
		return &result{rejected: &abi.Error{Kind: abi.ErrorKindInvalid, Message: rejection.Message}, response: out}, nil
	}
	t := &try{}
	g.readResponse(c, t, &http.Response{StatusCode: http.StatusOK, Header: header, Body: body}, func() {})
	if t.err != nil {
		return nil, outage(c.model, "a shared reply cannot be read (%s); remove the run's branches folder", g.describe(t.err))
	}
	g.putOnTape(id, reply)
	charge(g.measure(c, t))
	return &result{reply: t.reply, response: t.response}, nil
}

// recordReply keeps a reply that the provider has just given, and for which it bills used.
func (g *Gateway) recordReply(id identity, t *try, used budget.Usage) {
	reply := branch.Reply{ContentType: t.response.header.Get("Content-Type"), Took: t.took, Body: g.cfg.Scrub(t.raw.Bytes())}
	g.cfg.Replies.Add(id.Request, reply, used)
	g.putOnTape(id, reply)
}

// recordRejection keeps a provider's rejection, if it is a [branch.ChanceRejection].
func (g *Gateway) recordRejection(id identity, t *try) {
	fault := t.fault()
	if fault == nil || fault.Kind() != wire.BadCall && fault.Kind() != wire.Moderated {
		return
	}
	reply := branch.Reply{ContentType: t.response.header.Get("Content-Type"), Took: t.took, Body: []byte(fault.Body)}
	reply.ChanceRejection = &branch.ChanceRejection{Status: fault.Status, Message: fault.Message}
	g.cfg.Replies.Add(id.Request, reply, budget.Usage{})
	g.putOnTape(id, reply)
}

func (g *Gateway) putOnTape(id identity, reply branch.Reply) {
	if g.cfg.Tape != nil {
		reply.Request = id.digest
		g.cfg.Tape.RecordReply(reply)
	}
}
