package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

func (f openAI) Rewrite(r *Request, e Edit) string {
	body := editTools(r.Body, r, &e, f.encodeTool)
	if r.Stream && !asksUsage(r) {
		if !r.top["stream_options"].IsObject() {
			body = set(body, "stream_options", "{}")
		}
		body = set(body, "stream_options.include_usage", "true")
	}
	if e.Messages != nil || e.changesSystem() {
		messages := r.Raws()
		if e.Messages != nil {
			messages = f.fillThinking(e.Messages)
		}
		body = set(body, "messages", array(append(f.editSystemMessages(raws(r.systemMessages), &e), messages...)))
	}
	return f.tune(body, e.Params, e.Target)
}

func (openAI) tune(body string, p abi.ModelParams, target Target) string {
	if p == (abi.ModelParams{}) {
		return body
	}
	t := &paramEditor{target, p, body}
	t.setOpenAIParams("reasoning_effort")
	if p.MaxOutputTokens == 0 && !t.changesModel() {
		return t.body
	}
	// The agent's name for the cap is one that its server knows. OpenAI's reasoning models refuse the older name.
	name, other := "max_completion_tokens", "max_tokens"
	usesOld := isSet(t.get(other)) && !isSet(t.get(name))
	if t.OldCapName || usesOld && (!t.changesModel() || t.Reasoning != price.ByLevel) {
		name, other = other, name
	}
	if own := t.get(other); isSet(own) && !isSet(t.get(name)) {
		t.set(name, own.Raw)
	}
	t.remove(other)
	t.setCap(name, 1)
	return t.body
}

// fillThinking gives the assistant's messages that no model wrote what some servers demand of all: Gemini a signature
// on the first call, and DeepSeek and Moonshot the reasoning. The model's own messages show whether this one does.
func (openAI) fillThinking(messages []string) []string {
	const signature = "tool_calls.0.extra_content.google.thought_signature"
	inSome := func(key, path string) bool {
		return slices.ContainsFunc(messages, func(raw string) bool { return strings.Contains(raw, key) && gjson.Get(raw, path).Str != "" })
	}
	signed, reasoned := inSome(`"thought_signature"`, signature), inSome(`"reasoning_content"`, "reasoning_content")
	if !signed && !reasoned {
		return messages
	}
	filled := slices.Clone(messages)
	for i, raw := range messages {
		if gjson.Get(raw, "role").Str != "assistant" {
			continue
		}
		if signed && gjson.Get(raw, "tool_calls.0").IsObject() && !gjson.Get(raw, signature).Exists() {
			filled[i] = set(filled[i], signature, Quote(geminiUnsigned))
		}
		if reasoned && !isSet(gjson.Get(raw, "reasoning_content")) {
			filled[i] = set(filled[i], "reasoning_content", `" "`)
		}
	}
	return filled
}

func asksUsage(r *Request) bool {
	return r.top["stream_options"].Get("include_usage").Type == gjson.True
}

// editSystemMessages returns the leading messages after e.
func (openAI) editSystemMessages(leading []string, e *Edit) []string {
	if !e.changesSystem() {
		return leading
	}
	last := `{"role":"system"}`
	if n := len(leading); n > 0 {
		leading, last = leading[:n-1], leading[n-1]
	}
	if e.System != nil {
		leading = nil
	}
	if content := editSystem(gjson.Get(last, "content"), e); content != "" {
		leading = append(leading, set(last, "content", content))
	}
	return leading
}

func (f openAI) Compose(d Draft) string {
	body := d.baseOpenAIBody()
	if d.Stream && d.AskUsage {
		body = set(body, "stream_options.include_usage", "true")
	}
	if len(d.Tools) > 0 {
		body = set(body, "tools", array(encodeTools(d.Tools, f.encodeTool)))
	}
	messages := append(f.editSystemMessages(nil, &Edit{System: &d.System}), f.fillThinking(d.Messages)...)
	return f.tune(set(body, "messages", array(messages)), d.Params, d.Target)
}

func (openAI) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
		Quote(t.Name), Quote(t.Description), t.Schema)
}
