package gemini

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// harness decides by a call's id, and notes what it is told.
type harness struct {
	before map[string]abi.BeforeToolDecision
	after  map[string]abi.AfterToolDecision
	told   []string
}

func (h *harness) BeforeTool(sub string, c *abi.ToolCall) (*abi.BeforeToolDecision, error) {
	h.told = append(h.told, fmt.Sprintf("before %s%s %s", sub, c.ID, c.Command))
	return new(h.before[c.ID]), nil
}

func (h *harness) AfterTool(_ string, a *abi.AfterTool) (*abi.AfterToolDecision, error) {
	h.told = append(h.told, fmt.Sprintf("after %s %s", a.Call.ID, a.Output))
	return new(h.after[a.Call.ID]), nil
}

func (h *harness) Stop(text string) (*abi.StopDecision, error) {
	h.told = append(h.told, "stop "+text)
	return &abi.StopDecision{ContinueWith: new("é😀")}, nil
}

func (h *harness) RejectDecision(_ abi.Hook, reason string) error { return errors.New(reason) }

const opening = `{"role":"user","parts":[{"text":"task"}]}`

var mainTools = []abi.Tool{{Name: shellTool}}

func request(t *testing.T, tools []abi.Tool, messages ...string) *wire.Request {
	t.Helper()
	r, err := wire.Gemini.Parse(wire.Gemini.Compose(wire.Draft{Tools: tools, Messages: messages}))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// echo is a request in which each call has this result, under an id of the agent's own.
func echo(t *testing.T, calls []abi.ToolCall, result abi.ToolResult) *wire.Request {
	t.Helper()
	reply, results := abi.Message{Role: abi.RoleAssistant}, abi.Message{}
	for _, c := range calls {
		c.ID = "own-" + c.ID
		result.CallID = c.ID
		reply.ToolCalls = append(reply.ToolCalls, c)
		results.ToolResults = append(results.ToolResults, result)
	}
	return request(t, mainTools, opening, wire.Gemini.Encode(reply)[0], wire.Gemini.Encode(results)[0])
}

func hook(t *testing.T, s adapter.Session, event string, c abi.ToolCall, output string) string {
	t.Helper()
	answer, err := s.Hook(fmt.Sprintf(`{"hook_event_name":%q,"tool_name":%q,"tool_response":{"llmContent":%s},"tool_input":%s}`,
		event, c.Name, wire.Quote(output), c.Arguments))
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func started(t *testing.T, h *harness, calls ...abi.ToolCall) adapter.Session {
	t.Helper()
	s := Adapter.Session(h)
	hook(t, s, "SessionStart", abi.ToolCall{Arguments: "{}"}, "")
	s.Replied(adapter.RequestInfo{}, &abi.Message{Text: "words", ToolCalls: calls})
	return s
}

func shell(id, line string) abi.ToolCall {
	return abi.ToolCall{ID: id, Name: shellTool, Arguments: `{"command":"` + line + `"}`}
}

func TestDecisionsFindTheirCalls(t *testing.T) {
	h := &harness{
		before: map[string]abi.BeforeToolDecision{"1": {Command: new("new")}, "2": {Deny: new("no")}, "3": {Answer: new("yes")}},
		after:  map[string]abi.AfterToolDecision{"1": {Append: "more"}},
	}
	calls := []abi.ToolCall{shell("1", "a"), shell("2", "b"), shell("3", "b")}
	s := started(t, h, calls...)
	var answers []string
	for _, i := range []int{1, 0, 2} {
		answers = append(answers, gjson.Get(hook(t, s, "BeforeTool", calls[i], ""), "[decision,hookSpecificOutput.tool_input.command]").Raw)
	}
	hook(t, s, "AfterTool", shell("", "new"), "out")
	want := []string{"before 2 b", "before 1 a", "before 3 b", "after 1 out", `["deny"]`, `["new"]`, `["deny"]`}
	if diff := cmp.Diff(want, append(h.told, answers...)); diff != "" {
		t.Error(diff)
	}
	for range 2 { // every later request needs them too
		got, err := s.Request(nil, echo(t, calls, abi.ToolResult{Output: "old", IsError: true}))
		want := map[string]abi.ToolResult{
			"own-1": {CallID: "own-1", Output: "old\nmore", IsError: true},
			"own-2": {CallID: "own-2", Output: "no", IsError: true},
			"own-3": {CallID: "own-3", Output: "yes"},
		}
		if diff := cmp.Diff(want, got.Results); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestMissingHooks(t *testing.T) {
	if _, err := Adapter.Session(&harness{}).Request(nil, request(t, mainTools, opening)); !errors.Is(err, adapter.ErrNoHooks) {
		t.Errorf("before the first hook: %v", err)
	}
	calls := []abi.ToolCall{shell("1", "a")}
	for _, c := range []struct{ hooked, refused, alarm bool }{{false, false, true}, {false, true, false}, {true, false, false}} {
		s := started(t, &harness{}, calls...)
		if c.hooked {
			hook(t, s, "BeforeTool", calls[0], "")
		}
		if _, err := s.Request(nil, echo(t, calls, abi.ToolResult{IsError: c.refused})); errors.Is(err, adapter.ErrNoHooks) != c.alarm {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestInstructionsAfterAFileTool(t *testing.T) {
	const output = "text" + foundOpen + "rules" + foundClose
	read := abi.ToolCall{ID: "1", Name: "read_file", Arguments: "{}"}
	for header, want := range map[string]string{"": "text", "load": output} {
		h, headers := &harness{}, http.Header{instructionsHeader: {header}}
		s := started(t, h, read)
		_, first := s.Request(headers, request(t, mainTools, opening))
		hook(t, s, "BeforeTool", read, "")
		hook(t, s, "AfterTool", read, output)
		r := echo(t, []abi.ToolCall{read}, abi.ToolResult{Output: output})
		reading, err := s.Request(headers, r)
		r.SetResults(wire.Gemini, func(old abi.ToolResult) (abi.ToolResult, bool) {
			result, ok := reading.Results[old.CallID]
			return result, ok
		})
		if got := r.Messages[2].ToolResults[0].Output; first != nil || err != nil || got != want || h.told[1] != "after 1 "+want {
			t.Errorf("%q: the model got %q, the harness %q; %v, %v", header, got, h.told, first, err)
		}
	}
}

func TestSubAgentsAndHarnessTools(t *testing.T) {
	h := &harness{}
	s := started(t, h)
	side, _ := s.Request(nil, request(t, nil, opening))
	sub, _ := s.Request(nil, request(t, []abi.Tool{{Name: finishTool}}, opening))
	if !side.Side || sub.Side || sub.SubAgent == "" {
		t.Fatalf("%+v, %+v", side, sub)
	}
	ours := abi.ToolCall{ID: "1", Name: mcpPrefix + "edit", Arguments: `{"a":1,"wait_for_previous":true}`}
	s.Replied(sub, &abi.Message{ToolCalls: []abi.ToolCall{ours}})
	input := gjson.Get(hook(t, s, "BeforeTool", ours, ""), "hookSpecificOutput.tool_input").Raw
	if id, who := s.Caller("edit", input, "{}"); input != `{"a":1}` || id != "1" || who != sub.SubAgent || h.told != nil {
		t.Errorf("%s was called as %q by %q, and the harness was told %q", input, id, who, h.told)
	}
}

func TestADroppedRefusalIsRepeatedOnce(t *testing.T) {
	h := &harness{}
	s := started(t, h)
	for range 3 {
		if got := hook(t, s, "AfterAgent", abi.ToolCall{Arguments: "{}"}, ""); !strings.Contains(got, `"\u00e9\ud83d\ude00"`) {
			t.Errorf("got %s", got)
		}
	}
	if diff := cmp.Diff([]string{"stop words", "stop words"}, h.told); diff != "" {
		t.Error(diff)
	}
}

func FuzzHook(f *testing.F) {
	f.Add(`{"hook_event_name":"BeforeTool","tool_name":"mcp_cavesson_x","tool_input":{"wait_for_previous":1}}`)
	f.Add(`{"hook_event_name":"BeforeTool","tool_name":7,"tool_input":[]}`)
	f.Add(`{"hook_event_name":"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":["<untrusted_context>\n",{}],"returnDisplay":"x"}}`)
	f.Fuzz(func(t *testing.T, message string) {
		h := &harness{before: map[string]abi.BeforeToolDecision{"": {Command: new("x")}}}
		if answer, err := Adapter.Session(h).Hook(message); err != nil || !wire.IsObject(answer) {
			t.Errorf("%q, %v", answer, err)
		}
	})
}
