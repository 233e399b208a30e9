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

// Reply is what a model answered.
type Reply struct {
	// Model is the one that the provider says has answered.
	Model   string
	Message abi.Message
	// Finish is [abi.FinishOther] for a malformed call, and for a reason that does not show that the model finished.
	Finish abi.Finish
	// FinishReason is the provider's own word for how the reply ended.
	FinishReason string
	// MalformedCall says that the model tried to call a tool, and the provider could not read the call.
	MalformedCall bool
	// Usage holds the tokens that the provider reported.
	Usage budget.Usage
	// Cost is nil unless the provider reported what the call cost.
	Cost *budget.USD
	// Size is about how many bytes the model wrote, its reasoning included.
	Size int
}

// ReadAnswer reads the whole body of an answer with the status 200, which may be a stream or plain JSON whatever was
// asked for. echo is the raw message with which a client continues: the reply with its reasoning and signatures.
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
	stream, lines := f.ReadStream(new(Request)), bufio.NewReader(strings.NewReader(body))
	for step := Part; step != Last; {
		event, err := NextEvent(lines)
		if err != nil { // a string fails only by ending
			break
		}
		data := EventData(string(event))
		step, err = stream.Add(data)
		if err != nil {
			return nil, "", err
		}
		events = append(events, gjson.Parse(data))
	}
	reply, whole := stream.Reply()
	if !whole {
		return nil, "", ErrMalformed
	}
	return reply, f.Echo(f.assemble(events)), nil
}

// readDocument returns a reply or an event, or the error that it holds.
func readDocument(body string) (gjson.Result, error) {
	if !IsObject(body) {
		return gjson.Result{}, ErrMalformed
	}
	doc := gjson.Parse(body)
	if isSet(doc.Get("error")) {
		return doc, ReadFault(http.StatusOK, body)
	}
	if choice := doc.Get("choices.0"); choice.Get("finish_reason").Str == "error" { // a router whose upstream failed
		return doc, ReadFault(http.StatusOK, choice.Raw)
	}
	return doc, nil
}

// finishes holds every known reason that shows how a model finished, in lower case. One table serves all formats,
// because proxies pass on the word of whichever provider they called.
var finishes = map[string]abi.Finish{
	"stop":          abi.FinishDone,
	"completed":     abi.FinishDone, // Responses
	"end_turn":      abi.FinishDone, // Anthropic, Bedrock
	"stop_sequence": abi.FinishDone,
	"complete":      abi.FinishDone, // Cohere
	"eos":           abi.FinishDone, // Together
	"eos_token":     abi.FinishDone, // Hugging Face's server

	"tool_calls":    abi.FinishToolCalls,
	"function_call": abi.FinishToolCalls,
	"tool_use":      abi.FinishToolCalls, // Anthropic, Bedrock
	"tool_call":     abi.FinishToolCalls, // Cohere

	// The model was stopped at a limit, and can go on in another call.
	"length":                        abi.FinishLength,
	"max_tokens":                    abi.FinishLength, // Anthropic, Gemini
	"model_context_window_exceeded": abi.FinishLength, // Anthropic
	"pause_turn":                    abi.FinishLength,
	"compaction":                    abi.FinishLength,
	"max_output_tokens":             abi.FinishLength, // Responses
	"max_messages":                  abi.FinishLength,
	"reasoning_deadline_exceeded":   abi.FinishLength,
	"steered":                       abi.FinishLength,
	"continuation":                  abi.FinishLength, // Gemini
	"model_length":                  abi.FinishLength, // Mistral
	"repetition":                    abi.FinishLength, // vLLM

	"content_filter":           abi.FinishRefused,
	"refusal":                  abi.FinishRefused, // Anthropic
	"safety":                   abi.FinishRefused, // Gemini
	"recitation":               abi.FinishRefused,
	"language":                 abi.FinishRefused,
	"blocklist":                abi.FinishRefused,
	"prohibited_content":       abi.FinishRefused,
	"spii":                     abi.FinishRefused,
	"escalation":               abi.FinishRefused,
	"model_armor":              abi.FinishRefused,
	"image_safety":             abi.FinishRefused,
	"image_prohibited_content": abi.FinishRefused,
	"image_recitation":         abi.FinishRefused,
	"content_filtered":         abi.FinishRefused, // Bedrock
	"guardrail_intervened":     abi.FinishRefused,
	"sensitive":                abi.FinishRefused, // Z.ai
	"error_toxic":              abi.FinishRefused, // Cohere
}

// malformedCalls are the reasons with which a provider says that the model wrote a tool call that cannot be used.
var malformedCalls = []string{
	"malformed_function_call", "unexpected_tool_call", "too_many_tool_calls", // Gemini
	"schema_enforcement_failed", // Anthropic
	"malformed_tool_use",        // Bedrock
}

// maskedFailures are the failures that routers are known to report as an ordinary finish, with the upstream
// provider's own word beside it.
var maskedFailures = []string{
	"error", "abort", "network_error", "insufficient_system_resource", "server_timeout",
	"other", "finish_reason_unspecified", "malformed_response", "missing_thought_signature", "pup_limited_disabled",
}

// reasonKey returns a reason as the tables spell it. Google's Chat Completions puts a class in front of its own word,
// as in "content_filter: RECITATION".
func reasonKey(reason string) string {
	reason = strings.ToLower(reason)
	if strings.HasPrefix(reason, "content_filter:") {
		return "content_filter"
	}
	return strings.TrimPrefix(reason, "function_call_filter: ")
}

func isMalformedCall(reason string) bool { return slices.Contains(malformedCalls, reasonKey(reason)) }

// classifyFinish fills in what r's FinishReason means. Servers also send a plain stop with tool calls, and with a message that
// is a refusal.
func (r *Reply) classifyFinish(refused bool) *Reply {
	r.Finish = finishes[reasonKey(r.FinishReason)]
	r.MalformedCall = isMalformedCall(r.FinishReason)
	switch {
	case refused:
		r.Finish, r.MalformedCall = abi.FinishRefused, false
	case r.Finish == abi.FinishDone && len(r.Message.ToolCalls) > 0:
		r.Finish = abi.FinishToolCalls
	}
	return r
}
