package wire

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const geminiHi = `{"role":"user","parts":[{"text":"hi"}]}`

func geminiWith(fields string) string { return `{"contents":[` + geminiHi + `],` + fields + `}` }

func geminiWithPart(part string) string { return `{"contents":{"parts":` + part + `}}` }

// Each case pairs a request that must be refused with a nearly identical one that must pass.
var geminiChecks = []struct{ refused, why, passes string }{
	{`{"contents":[]}`, "at least one", `{"contents":` + geminiHi + `}`},
	{`{"contents":[[` + geminiHi + `]]}`, "object", geminiWith(`"x":[[]]`)},
	{geminiWith(`"contents":[]`), "twice", geminiWith(`"x":{"contents":[]}`)},
	{geminiWith(`"cachedContent":"c"`), "cachedContent", geminiWith(`"cachedContent":null`)},
	{geminiWith(`"cached_content":"c"`), "cachedContent", geminiWith(`"labels":{"cached_content":"c"}`)},
	{geminiWith(`"cached\u005fcontent":"c"`), "cachedContent", geminiWith(`"x\u005f":"c"`)},
	{geminiWith(`"Cached_Content":"c"`), "spelled", geminiWith(`"Other_Content":"c"`)},
	{geminiWith(`"toolſ":[]`), "spelled", geminiWith(`"tools":[]`)},
	{geminiWith(`"store":true`), "store", geminiWith(`"store":false`)},
	{geminiWith(`"generationConfig":{},"generation_config":{}`), "twice", geminiWith(`"generation_config":{}`)},
	{geminiWith(`"generationConfig":{"candidateCount":2}`), "candidateCount", geminiWith(`"generationConfig":{"candidateCount":1}`)},
	{geminiWith(`"generation_config":{"candidate_count":"2"}`), "candidateCount", geminiWith(`"generation_config":{"candidate_count":"1"}`)},
	{geminiWith(`"generationConfig":[{"candidateCount":2}]`), "object", geminiWith(`"generationConfig":null`)},
	{geminiWith(`"generationConfig":{"routing_config":{}}`), "routingConfig", geminiWith(`"generationConfig":{"topK":1}`)},
	{geminiWith(`"tools":[{"googleSearch":{}}]`), "at the provider", geminiWith(`"tools":[{"functionDeclarations":[{"name":"googleSearch"}]}]`)},
	{geminiWith(`"tools":{"url_context":{}}`), "at the provider", geminiWith(`"tools":{"function_declarations":{"name":"f"}}`)},
	{geminiWith(`"tools":[{"functionDeclarations":[],"codeExecution":{}}]`), "at the provider", geminiWith(`"tools":[{"codeExecution":null}]`)},
	{geminiWith(`"tools":[{"mcpServers":[{}]}]`), "at the provider", geminiWith(`"tools":[{}]`)},
	{geminiWith(`"system_instruction":{"parts":{"fileData":{}}}`), "outside", geminiWith(`"system_instruction":{"parts":{"text":"a"}}`)},
	{geminiWithPart(`[{"fileData":{"fileUri":"u"}}]`), "outside", geminiWithPart(`[{"inlineData":{"data":"AA"}}]`)},
	{geminiWithPart(`{"file_data":{"file_uri":"u"}}`), "outside", geminiWithPart(`{"functionCall":{"args":{"file_data":"u"}}}`)},
	{geminiWithPart(`{"filedata":{}}`), "spelled", geminiWithPart(`{"newThought":{},"thoughtSignature":"s"}`)},
	{
		geminiWithPart(`{"function_response":{"parts":{"file_data":{}}}}`), "outside",
		geminiWithPart(`{"function_response":{"parts":{"inline_data":{}},"response":{"fileData":1}}}`),
	},
}

func parseGemini(t *testing.T, body string) *Request {
	t.Helper()
	r, err := ParseAt(Gemini, "/v1beta/models/gemini-3:streamGenerateContent", body)
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return r
}

func TestGeminiParse(t *testing.T) {
	t.Parallel()
	for _, c := range geminiChecks {
		if _, err := Gemini.Parse(c.refused); err == nil || !strings.Contains(err.Error(), c.why) {
			t.Errorf("%s: got %v, want %q", c.refused, err, c.why)
		}
		if got := Gemini.Rewrite(parseGemini(t, c.passes), Edit{}); got != c.passes {
			t.Errorf("%s went up as %s", c.passes, got)
		}
	}
}

