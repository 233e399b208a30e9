package wire

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Revise implements [Format]. Most servers put their reasoning in fields of its own, which stay as they are.
func (f openAI) Revise(_ *Request, echo string, m abi.Message) string {
	raw := set(remove(echo, "refusal", "annotations", "tool_calls"), "content", f.revisedContent(gjson.Get(echo, "content"), m))
	if len(m.ToolCalls) == 0 {
		return raw
	}
	old := gjson.Get(echo, "tool_calls").Array()
	calls := mapSlice(m.ToolCalls, func(c abi.ToolCall) string { return f.revisedCall(old, c) })
	const signature = "extra_content.google.thought_signature"
	if gjson.Get(echo, "tool_calls.0."+signature).Exists() && !gjson.Get(calls[0], signature).Exists() {
		calls[0] = set(calls[0], signature, Quote(geminiUnsigned))
	}
	return set(raw, "tool_calls", array(calls))
}

// revisedContent returns m's text as content, after any thinking that the old content holds, as Mistral's does.
func (f openAI) revisedContent(old gjson.Result, m abi.Message) string {
	parts := slices.DeleteFunc(rawItems(old), func(part string) bool { return !old.IsArray() || !isThinking(gjson.Parse(part)) })
	if len(parts) == 0 {
		return f.content(m)
	}
	if m.Text != "" {
		parts = append(parts, textPart(m.Text))
	}
	return array(parts)
}

// revisedCall encodes c. If it is one of the old calls, it keeps that call's type and other fields, such as a signature.
func (f openAI) revisedCall(old []gjson.Result, c abi.ToolCall) string {
	for _, v := range old {
		switch was := openAICall(v); {
		case was.ID != c.ID || was.Name != c.Name:
		case v.Get("custom").IsObject():
			return set(v.Raw, "custom.input", Quote(c.Arguments))
		default:
			return set(v.Raw, "function.arguments", Quote(c.Arguments))
		}
	}
	return f.encodeCall(c)
}

func (f openAI) writeRevised(r *Request, id, raw string, reply *Reply) string {
	u := reply.Usage
	usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}`,
		u.InputTokens, u.OutputTokens, u.Tokens(), u.CachedTokens, u.CacheWriteTokens)
	return streamIfAsked(f, r, fmt.Sprintf(
		`{"id":"chatcmpl-%s","object":"chat.completion","created":0,"model":%s,"choices":[{"index":0,"message":%s,"finish_reason":%s}],"usage":%s}`,
		id, Quote(reply.Model), raw, finishWord(reply.Finish, "stop", "tool_calls", "length"), usage))
}
