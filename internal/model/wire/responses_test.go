package wire

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

func responsesWith(fields string) string { return `{"model":"m","input":"hi",` + fields + `}` }

func responsesItem(item string) string {
	return `{"model":"m","input":[{"role":"user","content":"hi"},` + item + `]}`
}

func responsesTool(tool string) string { return responsesWith(`"tools":[` + tool + `]`) }

var responsesChecks = []struct{ refused, why, passes string }{
	{responsesWith(`"model":"n"`), "twice", responsesWith(`"x":{"model":"n"}`)},
	{responsesWith(`"Store":true`), "spelled", responsesWith(`"Stone":true`)},
	{responsesWith(`"store":true`), "store", responsesWith(`"store":false`)},
	{responsesWith(`"background":true`), "background", responsesWith(`"background":false`)},
	{responsesWith(`"previous_response_id":"r"`), "previous_response_id", responsesWith(`"previous_response_id":null`)},
	{responsesWith(`"conversation":{"id":"c"}`), "conversation", responsesWith(`"prompt_cache_key":"c"`)},
	{responsesWith(`"prompt":{"id":"p"}`), "prompt", responsesWith(`"prompt":null`)},
	{responsesWith(`"multi_agent":{}`), "multi_agent", responsesWith(`"multi_agent":null`)},
	{responsesWith(`"n":2`), `"n"`, responsesWith(`"n":1`)},
	{responsesWith(`"stream":1`), "stream", responsesWith(`"stream":true`)},
	{responsesWith(`"instructions":[{"id":"a"}]`), "a string", responsesWith(`"instructions":"a"`)},
	{responsesWith(`"tool_choice":{"type":"web_search"}`), "at the provider", responsesWith(`"tool_choice":{"type":"function","name":"f"}`)},
	{
		responsesWith(`"tool_choice":{"type":"allowed_tools","tools":[{"type":"mcp"}]}`), "at the provider",
		responsesWith(`"tool_choice":{"type":"allowed_tools","tools":[{"type":"function","name":"bash"}]}`),
	},
	{`{"model":"m","input":[{"role":"developer","content":"a"}]}`, "at least one", responsesItem(`{"role":"developer","content":"a"}`)},
	{responsesTool(`{"type":"web_search"}`), "at the provider", responsesTool(`{"type":"function","name":"web_search"}`)},
	{responsesTool(`{"type":"tool_search"}`), "at the provider", responsesTool(`{"type":"tool_search","execution":"client"}`)},
	{responsesTool(`{"type":"shell","environment":{"type":"container_auto"}}`), "at the provider", responsesTool(`{"type":"shell","environment":{"type":"local"}}`)},
	{responsesTool(`{"type":"namespace","tools":[{"type":"mcp"}]}`), "at the provider", responsesTool(`{"type":"namespace","tools":[{"type":"custom"}]}`)},
	{responsesTool(`{"type":"namespace","tools":[{"type":"namespace"}]}`), "another", responsesTool(`{"type":"namespace"}`)},
	{responsesItem(`{"type":"additional_tools","tools":[{"type":"mcp"}]}`), "at the provider", responsesItem(`{"type":"additional_tools","tools":[{"type":"function","name":"bash"}]}`)},
	{responsesItem(`{"type":"tool_search_output","Tools":[]}`), "spelled", responsesItem(`{"type":"tool_search_output","tools":[]}`)},
	{responsesItem(`{"type":"mcp_approval_response"}`), "at the provider", responsesItem(`{"type":"new_kind"}`)},
	{responsesItem(`{"type":"item_reference","id":"a"}`), "recall", responsesItem(`{"type":"compaction","id":"a","encrypted_content":"e"}`)},
	{responsesItem(`{"id":"a"}`), "recall", responsesItem(`{"id":"a","role":"user","content":"b"}`)},
	{responsesItem(`{"type":"reasoning","id":"a","summary":[]}`), "recall", responsesItem(`{"type":"reasoning","id":"a","encrypted_content":"e"}`)},
	{responsesItem(`{"type":"configuration_update","model":"n"}`), "name a model", responsesItem(`{"type":"configuration_update","reasoning":{}}`)},
	{responsesItem(`{"role":"user","content":[{"file_id":"f"}]}`), "outside", responsesItem(`{"role":"user","content":[{"file_data":"AA"}]}`)},
	{
		responsesItem(`{"type":"function_call_output","output":[{"image_url":"http://a.invalid"}]}`), "outside",
		responsesItem(`{"type":"function_call_output","output":[{"image_url":"data:,a"}]}`),
	},
}

func TestResponsesRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range responsesChecks {
		if _, err := Responses.Parse(c.refused); err == nil || !strings.Contains(err.Error(), c.why) {
			t.Errorf("%s: got %v, want %q", c.refused, err, c.why)
		}
		if _, err := Responses.Parse(c.passes); err != nil {
			t.Errorf("%s: %v", c.passes, err)
		}
	}
}

const (
	responsesTurn = `{"type":"reasoning","id":"rs","encrypted_content":"e"},{"type":"message","role":"assistant","content":[{"text":"Hi"}]},` +
		`{"type":"custom_tool_call","call_id":"a","name":"exec","input":"1+1"},{"type":"function_call","call_id":"b","namespace":"n","name":"f","arguments":"{}"}`
	responsesListed = `{"model":"m","store":false,"x": 1.0,"input":[{"type":"additional_tools","role":"developer","tools":[` +
		`{"type":"namespace","name":"functions","tools":[{"type":"custom","name":"exec"},{"type":"function","name":"bash"}]},` +
		`{"type":"namespace","name":"n","tools":[{"type":"function","name":"f"}]}]},` +
		`{"role":"developer","content":"a"},{"role":"developer","content":[{"type":"input_text","text":"b"}]},{"role":"user","content":"hi"},` +
		responsesTurn + `,{"type":"custom_tool_call_output","call_id":"a","output":[{"text":"2"},{"image_url":"data:,a"}]}]}`
)

var responsesSaid = abi.Message{Role: abi.RoleAssistant, Text: "Hi", ToolCalls: []abi.ToolCall{
	{ID: "a", Name: "exec", Arguments: "1+1"}, {ID: "b", Name: "n.f", Arguments: "{}"},
}}

