package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// steering holds the start hook's decision, which applies to every request.
type steering struct {
	edit    wire.Edit
	params  abi.ModelParams
	defined map[string]bool // the names of the tools that the harness defines
	tools   []abi.Tool      // their definitions
	offered []abi.Tool      // the harness's tools that are not hidden
	mcp     http.Handler    // serves the offered tools to an agent that has an adapter
}

// Steer applies the start hook's decision to every later request. Call it once, before the agent starts. It ignores edits
// to the task's text, which the caller applies. The error is a [*BadDecision].
func (g *Gateway) Steer(d *abi.StartDecision) error {
	if d == nil {
		return nil
	}
	s := &steering{
		edit:    wire.Edit{System: d.System, AppendSystem: d.AppendSystem, HideTools: map[string]bool{}},
		params:  history.Params(abi.ModelParams{}, d.Params),
		defined: map[string]bool{},
	}
	for _, name := range d.HideTools {
		s.edit.HideTools[name] = true
	}
	for _, t := range d.Tools {
		if err := g.define(s, t); err != nil {
			return err
		}
	}
	if _, _, err := g.chooseModel(abi.HookStart, s.params); err != nil {
		return err
	}
	if g.session == nil {
		s.edit.AddTools = s.offered
	} else if err := g.startMCP(s); err != nil {
		return err
	}
	g.steering.Store(s)
	return nil
}

// contextWindow returns that of the model which the agent's calls go to, unless before_model chooses another.
func (g *Gateway) contextWindow() uint64 {
	return cmp.Or(g.cfg.Aliases[g.steering.Load().params.Model], g.cfg.Model).ContextWindow()
}

// Tools names the harness's tools that the agent is offered, once Steer has returned.
func (g *Gateway) Tools() (names []string) {
	for _, t := range g.steering.Load().offered {
		names = append(names, t.Name)
	}
	return names
}

func (g *Gateway) define(s *steering, t abi.Tool) error {
	switch {
	case !g.cfg.ToolHooks:
		return badDecision(abi.HookStart, "this agent cannot call the tool %q; define tools only if can_define_tools is set", t.Name)
	case s.defined[t.Name]:
		return badDecision(abi.HookStart, "the tool %q is defined twice; define it once", t.Name)
	case slices.Contains(g.cfg.AgentTools, t.Name):
		return toolClash(t.Name)
	}
	s.defined[t.Name] = true
	s.tools = append(s.tools, t)
	if !s.edit.HideTools[t.Name] {
		s.offered = append(s.offered, t)
	}
	return nil
}

// chooseModel returns the model that p selects, and p as it goes on the wire: with an alias replaced by the model's name,
// and without an effort that the model is known to refuse.
func (g *Gateway) chooseModel(hook abi.Hook, p abi.ModelParams) (*model.Model, abi.ModelParams, error) {
	m := g.cfg.Model
	if p.Model != "" {
		m = g.cfg.Aliases[p.Model]
		if m == nil {
			aliases := slices.Sorted(maps.Keys(g.cfg.Aliases))
			return nil, p, badDecision(hook, "%.80q is not a model alias; this run has %q", p.Model, aliases)
		}
		p.Model = m.Name
	}
	if m.Health.RefusesEffort() {
		p.Effort = abi.EffortUnspecified
	}
	return m, p, nil
}

// A BadDecision is a harness's decision that cannot be carried out.
type BadDecision struct {
	// Hook is the hook that made the decision. [Gateway.Ask] leaves it unspecified, since only its caller knows which is running.
	Hook   abi.Hook
	Reason string
}

func (b *BadDecision) Error() string {
	if b.Hook == abi.HookUnspecified {
		return "invalid decision: " + b.Reason
	}
	return fmt.Sprintf("%s made an invalid decision: %s", b.Hook, b.Reason)
}

func badDecision(hook abi.Hook, format string, args ...any) error {
	return &BadDecision{Hook: hook, Reason: fmt.Sprintf(format, args...)}
}

func toolClash(tool string) error {
	return badDecision(abi.HookStart, "the agent already has a tool %q; choose another name, or answer its calls in before_tool", tool)
}

// startMCP serves the harness's tools over MCP. The server is stateless, so an agent cannot make it use up memory.
func (g *Gateway) startMCP(s *steering) error {
	if len(s.offered) == 0 {
		return nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: adapter.MCPName, Version: "1"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range s.offered {
		if err := addTool(server, t, g.callTool); err != nil {
			return err
		}
	}
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	s.mcp = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	return nil
}

func addTool(server *mcp.Server, t abi.Tool, call mcp.ToolHandler) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // the MCP library panics on a schema that it refuses
			err = badDecision(abi.HookStart, "the tool %q cannot be offered over MCP (%.200v); mend its schema", t.Name, cause)
		}
	}()
	schema := json.RawMessage(cmp.Or(t.Schema, `{"type":"object","properties":{}}`))
	server.AddTool(&mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: schema}, call)
	return nil
}

func (g *Gateway) serveMCP(w http.ResponseWriter, r *http.Request, body []byte) error {
	handler := g.steering.Load().mcp
	if handler == nil {
		return refuse(http.StatusNotFound, "the harness has no tools")
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	handler.ServeHTTP(w, r)
	return nil
}

// callTool answers an MCP call by firing before_tool. It runs on the library's goroutine, which may outlive the HTTP request.
func (g *Gateway) callTool(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if !g.enter() {
		return nil, errOver
	}
	defer g.working.Done()
	call := &abi.ToolCall{Name: r.Params.Name, Arguments: cmp.Or(string(r.Params.Arguments), "{}")}
	id, subAgent := g.session.Caller(call.Name, call.Arguments, adapter.JSON(r.Params.Meta))
	call.ID = id
	d, err := agentHooks{g}.BeforeTool(subAgent, call)
	if err != nil {
		return nil, errOver
	}
	text := *cmp.Or(d.Deny, d.Answer) // for a harness's tool, BeforeTool returns a denial, an answer or an error
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: d.Deny != nil}, nil
}