// Any request that Parse accepts must be accepted again after every kind of edit.
func FuzzGeminiParse(f *testing.F) {
	for _, c := range geminiChecks {
		f.Add(c.passes)
	}
	f.Fuzz(func(t *testing.T, body string) {
		r, err := Gemini.Parse(body)
		if err != nil {
			return
		}
		e := everyEdit
		e.Messages = append(r.Raws(), Gemini.Encode(abi.Message{ToolResults: []abi.ToolResult{{CallID: "a"}}})...)
		if _, err := Gemini.Parse(Gemini.Rewrite(r, e)); err != nil {
			t.Errorf("%s: %v", Gemini.Rewrite(r, e), err)
		}
	})
}

func TestGeminiPathChoosesTheModel(t *testing.T) {
	t.Parallel()
	r := parseGemini(t, geminiWith(`"model":"models/other"`))
	if body := Gemini.Rewrite(r, Edit{}); r.Model != "gemini-3" || !r.Stream || strings.Contains(body, "other") {
		t.Errorf("model %q, stream %v, body %s", r.Model, r.Stream, body)
	}
}

func TestGeminiRewrite(t *testing.T) {
	t.Parallel()
	snake := geminiWith(`"system_instruction":{"role":"user","parts":{"text":"a"}},"tools":{"function_declarations":{"name":"bash"}},` +
		`"tool_config":{"function_calling_config":{"allowed_function_names":["bash"]}},` +
		`"generation_config":{"max_output_tokens":1,"top_k": 1.0,"thinking_config":{"thinking_budget":9}}`)
	for _, c := range []struct {
		edit       Edit
		path, want string
	}{
		{everyEdit, "generation_config", `{"max_output_tokens":7,"top_k": 1.0,"thinking_config":{"thinkingLevel":"HIGH"},"temperature":0}`},
		{everyEdit, "[model,tool_config,tools.0.functionDeclarations.#.name,system_instruction]", `[["view"],{"role":"user","parts":[{"text":"a\n\nmore"}]}]`},
		{Edit{Params: abi.ModelParams{Model: "gemini-2.5-pro", Effort: abi.EffortLow}}, "generation_config.thinking_config", `{"thinking_budget":1024}`},
		{Edit{System: new("")}, "[system_instruction,systemInstruction]", `[]`},
		{Edit{HideTools: everyEdit.HideTools}, "[tools,tool_config]", `[]`},
	} {
		body := Gemini.Rewrite(parseGemini(t, snake), c.edit)
		if got := gjson.Get(body, c.path).Raw; got != c.want {
			t.Errorf("%s of %s:\n got %s\nwant %s", c.path, body, got, c.want)
		}
	}
}

func TestGeminiCallsWithoutIDs(t *testing.T) {
	t.Parallel()
	const (
		parts = `[{"functionCall":{"name":"f","args":{"x":1}},"thoughtSignature":"s"},{"functionCall":{"name":"f","args":{"x":1}}}]`
		body  = `{"candidates":[{"content":{"role":"model","parts":` + parts + `},"finishReason":"STOP"}]}`
	)
	reply, err := Gemini.ReadReply(body)
	if err != nil {
		t.Fatal(err)
	}
	calls, history := reply.Message.ToolCalls, []string{geminiHi, Gemini.Echo(body)}
	results := []abi.ToolResult{{CallID: calls[0].ID, Output: "one"}, {CallID: calls[1].ID, Output: "two", IsError: true}}
	for i := range results {
		history = append(history, Gemini.Encode(abi.Message{ToolResults: results[i : i+1]})...)
	}
	r := parseGemini(t, Gemini.Compose(Draft{Messages: history}))
	want := []string{
		geminiHi, `{"role":"model","parts":` + parts + `}`,
		`{"role":"user","parts":[{"functionResponse":{"name":"f","response":{"output":"one"}}},{"functionResponse":{"name":"f","response":{"error":"two"}}}]}`,
	}
	if diff := cmp.Diff(want, r.Raws()); diff != "" {
		t.Fatal(diff)
	}
	if diff := cmp.Diff(calls, r.Messages[1].ToolCalls) + cmp.Diff(results, r.Messages[2].ToolResults); diff != "" || calls[0].ID == calls[1].ID {
		t.Errorf("%v: %s", calls, diff)
	}
	r.SetResults(Gemini, func(old abi.ToolResult) (abi.ToolResult, bool) {
		return abi.ToolResult{CallID: old.CallID, Output: "new"}, old.CallID == calls[1].ID
	})
	if got := gjson.Get(r.Messages[2].Raw, "parts.#.functionResponse.response").Raw; got != `[{"output":"one"},{"output":"new"}]` {
		t.Error(got)
	}
}

