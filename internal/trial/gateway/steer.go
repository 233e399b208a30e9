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

// steering is what the start hook decided.
type steering struct {
	edit    wire.Edit
	params  abi.ModelParams
	defined map[string]bool // the harness's tools
	offered []abi.Tool      // those of them that are not hidden
	mcp     http.Handler    // serves those, to an agent with a session
}

// Steer applies the start hook's decision to every later request. Call it once, before the agent starts.
// The task's text is not the gateway's to change. The error is a [*BadDecision].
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
	if _, _, err := g.choose(abi.HookStart, s.params); err != nil {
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
		return bad(abi.HookStart, "this agent cannot call the tool %q; define tools only if can_define_tools is set", t.Name)
	case s.defined[t.Name]:
		return bad(abi.HookStart, "the tool %q is defined twice; define it once", t.Name)
	case slices.Contains(g.cfg.AgentTools, t.Name):
		return clash(t.Name)
	}
	s.defined[t.Name] = true
	if !s.edit.HideTools[t.Name] {
		s.offered = append(s.offered, t)
	}
	return nil
}

// choose returns the model that p chooses, and p with any alias turned into a name on the wire, and without an effort that
// the model is known to refuse.
func (g *Gateway) choose(hook abi.Hook, p abi.ModelParams) (*model.Model, abi.ModelParams, error) {
	m := g.cfg.Model
	if p.Model != "" {
		if m = g.cfg.Aliases[p.Model]; m == nil {
			return nil, p, bad(hook, "%.80q is not a model alias; this run has %q", p.Model, slices.Sorted(maps.Keys(g.cfg.Aliases)))
		}
		p.Model = m.Name
	}
	if m.Health.RefusesEffort() {
		p.Effort = abi.EffortUnspecified
	}
	return m, p, nil
}

// BadDecision is a harness's decision that cannot be carried out.
type BadDecision struct {
	// Hook is unspecified for an effect: only the caller of Ask knows which hook is running.
	Hook   abi.Hook
	Reason string
}

func (b *BadDecision) Error() string {
	if b.Hook == abi.HookUnspecified {
		return "invalid decision: " + b.Reason
	}
	return fmt.Sprintf("%s made an invalid decision: %s", b.Hook, b.Reason)
}

func bad(hook abi.Hook, format string, args ...any) error {
	return &BadDecision{Hook: hook, Reason: fmt.Sprintf(format, args...)}
}

func clash(tool string) error {
	return bad(abi.HookStart, "the agent already has a tool %q; choose another name, or answer its calls in before_tool", tool)
}

// startMCP offers the harness's tools. The server keeps no sessions, so an agent cannot make it grow.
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
	s.mcp = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	return nil
}

func addTool(server *mcp.Server, t abi.Tool, call mcp.ToolHandler) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // which is how the library refuses a schema
			err = bad(abi.HookStart, "the tool %q cannot be offered over MCP (%.200v); mend its schema", t.Name, cause)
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

// callTool runs on a goroutine of the library's, which may outlive its request.
func (g *Gateway) callTool(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if !g.enter() {
		return nil, errOver
	}
	defer g.working.Done()
	call := &abi.ToolCall{Name: r.Params.Name, Arguments: cmp.Or(string(r.Params.Arguments), "{}")}
	id, subAgent := g.session.Caller(call.Name, call.Arguments, adapter.JSON(r.Params.Meta))
	call.ID = id
	d, err := hooks{g}.BeforeTool(subAgent, call)
	if err != nil {
		return nil, errOver
	}
	text := *cmp.Or(d.Deny, d.Answer) // anything else has ended the episode
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: d.Deny != nil}, nil
}
