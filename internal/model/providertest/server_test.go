package providertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const rules = `rules: [{replies: [{bash: ls}, {bash: pwd}, {bash: id}]}]`

// post sends a request with the headers of the vendor's SDK, and then sets the given pairs of names and values.
func post(s *Server, path, body string, headers ...string) (status int, reply string) {
	req := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	switch {
	case path == "/v1/messages":
		req.Header.Set("X-Api-Key", Key)
		req.Header.Set("Anthropic-Version", "2023-06-01")
	case strings.HasPrefix(path, "/v1beta"):
		req.Header.Set("X-Goog-Api-Key", Key)
	default:
		req.Header.Set("Authorization", "Bearer "+Key)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, req)
	text, _ := io.ReadAll(w.Body) // reading from memory cannot fail
	return w.Code, string(text)
}

// These are valid requests, one for each format. Each holds one finished tool call.
var valid = map[string]struct{ path, body string }{
	"chat": {"/v1/chat/completions", `{"model":"gpt-5.4","tools":[{"type":"function","function":{"name":"bash"}}],"messages":[{"role":"user","content":"Go."},
		{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"bash","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"ok"}]}`},
	"responses": {"/v1/responses", `{"model":"gpt-6.2-sol","store":false,"tools":[{"type":"function","name":"bash"}],"input":[
		{"role":"user","content":[{"type":"input_text","text":"Go."}]},{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"` + encrypted + `"},
		{"type":"function_call","call_id":"a","name":"bash","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"ok"}]}`},
	"messages": {"/v1/messages", `{"model":"claude-opus-5-5","max_tokens":2000,"tools":[{"name":"bash","input_schema":{"type":"object"}}],"messages":[
		{"role":"user","content":"Go."},{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"bash","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}]}`},
	"gemini": {"/v1beta/models/gemini-3.8-flash:generateContent", `{"generationConfig":{},"tools":[{"functionDeclarations":[{"name":"bash"}]}],"contents":[
		{"role":"user","parts":[{"text":"Go."}]},{"role":"model","parts":[{"functionCall":{"name":"bash","args":{}},"thoughtSignature":"` + thoughtSignature + `"}]},
		{"role":"user","parts":[{"functionResponse":{"name":"bash","response":{}}}]}]}`},
}

