package gateway

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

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
