package providertest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responses is OpenAI's Responses API. It keeps nothing between requests.
type responses struct{ openAI }

// responsesFields lists the top-level fields that OpenAI's SDK knows, and client_metadata, which Codex sends.
const responsesFields = `access_programs background background_options context_management conversation image include input
	instructions max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt
	prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier storage_routing store
	stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user client_metadata`

func (s responses) check(r *Request) *refusal {
	return firstRefusal(r, s.checkTop, s.checkContent, s.checkReasoning, s.checkPairs)
}

func (s responses) checkTop(r *Request) *refusal {
	if limit := r.json.Get("max_output_tokens"); limit.Type == gjson.Number && limit.Int() < 16 {
		return invalid("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got %d instead.", limit.Int()).
			at("max_output_tokens", "integer_below_min_value")
	}
	for i, tool := range r.json.Get("tools").Array() {
		if tool.Get("type").Str == "function" && !plainName.MatchString(tool.Get("name").Str) {
			return badName(fmt.Sprintf("tools[%d].name", i))
		}
	}
	return s.checkParameters(r, responsesFields, "reasoning.effort", "max_output_tokens")
}

func (responses) checkContent(r *Request) *refusal {
	items := r.json.Get("input").Array()
	if len(items) == 0 {
		return invalid(`One of "input" or "previous_response_id" or 'prompt' or 'conversation_id' must be provided.`).at("", "missing_required_parameter")
	}
	for i, item := range items {
		wrong, supported := "output_text", "'input_text', 'input_image' and 'input_file'"
		if item.Get("role").Str == "assistant" {
			wrong, supported = "input_text", "'output_text' and 'refusal'"
		}
		for j, part := range item.Get("content").Array() {
			if part.Get("type").Str == wrong {
				return invalid("Invalid value: '%s'. Supported values are: %s.", wrong, supported).at(fmt.Sprintf("input[%d].content[%d]", i, j), "invalid_value")
			}
		}
	}
	return nil
}

// encrypted is the encrypted_content of every reasoning item that the server writes.
const encrypted = "gAAAAABproviderTestReasoning=="

func (responses) checkReasoning(r *Request) *refusal {
	items := r.json.Get("input").Array()
	for i, item := range items {
		if item.Get("type").Str != "reasoning" {
			continue
		}
		id, content := item.Get("id").Str, item.Get("encrypted_content").Str
		switch {
		case !item.Get("summary").IsArray():
			param := fmt.Sprintf("input[%d].summary", i)
			return invalid("Missing required parameter: '%s'.", param).at(param, "missing_required_parameter")
		case content == "" && r.json.Get("store").Type == gjson.False:
			return invalid("Item with id '%s' not found. Items are not persisted when `store` is set to false. "+
				"Try again with `store` set to true, or remove this item from your input.", id).at("input", "").withStatus(http.StatusNotFound)
		case content != "" && content != encrypted:
			return invalid("The encrypted content for item %s could not be verified.", id).at("", "invalid_encrypted_content")
		case i+1 == len(items) || !mayFollowReasoning(items[i+1]):
			return invalid("Item '%s' of type 'reasoning' was provided without its required following item.", id).at("input", "")
		}
	}
	return nil
}

// mayFollowReasoning reports whether item may come right after a reasoning item. The model's own items may, and so may a
// sub-agent's message, since Codex interrupts a reply when one arrives.
func mayFollowReasoning(item gjson.Result) bool {
	kind := item.Get("type").Str
	return item.Get("role").Str == "assistant" || inWords(kind, "reasoning agent_message") || strings.HasSuffix(kind, "_call")
}

