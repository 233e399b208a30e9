package wire

import (
	"bufio"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A Reply is a model's answer, in a form that is the same for all formats.
type Reply struct {
	// Model is the model's name as the provider reports it in the reply.
	Model   string
	Message abi.Message
	// Finish says how the reply ended. It is [abi.FinishOther] for a malformed call, an unknown reason or a failure.
	Finish abi.Finish
	// FinishReason is the provider's own word for how the reply ended.
	FinishReason string
	// MalformedCall is true if the model tried to call a tool, and the provider could not parse the call.
	MalformedCall bool
	// Usage holds the tokens that the provider reported.
	Usage budget.Usage
	// Cost is nil unless the provider reported what the call cost.
	Cost *budget.USD
	// Size is about how many bytes the model wrote, its reasoning included.
	Size int
}

// ReadAnswer reads the whole body of a response with the status 200. It accepts a stream or plain JSON, since servers do not
// always send what was asked for. echo is the reply as [Format.Echo] returns it, with its reasoning and signatures.
// The error is a [*Fault] if the provider reported one.
func ReadAnswer(f Format, body string) (reply *Reply, echo string, err error) {
	if IsObject(body) {
		reply, err := f.ReadReply(body)
		if err != nil {
			return nil, "", err
		}
		return reply, f.Echo(body), nil
	}
	var events []gjson.Result
	stream := f.ReadStream(new(Request))
	lines := bufio.NewReader(strings.NewReader(body))
	for {
		event, err := NextEvent(lines)
		if err != nil { // reading from a string can fail only with io.EOF
			break
		}
		data := EventData(string(event))
		step, err := stream.Add(data)
		if err != nil {
			return nil, "", err
		}
		events = append(events, gjson.Parse(data))
		if step == Last {
			break
		}
	}
	reply, whole := stream.Reply()
	if !whole {
		return nil, "", ErrMalformed
	}
	return reply, f.Echo(f.assemble(events)), nil
}

// readDocument parses the JSON of a reply or of one stream event. If the JSON reports an error, it returns that as a [*Fault].
func readDocument(body string) (gjson.Result, error) {
	if !IsObject(body) {
		return gjson.Result{}, ErrMalformed
	}
	doc := gjson.Parse(body)
	if isSet(doc.Get("error")) {
		return doc, ReadFault(http.StatusOK, body)
	}
	if choice := doc.Get("choices.0"); choice.Get("finish_reason").Str == "error" { // this is how a router reports that its upstream provider failed
		return doc, ReadFault(http.StatusOK, choice.Raw)
	}
	return doc, nil
}

// finishFor maps a provider's finish reason to ours, or to [abi.FinishOther] if it does not show how the model finished.
// One table serves all formats, because proxies pass on the word of whichever provider they called.
func finishFor(reason string) abi.Finish {
	switch reasonKey(reason) {
	case "stop", "stop_sequence",
		"completed",        // Responses
		"end_turn",         // Anthropic, Bedrock
		"complete",         // Cohere
		"eos", "eos_token": // Together, Hugging Face's server
		return abi.FinishDone
	case "tool_calls", "function_call",
		"tool_use",  // Anthropic, Bedrock
		"tool_call": // Cohere
		return abi.FinishToolCalls
	// These reasons mean that the model was stopped at a limit, and can go on in another call.
	case "length",
		"max_tokens",                                                // Anthropic, Gemini
		"model_context_window_exceeded", "pause_turn", "compaction", // Anthropic
		"max_output_tokens", "max_messages", "reasoning_deadline_exceeded", "steered", // Responses
		"continuation", // Gemini
		"model_length", // Mistral
		"repetition":   // vLLM
		return abi.FinishLength
	case "content_filter",
		"refusal",                                                                                   // Anthropic
		"safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "escalation", // Gemini
		"model_armor", "image_safety", "image_prohibited_content", "image_recitation", // Gemini
		"content_filtered", "guardrail_intervened", // Bedrock
		"sensitive",   // Z.ai
		"error_toxic": // Cohere
		return abi.FinishRefused
	}
	return abi.FinishOther
}

// malformedCalls are the finish reasons with which a provider says that the model wrote an unusable tool call.
var malformedCalls = []string{
	"malformed_function_call", "unexpected_tool_call", "too_many_tool_calls", // Gemini
	"schema_enforcement_failed", // Anthropic
	"malformed_tool_use",        // Bedrock
}

// maskedFailures are upstream finish reasons that mean failure, but that routers such as OpenRouter report as an ordinary
// finish. The upstream reason then shows only in native_finish_reason.
var maskedFailures = []string{
	"error", "abort", "network_error", "insufficient_system_resource", "server_timeout",
	"other", "finish_reason_unspecified", "malformed_response", "missing_thought_signature", "pup_limited_disabled",
}

// reasonKey lower-cases a finish reason for lookup. Google's Chat Completions adds a category, as in "content_filter: RECITATION",
// which reasonKey reduces to the word that the lookup tables use.
func reasonKey(reason string) string {
	reason = strings.ToLower(reason)
	if strings.HasPrefix(reason, "content_filter:") {
		return "content_filter"
	}
	return strings.TrimPrefix(reason, "function_call_filter: ")
}

func isMalformedCall(reason string) bool { return slices.Contains(malformedCalls, reasonKey(reason)) }

// classifyFinish sets r.Finish and r.MalformedCall from r.FinishReason, and returns r. The reason alone is not enough:
// servers also send a plain "stop" with tool calls, and with a message that is a refusal.
func (r *Reply) classifyFinish(refused bool) *Reply {
	r.Finish = finishFor(r.FinishReason)
	r.MalformedCall = isMalformedCall(r.FinishReason)
	switch {
	case refused:
		r.Finish, r.MalformedCall = abi.FinishRefused, false
	case r.Finish == abi.FinishDone && len(r.Message.ToolCalls) > 0:
		r.Finish = abi.FinishToolCalls
	}
	return r
}
