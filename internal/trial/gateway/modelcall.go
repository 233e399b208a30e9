package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// question is an agent's request to its model.
type question struct {
	format  wire.Format
	request *wire.Request
	from    *http.Request
	reading adapter.Reading
	patched bool // whether the reading has changed a message
	out     *outlet
}

func (g *Gateway) serveModel(w http.ResponseWriter, r *http.Request, format wire.Format, body string) error {
	q := &question{format: format, from: r, out: &outlet{w: w}}
	if err := g.admit(q, body); err != nil {
		g.record.refused(err)
		return err
	}
	if q.request.Stream {
		q.out.keepAlive(format.API(), g.cfg.Retry.Quiet)
	}
	serve := g.serveAside
	if q.main() {
		serve = g.serveTurn
	}
	result, err := serve(q)
	if err != nil {
		return q.out.fail(format, err)
	}
	g.record.answered(q.main(), result)
	if g.session != nil && result.reply != nil {
		g.session.Replied(q.reading, &result.reply.Message)
	}
	q.out.finish(q, result)
	return nil
}

// admit reads a request, and refuses one that may not go to the provider.
func (g *Gateway) admit(q *question, body string) (err error) {
	if q.request, err = wire.ParseAt(q.format, q.from.URL.Path, body); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if m := g.cfg.Model; !m.Scripted && q.request.Model != m.Name {
		return refuse(http.StatusNotFound, "the model %.200q is not this run's; ask for %q", q.request.Model, m.Name)
	}
	if g.session != nil {
		if q.reading, err = g.session.Request(q.from.Header, q.request); err != nil {
			return g.end(err)
		}
		q.patched = g.patches.apply(q)
		return nil
	}
	for _, tool := range q.request.Tools {
		if g.steering.Load().defined[tool.Name] {
			return g.end(clash(tool.Name))
		}
	}
	return nil
}

func (q *question) main() bool { return !q.reading.Side && q.reading.SubAgent == "" }

// newCall writes the request that goes up for q, with the harness's edits.
func (g *Gateway) newCall(q *question, m *model.Model, edit wire.Edit) *call {
	if edit.Messages == nil && q.patched {
		edit.Messages = q.request.Raws()
	}
	asked := edit
	edit, answered := g.bindings.fit(q.format, q.request, m, m.Fit(edit))
	body := q.format.Rewrite(q.request, edit)
	c := &call{model: m, Call: model.Call{Format: q.format, Body: body, Stream: q.request.Stream, From: q.from}, request: q.request}
	c.answered = answered
	if !q.reading.Side {
		c.number = g.abandoned.begin()
	}
	c.anew = func() *call { return g.newCall(q, m, asked) }
	if effortIsAGuess(m, edit.Params) {
		c.withoutEffort = func() string {
			edit.Params.Effort = abi.EffortUnspecified
			return q.format.Rewrite(q.request, edit)
		}
	}
	// The choice of an alias is no edit: a fault in that model's set-up is not the harness's.
	bare := m.Fit(wire.Edit{Params: abi.ModelParams{Model: edit.Params.Model}})
	c.unedited = func() (string, bool) {
		bare.HideTools = g.harnessTools(q.request)
		original, err := wire.ParseAt(q.format, q.from.URL.Path, q.request.Body) // without the patches
		if err != nil {
			return "", false
		}
		control, _ := g.bindings.fit(q.format, original, m, bare) // without the thinking that is bound to the edits
		unedited := q.format.Rewrite(original, control)
		return unedited, unedited != body
	}
	return c
}

// harnessTools finds the harness's tools in the request of an agent that got them over MCP, and has renamed them.
func (g *Gateway) harnessTools(r *wire.Request) map[string]bool {
	found := map[string]bool{}
	for _, tool := range r.Tools {
		if len(g.steering.Load().offered) > 0 && strings.Contains(tool.Name, adapter.MCPName) {
			found[tool.Name] = true
		}
	}
	return found
}