// Each case changes one thing in a valid request, or in its path. A case that expects no refusal is a control.
func TestRules(t *testing.T) {
	t.Parallel()
	const marked = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
	s := Start(t, rules)
	for _, c := range []struct{ format, old, new, want string }{
		{"chat", "", "", ""},
		{"chat", `gpt-5.4`, `gpt-5`, "does not exist"},
		{"chat", `gpt-5.4`, `gpt-5.6`, "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions"},
		{"chat", `gpt-5.4"`, `gpt-5.4","reasoning_effort":"low"`, "use /v1/responses"},
		{"chat", `gpt-5.4"`, `gpt-5.6","reasoning_effort":"none"`, ""},
		{"chat", `gpt-5.4"`, `gpt-6.2-sol","reasoning_effort":"none"`, "does not support 'none'"},
		{"chat", `gpt-5.4"`, `gpt-4o","reasoning_effort":"low"`, "'reasoning_effort' is not supported"},
		{"chat", `gpt-5.4"`, `gpt-4o","max_tokens":16385`, "at most 16384"},
		{"chat", `gpt-5.4"`, `gpt-5.4","max_tokens":100`, "Use 'max_completion_tokens'"},
		{"chat", `gpt-5.4"`, `gpt-5.4","temperature":0`, ""},
		{"chat", `gpt-5.4"`, `gpt-5.6","temperature":0`, "'temperature' is not supported"},
		{"chat", `gpt-5.4"`, `gpt-5.4","cache_control":{}`, "Unknown parameter: 'cache_control'"},
		{"chat", `gpt-5.4"`, `gpt-5.4","stream_options":{}`, "only allowed when 'stream'"},
		{"chat", `"bash"`, `"a.b"`, "does not match pattern"},
		{"chat", `"Go."`, `null`, "got null"},
		{"chat", `"Go."`, `"Go.","tool_calls":[]`, "empty array"},
		{"chat", `"tool_call_id":"a"`, `"tool_call_id":"b"`, "must be a response to"},
		{"chat", `"role":"tool"`, `"role":"user"`, "did not have response messages: a"},

		{"responses", "", "", ""},
		{"responses", `false`, `false,"max_output_tokens":15`, ">= 16"},
		{"responses", `false`, `false,"max_output_tokens":128001`, "too large"},
		{"responses", `false`, `false,"reasoning":{"effort":"minimal"}`, "does not support 'minimal'"},
		{"responses", `false`, `false,"messages":[]`, "Unknown parameter"},
		{"responses", `"bash"`, `""`, "does not match pattern"},
		{"responses", `input_text`, `output_text`, "Invalid value: 'output_text'"},
		{"responses", `"summary":[],`, ``, "input[1].summary"},
		{"responses", encrypted, ``, "Items are not persisted"},
		{"responses", encrypted, encrypted[:10], "could not be verified"},
		{"responses", `{"type":"function_call",`, `{"role":"user","content":"x"},{"type":"function_call",`, "required following item"},
		{"responses", `{"type":"function_call",`, `{"type":"agent_message"},{"type":"function_call",`, ""},
		{"responses", `"a","output"`, `"b","output"`, "No tool call found"},
		{"responses", `"type":"function_call_output"`, `"role":"user"`, "No tool output found"},

		{"messages", "", "", ""},
		{"messages", `opus-5-5`, `sonnet-4-5`, "model: claude-sonnet-4-5"},
		{"messages", `"max_tokens":2000,`, ``, "max_tokens: Field required"},
		{"messages", `2000`, `128001`, "128001 > 128000"},
		{"messages", `2000`, `2000,"context_management":{}`, "Extra inputs"},
		{"messages", `2000`, `2000,"temperature":0`, "deprecated for this model"},
		{"messages", `2000`, `2000,"output_config":{"effort":"minimal"}`, "Input should be"},
		{"messages", `2000`, `2000,"thinking":{"type":"disabled"}`, "not supported for this model"},
		{"messages", `2000`, `2000,"thinking":{"type":"enabled","budget_tokens":1024}`, "not supported for this model"},
		{"messages", `2000`, `2000,"thinking":{"type":"adaptive","block_binding":{}}`, "block_binding: Extra inputs"},
		{"messages", `opus-5-5"`, `haiku-4-5","output_config":{"effort":"low"}`, "does not support the effort"},
		{"messages", `opus-5-5"`, `haiku-4-5","thinking":{"type":"adaptive"}`, "not supported for this model"},
		{"messages", `opus-5-5"`, `haiku-4-5","thinking":{"type":"enabled","budget_tokens":1000}`, "1024"},
		{"messages", `opus-5-5"`, `haiku-4-5","thinking":{"type":"enabled","budget_tokens":2000}`, "must be greater than"},
		{"messages", `opus-5-5"`, `haiku-4-5","thinking":{"type":"enabled","budget_tokens":1024},"temperature":0`, "only be set to 1"},
		{"messages", `"bash"`, `"a.b"`, "String should match"},
		{"messages", `"tools":[`, `"tools":[{"name":"bash","input_schema":{"type":"object"}},`, "must be unique"},
		{"messages", `{"type":"object"}`, `{}`, "input_schema.type"},
		{"messages", `"Go."`, `[` + strings.Repeat(marked+",", 3) + marked + `]`, ""},
		{"messages", `"Go."`, `[` + strings.Repeat(marked+",", 4) + marked + `]`, "Found 5"},
		{"messages", `"Go."`, `[]`, "non-empty content"},
		{"messages", `"Go."`, `" "`, "must be non-empty"},
		{"messages", `2000`, `2000,"system":[{"type":"text","text":""}]`, "system: text content"},
		{"messages", `"Go."}`, `"Go."},{"role":"system","content":"x"}`, ""},
		{"messages", `"user"`, `"system"`, "must follow a 'user'"},
		{"messages", `"user"`, `"tool"`, "Unexpected role"},
		{"messages", `"ok"}]}`, `"ok"}]},{"role":"assistant","content":"So"}`, "prefill"},
		{"messages", `"id":"a"`, `"id":"a:1"`, "tool_use.id"},
		{"messages", `"input":{}`, `"input":"x"`, "valid dictionary"},
		{"messages", `"input":{}}`, `"input":{}},{"type":"tool_use","id":"a","name":"bash","input":{}}`, "ids must be unique"},
		{"messages", `"ok"`, `"","is_error":true`, "cannot be empty"},
		{"messages", `"tool_use_id":"a"`, `"tool_use_id":"b"`, "unexpected `tool_use_id`"},
		{"messages", `{"type":"tool_result"`, `{"type":"text","text":"x"},{"type":"tool_result"`, "immediately after: a"},
		{"messages", `{"type":"tool_use"`, `{"type":"thinking","thinking":"x","signature":"x"},{"type":"tool_use"`, "Invalid `signature`"},

		{"gemini", "", "", ""},
		{"gemini", `3.8`, `1.5`, "is not found"},
		{"gemini", `{}`, `{},"stream":true`, `Unknown name "stream"`},
		{"gemini", `{}`, `{"maxOutputTokens":65537}`, "supported range"},
		{"gemini", `{}`, `{"thinkingConfig":{"thinkingLevel":"HIGH"}}`, ""},
		{"gemini", `{}`, `{"thinkingConfig":{"thinkingLevel":"minimal"}}`, "MINIMAL is not supported"},
		{"gemini", `{}`, `{"thinkingConfig":{"thinkingLevel":"low","thinkingBudget":1}}`, "only one of"},
		{"gemini", `"bash"`, `"bash","parameters":{"additionalProperties":false}`, `Unknown name "additionalProperties"`},
		{"gemini", `{"text":"Go."}`, ``, "must not be empty"},
		{"gemini", `"user"`, `"model"`, "function call turn comes immediately after"},
		{"gemini", `"functionCall"`, `"other"`, "function response turn comes immediately after"},
		{"gemini", `"functionResponse"`, `"other"`, "number of function response parts"},
		{"gemini", `{}}}]}]`, `{}}}]},{"role":"model","parts":[{"text":"So"}]}]`, "ending with a model turn"},
		{"gemini", thoughtSignature, ``, "missing a thought_signature"},
		{"gemini", thoughtSignature, `AAAA`, "Corrupted"},
		{"gemini", thoughtSignature, skipSignature, ""},
	} {
		v := valid[c.format]
		path, body, _ := strings.Cut(strings.Replace(v.path+" "+v.body, c.old, c.new, 1), " ")
		status, reply := post(s, path, body)
		if message := gjson.Get(reply, "error.message").Str; (status == http.StatusOK) != (c.want == "") || !strings.Contains(message, c.want) {
			t.Errorf("%s with %s: got %d %q, want %q", c.format, c.new, status, message, c.want)
		}
	}
}

