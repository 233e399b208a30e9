package gateway

import (
	"net/http"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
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
