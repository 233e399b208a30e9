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
	if messages, changed := e.messagesAfter(r); changed || e.changesSystem() {
		if len(e.Once) > 0 && e.Target.AskToCache {
			body, messages = endCacheAt(body, messages)
		}
		if changed {
			messages = f.fillThinking(slices.Concat(messages, e.Once))
		}
		body = set(body, "messages", array(append(f.editSystemMessages(raws(r.systemMessages), &e), messages...)))
	}
	return applyParams(body, e.Params, e.Target, f.setParams)
}

func (openAI) setParams(t *paramEditor) {
	t.setOpenAIParams("reasoning_effort")
	if t.asked.MaxOutputTokens == 0 && !t.changesModel() {
		return
	}
	// Chat Completions has two names for the limit on output tokens. Keep the name that the agent used, which its server knows, unless
	// the request moves to one of OpenAI's reasoning models, which refuse the older max_tokens.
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
}

// fillThinking adds stand-ins for the fields that some servers demand in every assistant message, and that a harness's messages
// lack: Gemini wants a signature on the first tool call, and DeepSeek and Moonshot want reasoning_content. It adds a field only
// if one of the model's own messages has it.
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

// editSystemMessages applies e to the raw system messages at the start of a request.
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
	if edited := editSystemMessage(last, e); edited != "" {
		leading = append(leading, edited)
	}
	return leading
}

func (f openAI) Compose(d Draft) string {
	body := d.baseOpenAIBody()
	if d.Stream && d.AskUsage {
		body = set(body, "stream_options.include_usage", "true")
	}
	body = d.withTools(body, f.encodeTool)
	messages := append(f.editSystemMessages(nil, &Edit{System: &d.System}), f.fillThinking(d.Messages)...)
	return applyParams(set(body, "messages", array(messages)), d.Params, d.Target, f.setParams)
}

func (openAI) forbidCalls(body string) string {
	return set(body, "tool_choice", `"none"`)
}

func (openAI) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
		Quote(t.Name), Quote(t.Description), t.Schema)
}
