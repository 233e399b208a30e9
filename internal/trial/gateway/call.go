package gateway

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A call is a request on its way to a provider.
type call struct {
	model.Call
	model *model.Model
	// request is the agent's request. It and unedited are nil for a harness's own model call and for a health check.
	request *wire.Request
	// unedited returns the body without the harness's edits, and whether that differs from Body.
	unedited func() (body string, edited bool)
	// controls returns the bodies of requests that are like this one, without what the agent or the harness may have spoiled it
	// with. It is nil for a call that is itself a control or a health check.
	controls func() []string
	// rebuild builds the call again, without any thinking blocks that the model is now expected to reject. It is nil for a health check.
	rebuild func() *call
	// withoutEffort returns the body without a reasoning effort. It is nil unless the harness set one that the model may refuse.
	withoutEffort func() string
	// onReply is called with a successful reply.
	onReply func(*wire.Reply)
	// prompt identifies the prompt of a harness's own model call.
	prompt promptDigest
	// number orders the calls of the agent's and sub-agents' conversations, from 1, for [abandonedCalls]. It is 0 for any other call.
	number  int
	keepRaw bool // whether to keep the provider's raw bytes for the tape
}

// A result is a model's reply, or the provider's rejection of a request that the agent or the harness is to blame for.
type result struct {
	reply    *wire.Reply
	rejected *abi.Error
	response response
	// answers are the harness's results for the reply's calls of tools that the agent does not know.
	answers []abi.ToolResult
}

// hungUp returns a channel that is closed once the agent stops waiting. It is nil for a call that the agent did not make.
func (c *call) hungUp() <-chan struct{} {
	if c.From == nil {
		return nil
	}
	return c.From.Context().Done()
}

func (c *call) withBody(body string) *call {
	other := *c
	other.Body, other.controls = body, nil
	return &other
}

// newCall builds the provider's request from the agent's request and the harness's edits.
func (g *Gateway) newCall(req *agentRequest, m *model.Model, edit wire.Edit) *call {
	if edit.Messages == nil && req.patched {
		edit.Messages = req.parsed.Raws()
	}
	asked := edit
	edit, onReply := g.thinking.dropStale(req.format, req.parsed, m, m.Fit(edit))
	body := req.format.Rewrite(req.parsed, edit)
	c := &call{model: m, request: req.parsed, onReply: onReply}
	c.Call = model.Call{Format: req.format, Body: body, Stream: req.parsed.Stream, From: req.httpRequest}
	if !req.reading.Side {
		c.number = g.abandoned.begin()
	}
	c.rebuild = func() *call { return g.newCall(req, m, asked) }
	if effortMayBeRefused(m, edit.Params) {
		c.withoutEffort = func() string {
			edit.Params.Effort = abi.EffortUnspecified
			return req.format.Rewrite(req.parsed, edit)
		}
	}
	// Build the request without the harness's edits too. It keeps the harness's choice of model, whose set-up is not the harness's fault.
	bare := m.Fit(wire.Edit{Params: abi.ModelParams{Model: edit.Params.Model}})
	c.unedited = func() (string, bool) {
		bare.HideTools = g.harnessTools(req.parsed)
		original, err := wire.ParseAt(req.format, req.httpRequest.URL.Path, req.parsed.Body) // a fresh parse has the original tool results
		if err != nil {
			return "", false
		}
		bare.Messages = g.revisions.undo(req.format, original)
		control, _ := g.thinking.dropStale(req.format, original, m, bare) // drops the thinking blocks that answered an edited prompt
		unedited := req.format.Rewrite(original, control)
		return unedited, unedited != body
	}
	c.controls = func() []string { return g.controlsFor(c) }
	return c
}

// harnessTools returns the names under which the agent's request offers the harness's tools, which the agent got over MCP.
func (g *Gateway) harnessTools(r *wire.Request) map[string]bool {
	found := map[string]bool{}
	for _, tool := range r.Tools {
		if len(g.steering.Load().offered) > 0 && strings.Contains(tool.Name, adapter.MCPName) {
			found[tool.Name] = true
		}
	}
	return found
}
