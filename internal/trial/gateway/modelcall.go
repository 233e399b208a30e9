package gateway

import (
	"cmp"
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
		for _, answer := range result.answers {
			g.session.Answered(answer)
		}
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
	offer        offer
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
		again, err := t.afterModel(call, result)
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
	payload.ContextWindow = t.contextWindow()
	d, err := t.fire(&abi.Event{Hook: abi.HookBeforeModel, BeforeModel: payload})
	if err != nil {
		return nil, err
	}
	return t.compose(s, cmp.Or(d.BeforeModel, new(abi.BeforeModelDecision)))
}

// compose returns the call with the decisions of start and then of before_model applied.
func (t *turn) compose(s *steering, d *abi.BeforeModelDecision) (*call, error) {
	if err := t.conversation.history.apply(d); err != nil {
		return nil, t.end(badDecision(abi.HookBeforeModel, "%v", err))
	}
	params := history.Params(s.params, d.Params)
	m, onWire, err := t.chooseModel(abi.HookBeforeModel, params)
	if err != nil {
		return nil, t.end(err)
	}
	if name := t.format.API().Name; !m.Speaks(name) { // reported as an Outage, since this is the user's mistake and not the harness's
		return nil, t.end(outage(m, "the alias %q cannot take this agent's requests; give it a model that speaks %s", params.Model, name))
	}
	edit := s.edit.ThenSystem(d.System, d.AppendSystem)
	if d.Tools != nil {
		if edit, err = t.offerTools(edit, d.Tools); err != nil {
			return nil, t.end(err)
		}
	}
	for _, message := range d.AppendOnce {
		edit.Once = append(edit.Once, t.format.Encode(message)...)
	}
	edit.Params, edit.Messages = onWire, t.conversation.history.render(t.format)
	c := t.newCall(t.agentRequest, m, edit)
	if t.number == 1 {
		t.record.noteFirstRequest(t.format, c.Body)
	}
	return c, nil
}

// afterModel fires after_model, and makes r what the agent is to get. It reports whether the model must be called again instead.
func (t *turn) afterModel(c *call, r *result) (again bool, err error) {
	payload := &abi.AfterModel{Error: r.rejected}
	if r.reply != nil {
		payload.Reply, payload.Finish = new(r.reply.Message), r.reply.Finish
		payload.Reply.ToolCalls = slices.Clone(payload.Reply.ToolCalls) // a copy, since Fire edits the calls
		payload.InputTokens, payload.OutputTokens = uint64(r.reply.Usage.InputTokens), uint64(r.reply.Usage.OutputTokens)
	}
	decision, err := t.fire(&abi.Event{Hook: abi.HookAfterModel, AfterModel: payload})
	if err != nil {
		return false, err
	}
	d := cmp.Or(decision.AfterModel, new(abi.AfterModelDecision))
	if err := t.revise(c, r, payload.Reply, d); err != nil {
		return false, err
	}
	if again = t.noteReply(r.reply, d.Retry); again || r.reply == nil {
		return again, nil
	}
	t.origins.record(origin{turn: t.number, conversation: t.conversation.name, offer: new(t.offer)}, r.reply.Message.ToolCalls)
	r.answers, err = t.answerUnknownTools(r.reply)
	return false, err
}

// noteReply updates the conversation after a reply, which is nil for a rejection. It reports whether the model must be called again,
// and then adds to the history what the model is to be told.
func (t *turn) noteReply(reply *wire.Reply, retry *string) (again bool) {
	c := t.conversation
	c.mu.Lock()
	defer c.mu.Unlock()
	if reply != nil {
		c.contextTokens = uint64(reply.Usage.Tokens())
	}
	if retry == nil {
		return reply != nil && t.withholdForbidden(reply.Message)
	}
	if strings.TrimSpace(*retry) != "" {
		if reply != nil {
			c.history.add(abi.RoleAssistant, reply.Message.Text)
		}
		c.history.add(abi.RoleUser, *retry)
	}
	return true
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
