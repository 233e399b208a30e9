package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
)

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