func TestHeadersAndContext(t *testing.T) {
	t.Parallel()
	roomy, small := Start(t, rules), Start(t, rules)
	small.Context = 100
	for format, v := range valid {
		if _, reply := post(roomy, v.path, v.body, "Authorization", "Bearer x", "X-Api-Key", "x", "X-Goog-Api-Key", "x"); !strings.Contains(reply, "key") {
			t.Errorf("%s with a wrong key: %s", format, reply)
		}
		if status, reply := post(small, v.path, v.body); status != http.StatusBadRequest {
			t.Errorf("%s beyond the context: %s", format, reply)
		}
	}
	if _, reply := post(roomy, "/v1/messages", valid["messages"].body, "Anthropic-Version", ""); !strings.Contains(reply, "header is required") {
		t.Errorf("with no version: %s", reply)
	}
	if got := roomy.Refusals(); len(got) != len(valid)+1 {
		t.Errorf("the refusals are %q", got)
	}
}

func TestThinkingIsBoundToWhatCameBefore(t *testing.T) {
	t.Parallel()
	s := Start(t, rules)
	history := `{"role":"user","content":"Go."}`
	request := func() string {
		return `{"model":"claude-opus-5-5","max_tokens":99,"system":"Be brief.","messages":[` + history + `]}`
	}
	var blocks []string
	for range 3 {
		status, reply := post(s, "/v1/messages", request())
		if status != http.StatusOK {
			t.Fatal(reply)
		}
		content := gjson.Get(reply, "content")
		blocks = append(blocks, content.Get("0").Raw+",")
		history += `,{"role":"assistant","content":` + content.Raw + `},{"role":"user","content":[{"type":"tool_result","tool_use_id":` + content.Get("1.id").Raw + `,"content":"ok"}]}`
	}
	for name, c := range map[string]struct{ old, new, unbound string }{
		"the system prompt changed": {"Be brief.", "Be long.", "messages.1.content.0"},
		"a tool added":              {`"system"`, `"tools":[{"name":"a","input_schema":{"type":"object"}}],"system"`, "messages.1.content.0"},
		"a result changed":          {`"ok"`, `"clipped"`, "messages.3.content.0"},
		"the middle block removed":  {blocks[1], "", "messages.5.content.0"},
		"the first block removed":   {blocks[0], "", ""},
		"the last block removed":    {blocks[2], "", ""},
		"a cache mark added":        {`"Go."`, `[{"type":"text","text":"Go.","cache_control":{"type":"ephemeral"}}]`, ""},
	} {
		edited := strings.Replace(request(), c.old, c.new, 1)
		_, reply := post(s, "/v1/messages", edited)
		path, rest, _ := strings.Cut(gjson.Get(reply, "error.message").Str, ":")
		if path != c.unbound || path != "" && !strings.Contains(rest, "bound to a different conversation") {
			t.Errorf("%s: %s", name, reply)
		}
		dropping := `{"thinking":{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}},` + edited[1:]
		status, reply := post(s, "/v1/messages", dropping, "Anthropic-Beta", bindingBeta)
		if status != http.StatusOK || gjson.Get(reply, "input_transformations.0.path").Str != c.unbound {
			t.Errorf("%s, with drop_block: %s", name, reply)
		}
	}
}

