package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// A Tape records an episode for others to follow, and gives it what was recorded of the one that it follows. Its methods must be safe
// for concurrent use.
type Tape interface {
	// RecordedReply returns the reply to the request with this digest, or nil if the provider must be asked. An error ends the episode.
	RecordedReply(request string) (*branch.Reply, error)
	RecordReply(branch.Reply)
	// PassTime lets time that passed in the followed episode pass in this one. It may end the episode.
	PassTime(time.Duration)
	// RecordedMessages returns the raw messages that the model was sent at a place in a conversation. resultsStand is true if the tool
	// results among them are known to be true of this episode too.
	RecordedMessages(place string) (recorded [][]byte, resultsStand bool)
	RecordMessage(place string, raw []byte)
	// Command answers the built-in agent before and after each command.
	Command(adapter.TapeCall) adapter.TapeAnswer
}

// AgentState is [adapter.StatefulSession.State], for an agent that has an adapter.
func (g *Gateway) AgentState() (state string, known bool) {
	if s, ok := g.session.(adapter.StatefulSession); ok {
		return s.State()
	}
	return "", true
}

func (g *Gateway) serveTape(w http.ResponseWriter, body []byte) error {
	var call adapter.TapeCall
	if err := json.Unmarshal(body, &call); err != nil {
		return refuse(http.StatusBadRequest, "the body is not an account of a command: %v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(g.cfg.Tape.Command(call)) // an agent that has hung up needs no answer
	return nil
}

// recordedReply returns the reply that the followed episode got to the same call, and charges it to the budget. If there is none, the
// caller must ask the provider, and call record with the last exchange.
func (g *Gateway) recordedReply(c *call) (r *result, record func(*try), err error) {
	if g.cfg.Tape == nil {
		return nil, func(*try) {}, nil
	}
	request := g.requestDigest(c)
	reply, err := g.cfg.Tape.RecordedReply(request)
	if err != nil {
		return nil, nil, err
	}
	if reply == nil {
		c.keepRaw = true
		return nil, func(t *try) { g.recordReply(request, t) }, nil
	}
	g.cfg.Tape.PassTime(reply.Took)
	if g.ctx.Err() != nil {
		return nil, nil, context.Cause(g.ctx)
	}
	header, body := http.Header{"Content-Type": {reply.ContentType}}, io.NopCloser(bytes.NewReader(reply.Body))
	if rejection := reply.ChanceRejection; rejection != nil {
		g.cfg.Tape.RecordReply(*reply)
		g.cfg.Budget.ChargeShared(budget.Usage{})
		out := response{header: header}.withFault(&wire.Fault{Status: rejection.Status, Body: string(reply.Body)})
		return &result{rejected: &abi.Error{Kind: abi.ErrorKindInvalid, Message: rejection.Message}, response: out}, nil, nil
	}
	t := &try{}
	g.readResponse(c, t, &http.Response{StatusCode: http.StatusOK, Header: header, Body: body}, func() {})
	if t.err != nil {
		return nil, nil, outage(c.model, "a shared reply cannot be read (%s); remove the run's branches folder", g.describe(t.err))
	}
	g.cfg.Tape.RecordReply(*reply)
	g.cfg.Budget.ChargeShared(g.measure(c, t))
	return &result{reply: t.reply, response: t.response}, nil, nil
}

// recordReply puts an exchange on the tape if it is a reply, or a [branch.ChanceRejection].
func (g *Gateway) recordReply(request string, t *try) {
	reply := branch.Reply{Request: request, ContentType: t.response.header.Get("Content-Type"), Took: t.took}
	switch fault := t.fault(); {
	case t.err == nil:
		reply.Body = g.cfg.Scrub(t.raw.Bytes())
	case fault != nil && (fault.Kind() == wire.BadCall || fault.Kind() == wire.Moderated):
		reply.Body, reply.ChanceRejection = []byte(fault.Body), &branch.ChanceRejection{Status: fault.Status, Message: fault.Message}
	default:
		return
	}
	g.cfg.Tape.RecordReply(reply)
}

// requestDigest covers everything that the provider would be sent, except for the parts that differ between any two episodes.
func (g *Gateway) requestDigest(c *call) string {
	body := c.Body
	if c.request != nil {
		body = g.cfg.Volatile.Remove(body)
	}
	parts := []string{c.model.Ref, c.Format.API().Name, fmt.Sprint(c.Stream), body}
	for _, name := range c.Format.API().Headers {
		if c.From != nil {
			parts = append(parts, fmt.Sprintf("%q", c.From.Header.Values(name)))
		}
	}
	return digest.Of(parts...)
}