// serveAside serves a sub-agent or a side request. Of the harness's decisions, only the hidden tools hold there.
func (g *Gateway) serveAside(q *question) (*result, error) {
	result, err := g.send(g.newCall(q, g.cfg.Model, wire.Edit{HideTools: g.steering.Load().edit.HideTools}))
	if err != nil {
		return nil, g.end(err)
	}
	o, counted := origin{}, budget.Usage{SideCalls: 1}
	if !q.reading.Side {
		o, counted = g.origins.subAgent(q.reading.SubAgent), budget.Usage{SubAgentCalls: 1}
	}
	g.cfg.Budget.Count(counted)
	if result.reply != nil {
		if o.sub {
			g.origins.record(o, result.reply.Message.ToolCalls)
		}
		g.cfg.Episode.Aside(o.conversation, result.reply)
	}
	return result, nil
}

// turn is one model call on the agent's behalf. A request takes several if after_model retries.
type turn struct {
	*Gateway
	*question
	number       uint32
	conversation *conversation
	takenBack    bool
}

// serveTurn serves a request of the main agent.
func (g *Gateway) serveTurn(q *question) (*result, error) {
	c, takenBack := g.conversations.join(q.request.Messages)
	defer g.conversations.leave(c)
	for ; ; takenBack = false {
		if err := g.cfg.Budget.Spent(); err != nil {
			return nil, g.end(err)
		}
		t := &turn{Gateway: g, question: q, conversation: c, takenBack: takenBack}
		if result, again, err := t.run(); err != nil || !again {
			return result, err
		}
	}
}

// run makes the call, and reports whether the harness wants another in its place.
func (t *turn) run() (_ *result, again bool, err error) {
	c, err := t.before()
	if err != nil {
		return nil, false, err
	}
	result, err := t.send(c)
	if err != nil {
		return nil, false, t.end(err)
	}
	again, err = t.after(result)
	return result, again, err
}

func (t *turn) fire(e *abi.Event) (*abi.Decision, error) {
	e.Turn, e.Conversation = t.number, t.conversation.name
	return t.cfg.Episode.Fire(e)
}

// before fires before_model and writes the request that it decided on.
func (t *turn) before() (*call, error) {
	c := t.conversation
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.take(t.request.Messages, t.takenBack)
	t.number = t.turns.Add(1)
	s := t.steering.Load()
	if system := t.request.System; c.system == nil || *c.system != system {
		c.system = new(strings.Clone(system)) // a copy, which does not keep the whole request alive
		t.cfg.Episode.Prompt(c.name, system, s.edit.SystemAfter(system))
	}
	told := c.history.news()
	told.TokensUsed, told.ContextTokens = uint64(t.cfg.Budget.Usage().Tokens()), c.contextTokens
	d, err := t.fire(&abi.Event{Hook: abi.HookBeforeModel, BeforeModel: told})
	if err != nil {
		return nil, err
	}
	params := s.params
	if d := d.BeforeModel; d != nil {
		if err := c.history.apply(d); err != nil {
			return nil, t.end(bad(abi.HookBeforeModel, "%v", err))
		}
		params = history.Params(params, d.Params)
	}
	return t.compose(s.edit, params)
}

func (t *turn) compose(edit wire.Edit, params abi.ModelParams) (*call, error) {
	m, onWire, err := t.choose(abi.HookBeforeModel, params)
	if err != nil {
		return nil, t.end(err)
	}
	if name := t.format.API().Name; !m.Speaks(name) { // the operator's mistake, not the harness's
		return nil, t.end(outage(m, "the alias %q cannot take this agent's requests; give it a model that speaks %s", params.Model, name))
	}
	edit.Params, edit.Messages = onWire, t.conversation.history.render(t.format)
	c := t.newCall(t.question, m, edit)
	if t.number == 1 {
		t.record.begin(t.format, c.Body)
	}
	return c, nil
}

// after fires after_model, and puts a retry's messages into the history.
func (t *turn) after(r *result) (again bool, err error) {
	told := &abi.AfterModel{Error: r.rejected}
	if r.reply != nil {
		told.Reply, told.Finish = new(r.reply.Message), r.reply.Finish
		told.Reply.ToolCalls = slices.Clone(told.Reply.ToolCalls) // the episode renames them for the harness
		told.InputTokens, told.OutputTokens = uint64(r.reply.Usage.InputTokens), uint64(r.reply.Usage.OutputTokens)
		t.origins.record(origin{turn: t.number, conversation: t.conversation.name}, r.reply.Message.ToolCalls)
	}
	d, err := t.fire(&abi.Event{Hook: abi.HookAfterModel, AfterModel: told})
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