func (responses) checkPairs(r *Request) *refusal {
	var called, answered []string
	for _, item := range r.json.Get("input").Array() {
		id := item.Get("call_id").Str
		switch item.Get("type").Str {
		case "function_call", "custom_tool_call":
			called = append(called, id)
		case "function_call_output", "custom_tool_call_output":
			if !slices.Contains(called, id) {
				return invalid("No tool call found for function call output with call_id %s.", id).at("input", "")
			}
			answered = append(answered, id)
		}
	}
	for _, id := range called {
		if !slices.Contains(answered, id) {
			return invalid("No tool output found for function call %s.", id).at("input", "")
		}
	}
	return nil
}

func (responses) tooLong(int, int) *refusal {
	return invalid("Your input exceeds the context window of this model. Please adjust your input and try again.").at("input", "context_length_exceeded")
}

func (responses) prompt(r *Request) []segment {
	return slices.Concat(segmentsOf("tool", r.json.Get("tools")), segmentsOf("system", r.json.Get("instructions")),
		segmentsOf("item", r.json.Get("input")))
}

func (responses) reply(r *Request, scripted gjson.Result, u usage) object {
	reply, output := fields(scripted), []object{}
	if reasons(r, "reasoning.effort") {
		output = append(output, object{"type": "reasoning", "id": "rs_" + hash(r.Body), "summary": []object{}, "encrypted_content": encrypted})
	}
	switch r.Ending {
	case Finished:
		for _, item := range scripted.Get("output").Array() {
			output = append(output, fields(item))
		}
	case Cut:
		reply["status"], reply["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	case Declined:
		output = append(output, object{
			"type": "message", "id": "msg_" + hash(r.Body), "status": "completed", "role": "assistant",
			"content": []object{{"type": "refusal", "refusal": declined}},
		})
	}
	reply["output"] = output
	reply["usage"] = object{
		"input_tokens": u.input, "output_tokens": u.output, "total_tokens": u.input + u.output,
		"input_tokens_details":  object{"cached_tokens": u.read},
		"output_tokens_details": object{"reasoning_tokens": reasoningTokens},
	}
	return reply
}

func (responses) stream(_ *Request, reply gjson.Result) (events []string) {
	emit := func(kind string, data object) {
		data["sequence_number"] = len(events)
		events = append(events, namedEvent("response."+kind, data))
	}
	started := with(reply, "status", "in_progress")
	started["output"], started["usage"], started["incomplete_details"] = []object{}, nil, nil
	emit("created", object{"response": started})
	emit("in_progress", object{"response": started})

	for i, item := range reply.Get("output").Array() {
		id := item.Get("id").Str
		begin := func(field string, empty any) {
			emit("output_item.added", object{"output_index": i, "item": with(item, field, empty)})
		}
		deltas := func(kind, field string, holder gjson.Result) {
			for _, piece := range splitInTwo(holder.Get(field).Str) {
				emit(kind+".delta", object{"output_index": i, "item_id": id, "content_index": 0, "delta": piece})
			}
			emit(kind+".done", object{"output_index": i, "item_id": id, "content_index": 0, field: holder.Get(field).Str})
		}
		switch item.Get("type").Str {
		case "reasoning":
			begin("encrypted_content", encrypted[:10]) // the real service may send only part of encrypted_content until the item is done
		case "function_call":
			begin("arguments", "")
			deltas("function_call_arguments", "arguments", item)
		case "custom_tool_call":
			begin("input", "")
			deltas("custom_tool_call_input", "input", item)
		case "message":
			part, field := item.Get("content.0"), "text"
			if part.Get("type").Str == "refusal" {
				field = "refusal"
			}
			begin("content", []object{})
			emit("content_part.added", object{"output_index": i, "item_id": id, "content_index": 0, "part": with(part, field, "")})
			deltas(part.Get("type").Str, field, part)
			emit("content_part.done", object{"output_index": i, "item_id": id, "content_index": 0, "part": fields(part)})
		default:
			begin("status", "in_progress")
		}
		emit("output_item.done", object{"output_index": i, "item": fields(item)})
	}
	emit(reply.Get("status").Str, object{"response": fields(reply)})
	return events
}
