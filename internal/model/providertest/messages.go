package providertest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// messages is Anthropic's Messages API.
type messages struct{}

const (
	messagesFields = `max_tokens messages model cache_control container diagnostics inference_geo metadata output_config
	service_tier speed stop_sequences stream system temperature thinking tool_choice tools top_k top_p`
	betaFields = ` billing_policy compaction context_management fallbacks mcp_servers resumption server_timeout_minutes thread`
)

func (messages) checkAccess(r *Request) *refusal {
	h := r.HTTP.Header
	switch {
	case h.Get("X-Api-Key") != Key && h.Get("Authorization") != "Bearer "+Key:
		return invalid("invalid x-api-key").withStatus(http.StatusUnauthorized)
	case h.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	case !inWords(r.Format, r.traits.formats):
		return invalid("model: %s", r.Model).withStatus(http.StatusNotFound)
	}
	return nil
}

func (messages) errorBody(e *refusal) object {
	kinds := map[int]string{400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
	return object{"type": "error", "error": object{"type": kinds[e.status], "message": e.message}, "request_id": "req_test"}
}

func (messages) tooLong(tokens, limit int) *refusal {
	return invalid("prompt is too long: %d tokens > %d maximum", tokens, limit)
}

func (m messages) check(r *Request) *refusal {
	return firstRefusal(r, m.checkTop, checkThinkingMode, m.checkTools, checkCacheMarks, m.checkRoles,
		m.checkContent, m.checkPairs, checkThinkingBlocks)
}

func betas(r *Request) string { return strings.Join(r.HTTP.Header.Values("Anthropic-Beta"), ",") }

func (messages) checkTop(r *Request) *refusal {
	known := messagesFields
	if betas(r) != "" {
		known += betaFields
	}
	limit, effort, temperature := r.json.Get("max_tokens"), r.json.Get("output_config.effort").Str, r.json.Get("temperature")
	switch unknown := unknownField(r.json, known); {
	case unknown != "":
		return invalid("%s: Extra inputs are not permitted", unknown)
	case !limit.Exists():
		return invalid("max_tokens: Field required")
	case limit.Int() > r.traits.maxOutput:
		return invalid("max_tokens: %d > %d, which is the maximum allowed number of output tokens for %s", limit.Int(), r.traits.maxOutput, r.Model)
	case effort != "" && r.traits.efforts == "":
		return invalid("This model does not support the effort parameter.")
	case effort != "" && !inWords(effort, r.traits.efforts):
		return invalid("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
	case temperature.Exists() && temperature.Num != 1 && r.traits.bindsThinking:
		return invalid("`temperature` is deprecated for this model.")
	case temperature.Exists() && temperature.Num != 1 && thinks(r):
		return invalid("`temperature` may only be set to 1 when thinking is enabled.")
	}
	return nil
}

func (messages) checkTools(r *Request) *refusal {
	seen := map[string]bool{}
	for i, tool := range r.json.Get("tools").Array() {
		name := tool.Get("name").Str
		switch {
		case !plainName.MatchString(name):
			return invalid("tools.%d.custom.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'", i)
		case seen[name]:
			return invalid("tools: Tool names must be unique.")
		case !tool.Get("type").Exists() && tool.Get("input_schema.type").Str != "object":
			return invalid("tools.%d.custom.input_schema.type: Field required", i)
		}
		seen[name] = true
	}
	return nil
}

func checkCacheMarks(r *Request) *refusal {
	marks := 0
	for _, part := range services[r.Format].prompt(r) {
		if part.marked {
			marks++
		}
	}
	if marks > 4 {
		return invalid("A maximum of 4 blocks with cache_control may be provided. Found %d.", marks)
	}
	return nil
}

func (messages) checkRoles(r *Request) *refusal {
	roles := r.json.Get("messages.#.role").Array()
	if len(roles) == 0 {
		return invalid("messages: at least one message is required")
	}
	for i, role := range roles {
		last := i == len(roles)-1
		switch {
		case role.Str == "system" && r.traits.bindsThinking:
			if i == 0 || roles[i-1].Str != "user" || !last && roles[i+1].Str != "assistant" {
				return invalid("messages.%d: role 'system' must follow a 'user' message, and precede an 'assistant' message or end the array", i)
			}
		case role.Str != "user" && role.Str != "assistant":
			return invalid("messages: Unexpected role %q. The Messages API accepts a top-level `system` parameter.", role.Str)
		case role.Str == "assistant" && last && r.traits.bindsThinking:
			return invalid("This model does not support assistant message prefill. The conversation must end with a user message.")
		}
	}
	return nil
}

func (messages) checkContent(r *Request) *refusal {
	for _, block := range r.json.Get("system").Array() {
		if block.IsObject() && block.Get("text").Str == "" {
			return invalid("system: text content blocks must be non-empty")
		}
	}
	for i, m := range r.json.Get("messages").Array() {
		content := m.Get("content")
		if (content.Raw == `""` || len(content.Array()) == 0) && !m.Get("output_config").Exists() {
			return invalid("messages.%d: all messages must have non-empty content except for the optional final assistant message", i)
		}
		for j, block := range blocksOf(content).Array() {
			switch kind := block.Get("type").Str; {
			case kind == "text" && strings.TrimSpace(block.Get("text").Str) == "":
				return invalid("messages: text content blocks must be non-empty")
			case kind == "tool_use" && !plainName.MatchString(block.Get("id").Str):
				return invalid("messages.%d.content.%d.tool_use.id: String should match pattern '%s'", i, j, plainName)
			case kind == "tool_use" && !block.Get("input").IsObject():
				return invalid("messages.%d.content.%d.tool_use.input: Input should be a valid dictionary", i, j)
			case kind == "tool_result" && block.Get("is_error").Bool() && block.Get("content").String() == "":
				return invalid("messages.%d.content.%d.tool_result: content cannot be empty if `is_error` is true", i, j)
			}
		}
	}
	return nil
}

// checkPairs requires each call's result at the start of the next turn. Consecutive messages with the same role are one turn.
func (messages) checkPairs(r *Request) *refusal {
	var waiting []string // the calls that have no result yet
	caller, used := 0, map[string]bool{}
	unanswered := func() *refusal {
		return invalid("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s. "+
			"Each `tool_use` block must have a corresponding `tool_result` block in the next message.", caller, strings.Join(waiting, ", "))
	}
	for i, m := range r.json.Get("messages").Array() {
		for j, block := range blocksOf(m.Get("content")).Array() {
			switch kind := block.Get("type").Str; {
			case kind == "tool_use":
				id := block.Get("id").Str
				if used[id] {
					return invalid("messages.%d.content.%d: `tool_use` ids must be unique", i, j)
				}
				caller = i
				used[id] = true
				waiting = append(waiting, id)
			case kind == "tool_result":
				id := block.Get("tool_use_id").Str
				at := slices.Index(waiting, id)
				if at < 0 {
					return invalid("messages.%d.content.%d: unexpected `tool_use_id` found in `tool_result` blocks: %s. "+
						"Each `tool_result` block must have a corresponding `tool_use` block in the previous message.", i, j, id)
				}
				waiting = slices.Delete(waiting, at, at+1)
			case m.Get("role").Str != "assistant" && len(waiting) > 0:
				return unanswered()
			}
		}
	}
	if len(waiting) > 0 {
		return unanswered()
	}
	return nil
}

// promptHead returns the tools and the system prompt. Claude Code's billing line is left out, since it is not part of the prompt.
func (messages) promptHead(r *Request) []segment {
	system := slices.DeleteFunc(segmentsOf("system", blocksOf(r.json.Get("system"))), func(s segment) bool {
		return strings.HasPrefix(s.text, `system{"text":"x-anthropic-billing-header:`)
	})
	return append(segmentsOf("tool", r.json.Get("tools")), system...)
}

func (m messages) prompt(r *Request) []segment {
	all := m.promptHead(r)
	for _, message := range r.json.Get("messages").Array() {
		all = append(all, segmentsOf(message.Get("role").Str, blocksOf(message.Get("content")))...)
	}
	return markLast(r, all)
}

func (messages) reply(r *Request, scripted gjson.Result, u usage) object {
	reply, content := with(scripted, "id", "msg_"+hash(r.Body)), []object{}
	read := readThinking(r)
	if thinks(r) && r.Ending != Declined {
		content = append(content, object{"type": "thinking", "thinking": thought, "signature": read.next.String()})
	}
	switch r.Ending {
	case Finished:
		for _, block := range scripted.Get("content").Array() {
			content = append(content, fields(block))
		}
	case Cut:
		reply["stop_reason"] = "max_tokens"
	case Declined:
		reply["stop_reason"], reply["stop_details"] = "refusal", object{"type": "refusal", "category": "cyber", "explanation": declined}
	}
	var dropped []object
	for _, path := range read.unbound {
		dropped = append(dropped, object{"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"})
	}
	if dropped != nil {
		reply["input_transformations"] = dropped
	}
	reply["content"] = content
	reply["usage"] = object{
		"input_tokens": u.input - u.read - u.written, "output_tokens": u.output,
		"cache_read_input_tokens": u.read, "cache_creation_input_tokens": u.written,
	}
	return reply
}

func (messages) stream(_ *Request, reply gjson.Result) (events []string) {
	emit := func(kind string, data object) { events = append(events, namedEvent(kind, data)) }
	started := with(reply, "usage", with(reply.Get("usage"), "output_tokens", 1))
	started["content"], started["stop_reason"], started["stop_details"] = []object{}, nil, nil
	emit("message_start", object{"message": started})
	emit("ping", object{})

	for i, block := range reply.Get("content").Array() {
		begin := func(empty object) { emit("content_block_start", object{"index": i, "content_block": empty}) }
		deltas := func(kind, field string, texts ...string) {
			for _, text := range texts {
				emit("content_block_delta", object{"index": i, "delta": object{"type": kind, field: text}})
			}
		}
		switch block.Get("type").Str {
		case "thinking":
			begin(object{"type": "thinking", "thinking": "", "signature": ""})
			deltas("thinking_delta", "thinking", splitInTwo(block.Get("thinking").Str)...)
			deltas("signature_delta", "signature", block.Get("signature").Str)
		case "text":
			begin(with(block, "text", ""))
			deltas("text_delta", "text", splitInTwo(block.Get("text").Str)...)
		case "tool_use":
			begin(with(block, "input", object{}))
			deltas("input_json_delta", "partial_json", splitInTwo(block.Get("input").Raw)...)
		}
		emit("content_block_stop", object{"index": i})
	}
	ending := object{"stop_reason": reply.Get("stop_reason").Str, "stop_sequence": nil, "stop_details": reply.Get("stop_details").Value()}
	emit("message_delta", object{"delta": ending, "usage": fields(reply.Get("usage"))})
	emit("message_stop", object{})
	return events
}
