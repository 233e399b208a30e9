package wire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

func (f openAI) Encode(m abi.Message) []string {
	var out []string
	for _, r := range m.ToolResults {
		out = append(out, fmt.Sprintf(`{"role":"tool","tool_call_id":%s,"content":%s}`, Quote(r.CallID), openAIOutput(r)))
	}
	if len(out) > 0 && m.Text == "" && len(m.Images) == 0 {
		return out
	}
	raw := fmt.Sprintf(`{"role":%s,"content":%s}`, Quote(m.Role.String()), f.content(m))
	if len(m.ToolCalls) > 0 {
		raw = set(raw, "tool_calls", array(mapSlice(m.ToolCalls, f.encodeCall)))
	}
	return append(out, raw)
}

func (openAI) WithResult(raw string, r abi.ToolResult) string {
	return set(raw, "content", openAIOutput(r))
}

// openAIOutput returns a tool result's text as a JSON string. An error gets a prefix, since OpenAI's formats have no error flag.
func openAIOutput(r abi.ToolResult) string {
	if r.IsError {
		return Quote("Error: " + r.Output)
	}
	return Quote(r.Output)
}

func (openAI) encodeCall(c abi.ToolCall) string {
	return fmt.Sprintf(`{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`,
		Quote(c.ID), Quote(c.Name), Quote(c.Arguments))
}

func (openAI) content(m abi.Message) string {
	switch {
	case m.Text == "" && len(m.ToolCalls) > 0:
		return "null"
	case len(m.Images) == 0:
		return Quote(m.Text)
	}
	var parts []string
	for _, image := range m.Images {
		parts = append(parts, `{"type":"image_url","image_url":{"url":`+dataURL(image)+`}}`)
	}
	if m.Text != "" {
		parts = append(parts, textPart(m.Text))
	}
	return array(parts)
}

// WithoutThinking removes the fields and content blocks in which OpenRouter, LiteLLM and other proxies put Claude's thinking.
func (openAI) WithoutThinking(raw string) string {
	raw = remove(raw, "reasoning", "reasoning_details", "reasoning_content", "reasoning_text", "reasoning_opaque",
		"thinking_blocks", "provider_specific_fields.thinking_blocks")
	return anthropic{}.WithoutThinking(raw)
}

func (f openAI) WriteReply(r *Request, reply *Reply) string {
	finish, u := `"stop"`, reply.Usage
	if len(reply.Message.ToolCalls) > 0 {
		finish = `"tool_calls"`
	}
	usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, u.InputTokens, u.OutputTokens, u.Tokens())
	head := `{"id":"chatcmpl-` + strconv.Itoa(len(r.Messages)) + `","created":0,"model":` + Quote(r.Model)
	if !r.Stream {
		return fmt.Sprintf(`%s,"object":"chat.completion","choices":[{"index":0,"message":%s,"finish_reason":%s}],"usage":%s}`,
			head, f.Encode(reply.Message)[0], finish, usage)
	}
	var b strings.Builder
	chunk := func(rest string) {
		b.WriteString("data: " + head + `,"object":"chat.completion.chunk",` + rest + "}\n\n")
	}
	for _, delta := range f.deltas(reply.Message) {
		chunk(`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":null}]`)
	}
	chunk(`"choices":[{"index":0,"delta":{},"finish_reason":` + finish + `}]`)
	if asksUsage(r) {
		chunk(`"choices":[],"usage":` + usage)
	}
	return b.String() + "data: [DONE]\n\n"
}

func (f openAI) deltas(m abi.Message) []string {
	deltas := []string{`{"role":"assistant","content":""}`}
	for _, s := range splitInTwo(m.Text) {
		deltas = append(deltas, `{"content":`+Quote(s)+`}`)
	}
	for i, c := range m.ToolCalls {
		first := set(f.encodeCall(abi.ToolCall{ID: c.ID, Name: c.Name}), "index", strconv.Itoa(i))
		deltas = append(deltas, `{"tool_calls":[`+first+`]}`)
		for _, s := range splitInTwo(c.Arguments) {
			deltas = append(deltas, fmt.Sprintf(`{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}`, i, Quote(s)))
		}
	}
	return deltas
}

func (openAI) AsStream(body string) string {
	chunk := set(oneLine(body), "object", `"chat.completion.chunk"`)
	delta := rawObject(gjson.Get(chunk, "choices.0.message"))
	for i, call := range gjson.Get(delta, "tool_calls").Array() {
		if call.IsObject() {
			delta = set(delta, "tool_calls."+strconv.Itoa(i)+".index", strconv.Itoa(i))
		}
	}
	return "data: " + set(remove(chunk, "choices.0.message"), "choices.0.delta", delta) + "\n\ndata: [DONE]\n\n"
}

func (openAI) WriteError(status int, message string) string {
	return fmt.Sprintf(`{"error":{"message":%s,"type":%s,"param":null,"code":null}}`, Quote(message), Quote(errorType(status)))
}

func (f openAI) WriteStreamError(e *Fault) string { return "data: " + e.asLine(f) + "\n\n" }