func TestCacheHits(t *testing.T) {
	t.Parallel()
	const mark = `"cache_control":{"type":"ephemeral"},"model"`
	for _, c := range []struct {
		format, old, new, field string
		hit                     bool
	}{
		{"chat", "", "", "usage.prompt_tokens_details.cached_tokens", true},
		{"chat", `gpt-5.4`, `anthropic/claude-sonnet-5.5`, "usage.prompt_tokens_details.cached_tokens", false},
		{"chat", `"model":"gpt-5.4`, mark + `:"anthropic/claude-sonnet-5.5`, "usage.prompt_tokens_details.cached_tokens", true},
		{"responses", "", "", "usage.input_tokens_details.cached_tokens", true},
		{"messages", "", "", "usage.cache_read_input_tokens", false},
		{"messages", `"model"`, mark, "usage.cache_read_input_tokens", true},
		{"gemini", "", "", "usageMetadata.cachedContentTokenCount", true},
	} {
		s, v := Start(t, rules), valid[c.format]
		body := strings.Replace(strings.Replace(v.body, c.old, c.new, 1), "Go.", strings.Repeat("word ", 4000), 1)
		_, first := post(s, v.path, body)
		_, second := post(s, v.path, body)
		if gjson.Get(first, c.field).Raw != "0" || (gjson.Get(second, c.field).Int() > 5000) != c.hit {
			t.Errorf("%s with %s: got %s, then %s", c.format, c.new, first, second)
		}
	}
}
