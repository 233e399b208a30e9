package gateway

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/claude"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// asClaude starts a gateway to which the test speaks as Claude Code does.
func asClaude(t *testing.T, d *abi.StartDecision) *rig {
	r := &rig{t: t, format: wire.Anthropic, config: Config{ToolHooks: true, Session: claude.Adapter.Session}}
	r.start()
	r.same(nil, r.Steer(d))
	return r
}

func (r *rig) tell(message string) (int, string) {
	res, answer := do(r.request(adapter.HookPath, message))
	return res.StatusCode, answer
}

const firstHook = `{"hook_event_name":"UserPromptSubmit"}`

func TestNoModelCallBeforeTheFirstHook(t *testing.T) {
	t.Parallel()
	r := asClaude(t, nil)
	r.expect(403, user("go"))
	r.same(true, errors.Is(r.cause(), adapter.ErrNoHooks))
	r.spentCalls(0, 0)
	r.tell(firstHook)
	r.expect(200, user("go"))
}

func TestAToolThatRanUnhookedEndsTheEpisode(t *testing.T) {
	t.Parallel()
	for _, hooked := range []bool{true, false} {
		r := asClaude(t, nil)
		r.tell(firstHook)
		r.expect(200, user("go"))
		want := 403
		if hooked {
			want, _ = r.tell(`{"hook_event_name":"PreToolUse","tool_use_id":"call_1_1_1"}`)
		}
		r.expect(want, user("go"), called("call_1_1_1"), answered("call_1_1_1", "it ran"))
		r.same(hooked, r.cause() == nil)
	}
}

func TestOnlyTurnsFireModelHooks(t *testing.T) {
	t.Parallel()
	r := asClaude(t, &abi.StartDecision{AppendSystem: "added", HideTools: []string{"bash"}})
	r.tell(firstHook)
	for _, header := range [][2]string{{"X-Claude-Code-Agent-Id", "b"}, {"X-Claude-Code-Request-Class", "compaction"}, {"X-Claude-Code-Agent-Id", "a"}, {"X-Claude-Code-Request-Class", "main"}} {
		req := r.request(r.path(), r.body(user("go")))
		req.Header.Set(header[0], header[1])
		do(req)
		sent := r.requests()[len(r.requests())-1]
		r.same([]bool{header[1] == "main", false}, []bool{strings.Contains(sent, "added"), strings.Contains(sent, "bash")})
	}
	r.tell(`{"hook_event_name":"PreToolUse","agent_id":"a","tool_name":"Read"}`)
	u, tool := r.budget.Usage(), r.fired(abi.HookBeforeTool)[0]
	r.same([]string{"sub-1", "", "sub-2"}, r.asides)
	r.same([]int{4, 2, 1, 1}, []int{u.ModelCalls, u.SubAgentCalls, u.SideCalls, len(r.fired(abi.HookBeforeModel))})
	r.same([]any{"sub-2", true, abi.MainConversation}, []any{tool.Conversation, tool.SubAgent, r.fired(abi.HookBeforeModel)[0].Conversation})
}

func TestBadHookMessagesEndNothing(t *testing.T) {
	t.Parallel()
	r := asClaude(t, nil)
	for message, want := range map[string]int{"": 400, "[]": 400, `{"a":`: 400, "{}": 200, `{"hook_event_name":"PostToolUse","tool_input":7}`: 200} {
		got, _ := r.tell(message)
		r.same(want, got)
	}
	res, _ := do(r.request(HookPath, ""))
	r.same([]any{404, nil}, []any{res.StatusCode, r.cause()})
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return client.Transport.RoundTrip(r)
}

func TestHarnessToolsOverMCP(t *testing.T) {
	t.Parallel()
	r := asClaude(t, &abi.StartDecision{Tools: []abi.Tool{{Name: "view"}, {Name: "hidden"}}, HideTools: []string{"hidden"}})
	connect := func(token string) (*mcp.ClientSession, error) {
		return mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: r.url + adapter.MCPPath, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	}
	if _, err := connect("wrong"); err == nil {
		t.Error("a wrong token was let in")
	}
	session := must(connect(token))
	defer func() { _ = session.Close() }()
	tools := must(session.ListTools(t.Context(), nil)).Tools
	r.same([]any{1, "view", []string{"view"}}, []any{len(tools), tools[0].Name, r.Tools()})
	r.decide = func(e *abi.Event) *abi.Decision {
		return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: &e.BeforeTool.Arguments}}
	}
	result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "view", Arguments: map[string]int{"a": 1}}))
	r.same(`{"a":1}`, result.Content[0].(*mcp.TextContent).Text)
	r.decide = nil
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "view"}); err == nil {
		t.Error("a call that the harness left alone got an answer")
	}
	endedWith[*BadDecision](r, "answer or deny")
}

func TestCountingTokensSpendsNothing(t *testing.T) {
	t.Parallel()
	r := asClaude(t, nil)
	_, answer := do(r.request("/v1/messages/count_tokens?beta=true", strings.Repeat(" ", 400)))
	r.same([]any{`{"input_tokens":100}`, 0}, []any{answer, len(r.requests())})
}

func TestEditedResultsSurviveARepeatedID(t *testing.T) {
	t.Parallel()
	r := asClaude(t, nil)
	r.tell(firstHook)
	r.provider = func(_ int, w http.ResponseWriter, _ *http.Request) {
		send(w, r.format.WriteReply(&wire.Request{}, &wire.Reply{Message: called("same")}))
	}
	history := []abi.Message{user("go")}
	for _, denial := range []*string{new("first denial"), nil, new("second denial")} {
		r.decide = nil
		r.expect(200, history...)
		r.decide = func(*abi.Event) *abi.Decision {
			return &abi.Decision{BeforeTool: &abi.BeforeToolDecision{Deny: denial}}
		}
		r.tell(`{"hook_event_name":"PreToolUse","tool_use_id":"same"}`)
		history = append(history, called("same"), answered("same", "the agent's"))
	}
	r.decide = nil
	r.expect(200, history...)
	var got []string
	for _, m := range must(r.format.Parse(r.requests()[3])).Messages {
		for _, result := range m.ToolResults {
			got = append(got, result.Output)
		}
	}
	r.same([]string{"first denial", "the agent's", "second denial"}, got)
}