func TestGeminiSignsAndNamesWhatAHarnessWrites(t *testing.T) {
	t.Parallel()
	body := Gemini.Rewrite(parseGemini(t, geminiWith(`"x":1`)), Edit{Messages: []string{
		Gemini.Encode(abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{{ID: "a", Name: "f", Arguments: "{"}}})[0],
		Gemini.Encode(abi.Message{ToolResults: []abi.ToolResult{{CallID: "a"}}})[0],
	}})
	const want = `[{"functionCall":{"id":"a","name":"f","args":{}},"thoughtSignature":"skip_thought_signature_validator"},` +
		`{"functionResponse":{"name":"f","id":"a","response":{"output":""}}}]`
	if got := gjson.Get(body, "contents.#.parts.0").Raw; got != want {
		t.Errorf("got %s", got)
	}
}

func TestGeminiStream(t *testing.T) {
	t.Parallel()
	stream := Gemini.ReadStream(&Request{})
	for i, chunk := range []string{
		`{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"H"}]}}],"modelVersion":"m","usageMetadata":{"promptTokenCount":60}}`,
		`{"candidates":[{"content":{"parts":[{"text":"i"},{"functionCall":{"id":"a","name":"f"}}]},"finishReason":"STOP"}]}`,
		`{"usageMetadata":{"cachedContentTokenCount":20,"candidatesTokenCount":2,"thoughtsTokenCount":3}}`,
	} {
		step, err := stream.Add(chunk)
		if _, whole := stream.Reply(); err != nil || step != Part || whole != (i > 0) {
			t.Fatalf("%s: step %v, whole %v, %v", chunk, step, whole, err)
		}
	}
	got, _ := stream.Reply()
	want := &Reply{
		Model: "m", Finish: abi.FinishToolCalls, FinishReason: "STOP", Size: got.Size,
		Message: abi.Message{Role: abi.RoleAssistant, Text: "Hi", ToolCalls: []abi.ToolCall{{ID: "a", Name: "f", Arguments: "{}"}}},
		Usage:   budget.Usage{InputTokens: 60, CachedTokens: 20, OutputTokens: 5},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGeminiFailures(t *testing.T) {
	t.Parallel()
	if r, err := Gemini.ReadReply(`{"promptFeedback":{"blockReason":"SAFETY"}}`); err != nil || r.Finish != abi.FinishRefused {
		t.Errorf("a blocked prompt: %v, %v", r, err)
	}
	for _, body := range []string{"", "{}", `{"candidates":[{"content":1}]}`} {
		if _, err := Gemini.ReadReply(body); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: %v", body, err)
		}
	}
	for status, message := range map[int]string{429: "slow down", 503: "busy", 400: "The input token count (9) exceeds the maximum number of tokens allowed (8)."} {
		var fault *Fault
		_, err := Gemini.ReadStream(nil).Add(Gemini.WriteStreamError(&Fault{Status: status, Message: message}))
		if !errors.As(err, &fault) || fault.Status != status || fault.TooLong() != (status == 400) {
			t.Errorf("%d: %#v", status, err)
		}
	}
}

func TestGeminiWritesEachChunkOnOneLine(t *testing.T) {
	t.Parallel()
	call := abi.ToolCall{ID: "a", Name: "f", Arguments: "{\n\"x\": 1}\n"}
	event := Gemini.API().KeepAlive() + Gemini.WriteReply(&Request{Stream: true}, &Reply{Message: abi.Message{ToolCalls: []abi.ToolCall{call}}})
	reply, err := Gemini.ReadReply(EventData(event))
	if err != nil || reply.Message.ToolCalls[0].Arguments != `{"x":1}` || !strings.HasPrefix(strings.TrimSpace(event), "data: ") {
		t.Errorf("%q: %v, %v", event, reply, err)
	}
}

func BenchmarkGeminiParse(b *testing.B) {
	turn := `,{"role":"model","parts":[{"functionCall":{"id":"a","name":"f","args":{"command":"ls"}},"thoughtSignature":"s"}]},` +
		`{"role":"user","parts":[{"functionResponse":{"id":"a","name":"f","response":{"output":"` + strings.Repeat(`a line of output\n`, 100) + `"}}}]}`
	body := `{"contents":[` + geminiHi + strings.Repeat(turn, 100_000/len(turn)) + `]}`
	for b.Loop() {
		if _, err := Gemini.Parse(body); err != nil {
			b.Fatal(err)
		}
	}
}