func responsesRequest(t *testing.T, body string) *Request {
	t.Helper()
	r, err := Responses.Parse(body)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestResponsesGathersATurn(t *testing.T) {
	t.Parallel()
	r := responsesRequest(t, responsesListed)
	if r.System != "a\n\nb" || len(r.Messages) != 3 || len(r.Tools) != 3 || r.Tools[2].Name != "n.f" {
		t.Fatalf("got %+v", r)
	}
	if diff := cmp.Diff(Message{responsesSaid, responsesTurn}, r.Messages[1]); diff != "" {
		t.Error(diff)
	}
	r.SetResults(Responses, func(old abi.ToolResult) (abi.ToolResult, bool) {
		return abi.ToolResult{CallID: "a", Output: "3"}, old.CallID == "a"
	})
	if got := gjson.Get(r.Messages[2].Raw, "output").Raw; got != `[{"type":"input_text","text":"3"},{"image_url":"data:,a"}]` {
		t.Errorf("got %s", got)
	}
}

func TestResponsesRewrite(t *testing.T) {
	t.Parallel()
	plain := responsesWith(`"instructions":"a","tools":[{"type":"function","name":"bash"}],"tool_choice":{"type":"function","name":"bash"}`)
	both := `{"model":"m","instructions":"a","input":[{"role":"developer","content":"b"},{"role":"user","content":"hi"}]}`
	written := append(Responses.Encode(responsesSaid), Responses.Encode(abi.Message{ToolResults: []abi.ToolResult{{CallID: "a"}, {CallID: "b"}}})...)
	for _, c := range []struct {
		body       string
		edit       Edit
		path, want string
	}{
		{responsesListed, Edit{}, "@this", responsesListed},
		{responsesListed, everyEdit, "[model,max_output_tokens,reasoning.effort,temperature,x,tools]", `["big",16,"high",0,1.0]`},
		{responsesListed, everyEdit, "[input.0.tools.#.tools.#.name,input.2.content.0.text]", `[[["exec","view"],["f"]],"b\n\nmore"]`},
		{responsesListed, Edit{HideTools: map[string]bool{"n.f": true}}, "input.0.tools.#.name", `["functions"]`},
		{responsesListed, Edit{System: new("c")}, "[input.0.type,input.1.content.0.text,input.2.role]", `["additional_tools","c","user"]`},
		{responsesListed, Edit{System: new("")}, "input.1.role", `"user"`},
		{
			responsesListed, Edit{Messages: written}, "input.#.type",
			`["additional_tools","message","custom_tool_call","function_call","custom_tool_call_output","function_call_output"]`,
		},
		{plain, Edit{}, "[store,input]", `[false,"hi"]`},
		{plain, everyEdit, "[instructions,tools.#.name,tool_choice,input]", `["a\n\nmore",["view"],"hi"]`},
		{plain, Edit{HideTools: everyEdit.HideTools, System: new("")}, "[tools,tool_choice,instructions]", `[]`},
		{both, Edit{AppendSystem: "c"}, "[instructions,input.#.content]", `["a",["b\n\nc","hi"]]`},
		{both, Edit{System: new("c")}, "[instructions,input.#.content]", `["c",["hi"]]`},
	} {
		body := Responses.Rewrite(responsesRequest(t, c.body), c.edit)
		if got := gjson.Get(body, c.path).Raw; got != c.want {
			t.Errorf("%s of %s:\n got %s\nwant %s", c.path, body, got, c.want)
		}
	}
}

func responsesRead(events string) (*Reply, bool, error) {
	stream, lines := Responses.ReadStream(&Request{}), bufio.NewReader(strings.NewReader(events))
	for event, err := NextEvent(lines); err == nil; event, err = NextEvent(lines) {
		if _, err := stream.Add(EventData(string(event))); err != nil {
			return nil, false, err
		}
	}
	reply, whole := stream.Reply()
	return reply, whole, nil
}

func TestResponsesReplies(t *testing.T) {
	t.Parallel()
	want := &Reply{Model: "m", Message: responsesSaid, Finish: abi.FinishToolCalls, FinishReason: "completed", Size: 7, Usage: budget.Usage{InputTokens: 9, CachedTokens: 4, OutputTokens: 5}}
	r := responsesRequest(t, responsesListed)
	whole, err := Responses.ReadReply(`{"model":"m","status":"completed","error":null,"output":[` + responsesTurn + `],"usage":{"input_tokens":9,"output_tokens":5,` +
		`"input_tokens_details":{"cached_tokens":4},"output_tokens_details":{"reasoning_tokens":2}}}`)
	r.Stream = true
	events := Responses.WriteReply(r, want)
	streamed, done, _ := responsesRead(Responses.API().KeepAlive() + events)
	if diff := cmp.Diff([]*Reply{want, want}, []*Reply{whole, streamed}); diff != "" || err != nil || !done {
		t.Error(diff, err, done)
	}
	if cut, done, _ := responsesRead(events[:strings.Index(events, "event: response.output_item.done")]); done || cut.Size != 2 {
		t.Errorf("a cut stream: %+v, whole %v", cut, done)
	}
	for body, finish := range map[string]abi.Finish{
		`{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`: abi.FinishLength,
		`{"output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}`:          abi.FinishRefused,
	} {
		if reply, err := Responses.ReadReply(body); err != nil || reply.Finish != finish {
			t.Errorf("%s: got %+v, %v", body, reply, err)
		}
	}
}

func TestResponsesFaults(t *testing.T) {
	t.Parallel()
	for event, status := range map[string]int{
		`data: {"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"}}}`:                 429,
		`data: {"type":"response.failed","response":{"error":null}}`:                                           500,
		`data: {"type":"error","code":"server_is_overloaded"}`:                                                 503,
		`data: {"type":"error","error":{"type":"invalid_request_error"}}`:                                      400,
		`data: {"type":"error","code":"context_length_exceeded","message":"long"}`:                             400,
		Responses.WriteStreamError(&Fault{Status: 413, Message: "long", codes: []string{"request_too_large"}}): 400,
		Responses.WriteStreamError(&Fault{Status: 429, Message: "wait"}):                                       429,
	} {
		_, _, err := responsesRead(event)
		if f, ok := errors.AsType[*Fault](err); !ok || f.Status != status || f.TooLong() != (f.Message == "long") {
			t.Errorf("%s: got %#v", event, err)
		}
	}
}

func TestResponsesEcho(t *testing.T) {
	t.Parallel()
	for output, want := range map[string]string{
		responsesTurn: responsesTurn,
		`{"type":"message","content":[{"text":" "}]}`:                       `{"type":"message","role":"assistant","content":"(empty)"}`,
		`{"type":"reasoning","id":"rs"},{"id":"fc","type":"function_call"}`: `{"type":"function_call"}`,
		`{"type":"reasoning","encrypted_content":"e"}`:                      `{"type":"message","role":"assistant","content":"(empty)"}`,
	} {
		if got := Responses.Echo(`{"output":[` + output + `]}`); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Any request that Parse accepts must be accepted again after every kind of edit.
func FuzzResponses(f *testing.F) {
	f.Add(responsesListed)
	for _, c := range responsesChecks {
		f.Add(c.passes)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if r, err := Responses.Parse(body); err == nil {
			responsesRequest(t, Responses.Rewrite(r, everyEdit))
		}
	})
}

func BenchmarkResponsesParse(b *testing.B) {
	result := `{"type":"function_call_output","call_id":"a","output":` + Quote(strings.Repeat("a line of output\n", 100)) + `}`
	body := responsesItem(strings.Repeat(responsesTurn+","+result+",", 47) + result)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if _, err := Responses.Parse(body); err != nil {
			b.Fatal(err)
		}
	}
}
