package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

type agentRequest struct {
	format      wire.Format
	parsed      *wire.Request
	httpRequest *http.Request
	reading     adapter.RequestInfo
	patched     bool // whether a tool result in parsed has been replaced
	out         *responder
}

// serveModel serves one model request. It passes the main agent's requests to serveTurn, and all others to serveAside.
func (g *Gateway) serveModel(w http.ResponseWriter, r *http.Request, format wire.Format, body string) error {
	req := &agentRequest{format: format, httpRequest: r, out: &responder{conn: w}}
	if err := g.admit(req, body); err != nil {
		g.record.noteRefusal(err)
		return err
	}
	g.retell(req)
	if req.parsed.Stream {
		req.out.keepAlive(format.API(), g.cfg.Retry.Quiet)
	}
	serve := g.serveAside
	if req.isMain() {
		serve = g.serveTurn
	}
	result, err := serve(req)
	if err != nil {
		return req.out.fail(format, err)
	}
	if req.isMain() {
		g.record.noteResult(result)
	}
	if g.session != nil && result.reply != nil {
		g.session.Replied(req.reading, &result.reply.Message)
	}
	result.response.body = g.ids.replyToLive(result.response.body)
	req.out.finish(req, result)
	return nil
}

// admit parses a request, and refuses one that may not go to the provider.
func (g *Gateway) admit(req *agentRequest, body string) (err error) {
	if req.parsed, err = wire.ParseAt(req.format, req.httpRequest.URL.Path, body); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if m := g.cfg.Model; !m.Scripted && req.parsed.Model != m.Name {
		return refuse(http.StatusNotFound, "the model %.200q is not this run's; ask for %q", req.parsed.Model, m.Name)
	}
	if g.session != nil {
		if req.reading, err = g.session.Request(req.httpRequest.Header, req.parsed); err != nil {
			return g.end(err)
		}
		req.patched = g.patches.apply(req)
		return nil
	}
	for _, tool := range req.parsed.Tools {
		if g.steering.Load().defined[tool.Name] {
			return g.end(toolClash(tool.Name))
		}
	}
	return nil
}

// isMain reports whether the request is a turn of the main agent, rather than a sub-agent's or a one-off such as for a summary.
func (req *agentRequest) isMain() bool { return !req.reading.Side && req.reading.SubAgent == "" }

// A turn is one model call for the main agent. One request takes several turns if after_model asks for a retry.
type turn struct {
	*Gateway
	*agentRequest
	number       uint32
	conversation *conversation
	takenBack    bool
}

// serveTurn serves a request of the main agent: before_model, the model call and after_model, repeated while the harness retries.
func (g *Gateway) serveTurn(req *agentRequest) (*result, error) {
	c, takenBack := g.conversations.join(req.parsed.Messages)
	defer g.conversations.leave(c)
	for {
		if err := g.cfg.Budget.CheckLimits(); err != nil {
			return nil, g.end(err)
		}
		t := &turn{Gateway: g, agentRequest: req, conversation: c, takenBack: takenBack}
		call, err := t.beforeModel()
		if err != nil {
			return nil, err
		}
		result, err := g.send(call)
		if err != nil {
			return nil, g.end(err)
		}
		again, err := t.afterModel(result)
		if err != nil || !again {
			return result, err
		}
		takenBack = false // any message that the agent withdrew has now been removed from the history
	}
}

func (t *turn) fire(e *abi.Event) (*abi.Decision, error) {
	e.Turn, e.Conversation = t.number, t.conversation.name
	return t.cfg.Episode.Fire(e)
}

// beforeModel fires before_model, and returns the call with the harness's edits applied.
func (t *turn) beforeModel() (*call, error) {
	c := t.conversation
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.update(t.parsed.Messages, t.takenBack)
	t.number = t.turns.Add(1)
	s := t.steering.Load()
	if system := t.parsed.System; c.system == nil || *c.system != system {
		c.system = new(strings.Clone(system)) // a copy, which does not keep the whole request alive
		t.cfg.Episode.Prompt(c.name, system, s.edit.SystemAfter(system))
	}
	payload := c.history.unreported()
	payload.TokensUsed, payload.ContextTokens = uint64(t.cfg.Budget.Usage().Tokens()), c.contextTokens
	d, err := t.fire(&abi.Event{Hook: abi.HookBeforeModel, BeforeModel: payload})
	if err != nil {
		return nil, err
	}
	params := s.params
	if d := d.BeforeModel; d != nil {
		if err := c.history.apply(d); err != nil {
			return nil, t.end(badDecision(abi.HookBeforeModel, "%v", err))
		}
		params = history.Params(params, d.Params)
	}
	return t.compose(s.edit, params)
}

func (t *turn) compose(edit wire.Edit, params abi.ModelParams) (*call, error) {
	m, onWire, err := t.chooseModel(abi.HookBeforeModel, params)
	if err != nil {
		return nil, t.end(err)
	}
	if name := t.format.API().Name; !m.Speaks(name) { // reported as an Outage, since this is the user's mistake and not the harness's
		return nil, t.end(outage(m, "the alias %q cannot take this agent's requests; give it a model that speaks %s", params.Model, name))
	}
	edit.Params, edit.Messages = onWire, t.conversation.history.render(t.format)
	c := t.newCall(t.agentRequest, m, edit)
	if t.number == 1 {
		t.record.noteFirstRequest(t.format, c.Body)
	}
	return c, nil
}

