package providertest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// chat is OpenAI's Chat Completions.
type chat struct{ openAI }

const chatFields = `messages model audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
	max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key
	prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier stop store
	stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity web_search_options`

func (c chat) check(r *Request) *refusal {
	if r.traits.routed {
		return firstRefusal(r, c.checkMessages, checkCacheMarks)
	}
	return firstRefusal(r, c.checkTop, c.checkTools, c.checkMessages)
}

func (c chat) checkTop(r *Request) *refusal {
	limit := "max_completion_tokens"
	if r.json.Get("max_tokens").Exists() {
		limit = "max_tokens"
	}
	if limit == "max_tokens" && r.traits.efforts != "" {
		return invalid("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.").
			at(limit, "unsupported_parameter")
	}
	if r.json.Get("stream_options").IsObject() && !r.Stream {
		return invalid("The 'stream_options' parameter is only allowed when 'stream' is enabled.").at("stream_options", "")
	}
	return c.checkParameters(r, chatFields, "reasoning_effort", limit)
}

func (chat) checkTools(r *Request) *refusal {
	for i, tool := range r.json.Get("tools").Array() {
		if tool.Get("type").Str != "function" {
			continue
		}
		if r.traits.toolsNeedResponses && reasons(r, "reasoning_effort") {
			return invalid("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
				"To use function tools, use /v1/responses or set reasoning_effort to 'none'.", r.Model).at("reasoning_effort", "")
		}
		if !plainName.MatchString(tool.Get("function.name").Str) {
			return badName(fmt.Sprintf("tools[%d].function.name", i))
		}
	}
	return nil
}

func (chat) checkMessages(r *Request) *refusal {
	all := r.json.Get("messages").Array()
	if len(all) == 0 {
		return emptyArray("messages")
	}
	var waiting []string // the calls that have no result yet
	for i, m := range all {
		calls := m.Get("tool_calls")
		if calls.IsArray() && len(calls.Array()) == 0 {
			return emptyArray(fmt.Sprintf("messages[%d].tool_calls", i))
		}
		if m.Get("content").Type == gjson.Null && !calls.IsArray() && m.Get("refusal").Str == "" {
			return invalid("Invalid value for 'content': expected a string, got null.").at(fmt.Sprintf("messages.[%d].content", i), "")
		}
		if m.Get("role").Str == "tool" {
			at := slices.Index(waiting, m.Get("tool_call_id").Str)
			if at < 0 {
				return invalid("Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.").
					at(fmt.Sprintf("messages.[%d].role", i), "")
			}
			waiting = slices.Delete(waiting, at, at+1)
			continue
		}
		if len(waiting) > 0 {
			break
		}
		for _, call := range calls.Array() {
			waiting = append(waiting, call.Get("id").Str)
		}
	}
	if len(waiting) > 0 {
		return invalid("An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "+
			"The following tool_call_ids did not have response messages: %s", strings.Join(waiting, ", ")).at("messages", "")
	}
	return nil
}

func emptyArray(param string) *refusal {
	return invalid("Invalid '%s': empty array. Expected an array with minimum length 1, but got an empty array instead.", param).
		at(param, "empty_array")
}

func (chat) tooLong(tokens, limit int) *refusal {
	return invalid("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens. "+
		"Please reduce the length of the messages.", limit, tokens).at("messages", "context_length_exceeded")
}

func (chat) prompt(r *Request) []segment {
	all := segmentsOf("tool", r.json.Get("tools"))
	for _, m := range r.json.Get("messages").Array() {
		all = append(all, segmentsOf(m.Get("role").Str, blocksOf(m.Get("content")))...)
		all = append(all, segmentsOf("call", m.Get("tool_calls"))...)
	}
	return markLast(r, all)
}

func (chat) reply(r *Request, scripted gjson.Result, u usage) object {
	choice := fields(scripted.Get("choices.0"))
	switch r.Ending {
	case Cut:
		choice["message"], choice["finish_reason"] = object{"role": "assistant", "content": ""}, "length"
	case Declined:
		choice["message"], choice["finish_reason"] = object{"role": "assistant", "content": nil, "refusal": declined}, "stop"
	}
	reply := with(scripted, "choices", []object{choice})
	reply["usage"] = object{
		"prompt_tokens": u.input, "completion_tokens": u.output, "total_tokens": u.input + u.output,
		"prompt_tokens_details":     object{"cached_tokens": u.read, "cache_write_tokens": u.written},
		"completion_tokens_details": object{"reasoning_tokens": reasoningTokens},
	}
	return reply
}

func (chat) stream(r *Request, reply gjson.Result) (events []string) {
	chunk := func(choices []object, usage any) {
		data := with(reply, "object", "chat.completion.chunk")
		data["choices"], data["usage"] = choices, usage
		events = append(events, "data: "+encode(data)+"\n\n")
	}
	delta := func(d object, finish any) { chunk([]object{{"index": 0, "delta": d, "finish_reason": finish}}, nil) }

	message := reply.Get("choices.0.message")
	delta(object{"role": "assistant", "content": "", "refusal": nil}, nil)
	for _, field := range []string{"content", "refusal"} {
		for _, piece := range splitInTwo(message.Get(field).Str) {
			delta(object{field: piece}, nil)
		}
	}
	for i, call := range message.Get("tool_calls").Array() {
		start := with(call, "function", with(call.Get("function"), "arguments", ""))
		start["index"] = i
		delta(object{"tool_calls": []object{start}}, nil)
		for _, piece := range splitInTwo(call.Get("function.arguments").Str) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	delta(object{}, reply.Get("choices.0.finish_reason").Str)
	if r.json.Get("stream_options.include_usage").Bool() || r.traits.routed {
		chunk([]object{}, fields(reply.Get("usage")))
	}
	return append(events, "data: [DONE]\n\n")
}