// afterModel fires after_model, and reports whether the harness asks for a retry. It adds a retry's messages to the history.
func (t *turn) afterModel(r *result) (again bool, err error) {
	payload := &abi.AfterModel{Error: r.rejected}
	if r.reply != nil {
		payload.Reply, payload.Finish = new(r.reply.Message), r.reply.Finish
		payload.Reply.ToolCalls = slices.Clone(payload.Reply.ToolCalls) // a copy, since Fire edits the calls
		payload.InputTokens, payload.OutputTokens = uint64(r.reply.Usage.InputTokens), uint64(r.reply.Usage.OutputTokens)
		t.origins.record(origin{turn: t.number, conversation: t.conversation.name}, r.reply.Message.ToolCalls)
	}
	d, err := t.fire(&abi.Event{Hook: abi.HookAfterModel, AfterModel: payload})
	if err != nil {
		return false, err
	}
	c := t.conversation
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.reply != nil {
		c.contextTokens = uint64(r.reply.Usage.Tokens())
	}
	if d.AfterModel == nil || d.AfterModel.Retry == nil {
		return false, nil
	}
	if message := *d.AfterModel.Retry; strings.TrimSpace(message) != "" {
		if r.reply != nil {
			c.history.add(abi.RoleAssistant, r.reply.Message.Text)
		}
		c.history.add(abi.RoleUser, message)
	}
	return true, nil
}

// serveAside serves a sub-agent's request, or a one-off such as for a summary. No hook fires, and the only edit is to hide tools.
func (g *Gateway) serveAside(req *agentRequest) (*result, error) {
	result, err := g.send(g.newCall(req, g.cfg.Model, wire.Edit{HideTools: g.steering.Load().edit.HideTools}))
	if err != nil {
		return nil, g.end(err)
	}
	var o origin
	if req.reading.Side {
		g.cfg.Budget.Count(budget.Usage{SideCalls: 1})
	} else {
		o = g.origins.subAgent(req.reading.SubAgent)
		g.cfg.Budget.Count(budget.Usage{SubAgentCalls: 1})
	}
	if result.reply != nil {
		if o.sub {
			g.origins.record(o, result.reply.Message.ToolCalls)
		}
		g.cfg.Episode.Aside(o.conversation, result.reply)
	}
	return result, nil
}

// send gets the result of one model call, from the tape or the provider, and charges it to the budget. The error is the
// budget's, an [*Outage], [ErrNeedsResponses], the tape's, errHungUp, or the reason why the episode is over.
func (g *Gateway) send(c *call) (*result, error) {
	g.cfg.Budget.CheckTime()
	if g.ctx.Err() != nil {
		return nil, context.Cause(g.ctx)
	}
	if err := g.cfg.Budget.Reserve(); err != nil {
		return nil, err
	}
	shared, record, err := g.recordedReply(c)
	if err != nil {
		g.cfg.Budget.Release()
		return nil, err
	}
	if shared != nil {
		g.abandoned.noteAnswered(c)
		if shared.reply != nil {
			c.onReply(shared.reply)
		}
		return shared, nil
	}

	t, err := g.callProvider(c)
	if err != nil && t.cutOff { // the provider may bill a call that the episode's end has cut off
		g.cfg.Budget.Charge(g.measure(c, t))
		return nil, context.Cause(g.ctx)
	}
	if err != nil {
		g.cfg.Budget.Release()
		return nil, err
	}
	g.abandoned.noteAnswered(c)
	record(t)
	if t.err != nil {
		g.chargeOverhead(c, t)
		return rejectionResult(t), nil
	}
	g.cfg.Budget.Charge(g.measure(c, t))
	c.onReply(t.reply)
	return &result{reply: t.reply, response: t.response}, nil
}

// callProvider sends c, and returns the last HTTP exchange, which is never nil: a reply, or a rejection that the episode caused. It
// works around a refusal to stream and a rejection of stale thinking blocks, each at most once, and may rebuild c in place for that.
func (g *Gateway) callProvider(c *call) (*try, error) {
	t, err := g.tryUntilAnswered(c)
	rejected := func() bool { return err == nil && t.err != nil && !t.blamed }
	if rejected() && c.Stream && t.fault().RefusesStreams() {
		c.model.Health.NoteRefusesStreams() // from now on, this model is asked for unstreamed replies
		g.countRetry()
		t, err = g.tryUntilAnswered(c)
	}
	if rejected() && t.fault().Kind() == wire.StaleThinking && c.request != nil {
		g.thinking.forget(c.model)
		g.countRetry()
		rebuilt := c.rebuild()
		rebuilt.keepRaw = c.keepRaw
		*c = *rebuilt
		t, err = g.tryUntilAnswered(c)
	}
	if rejected() {
		return g.attributeRejection(c, t)
	}
	return t, err
}
