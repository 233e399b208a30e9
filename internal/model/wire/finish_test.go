package wire

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

// An answer is one reply as a provider sends it whole, and as the events of a stream.
type answer struct {
	format Format
	whole  string
	events []string
}

// each reads the answer whole and then as a stream, and calls check on each result.
func (a answer) each(t *testing.T, check func(how string, r *Reply)) {
	t.Helper()
	name := a.format.API().Name
	r, err := a.format.ReadReply(a.whole)
	if err != nil {
		t.Fatalf("%s: %s: %v", name, a.whole, err)
	}
	check(name, r)
	r, whole := a.stream(t).Reply()
	if !whole {
		t.Fatalf("%s: the stream is not whole: %s", name, a.events)
	}
	check(name+", streamed", r)
}

func (a answer) stream(t *testing.T) Stream {
	t.Helper()
	stream := a.format.ReadStream(&Request{})
	for _, event := range a.events {
		if _, err := stream.Add(event); err != nil {
			t.Fatalf("%s: %v", event, err)
		}
	}
	return stream
}

// chatAnswer says "Hi", and ends its choice with these fields.
func chatAnswer(ending, usage string) answer {
	return answer{OpenAI, `{"choices":[{"message":{"content":"Hi"},` + ending + `}],"usage":` + usage + `}`, []string{
		`{"choices":[{"delta":{"content":"Hi"},"finish_reason":null}],"usage":null}`,
		`{"choices":[{"delta":{},` + ending + `}]}`, `{"choices":[],"usage":` + usage + `}`, "[DONE]",
	}}
}

func responsesAnswer(status, reason, usage string) answer {
	const item = `{"type":"message","content":[{"type":"output_text","text":"Hi"}]}`
	response := `{"status":"` + status + `","incomplete_details":{"reason":` + reason + `},"output":[` + item + `],"usage":` + usage + `}`
	return answer{Responses, response, []string{
		`{"type":"response.output_item.done","item":` + item + `}`, `{"type":"response.` + status + `","response":` + response + `}`,
	}}
}

func anthropicAnswer(reason, usage string) answer {
	return answer{Anthropic, `{"content":[{"type":"text","text":"Hi"}],"stop_reason":` + reason + `,"usage":` + usage + `}`, []string{
		`{"type":"message_start","message":{"usage":{"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Hi"}}`,
		`{"type":"message_delta","delta":{"stop_reason":` + reason + `},"usage":` + usage + `}`, `{"type":"message_stop"}`,
	}}
}

// geminiAnswer's stream begins with an estimate that is too high, as real ones do.
func geminiAnswer(reason, usage string) answer {
	const content = `"content":{"parts":[{"text":"Hi"}]}`
	return answer{Gemini, `{"candidates":[{` + content + `,"finishReason":` + reason + `}],"usageMetadata":` + usage + `}`, []string{
		`{"candidates":[{` + content + `}],"usageMetadata":{"promptTokenCount":5000,"totalTokenCount":5000}}`,
		`{"candidates":[{"finishReason":` + reason + `}],"usageMetadata":` + usage + `}`,
	}}
}

func TestOnlyAKnownReasonShowsThatTheModelFinished(t *testing.T) {
	t.Parallel()
	chat := func(reason string) answer { return chatAnswer(`"finish_reason":`+Quote(reason), "{}") }
	claude := func(reason string) answer { return anthropicAnswer(Quote(reason), "{}") }
	google := func(reason string) answer { return geminiAnswer(Quote(reason), "{}") }
	incomplete := func(reason string) answer { return responsesAnswer("incomplete", Quote(reason), "{}") }
	routed := func(usual string) func(string) answer { // as OpenRouter reports it
		return func(reason string) answer {
			return chatAnswer(`"finish_reason":"`+usual+`","native_finish_reason":`+Quote(reason), "{}")
		}
	}
	proxied := func(reason string) answer { // as LiteLLM does
		return chatAnswer(`"finish_reason":"stop","provider_specific_fields":{"native_finish_reason":`+Quote(reason)+`}`, "{}")
	}
	for _, c := range []struct {
		answer    func(string) answer
		reasons   string
		finish    abi.Finish
		malformed bool
	}{
		{chat, "stop,eos,eos_token,end_turn,STOP", abi.FinishDone, false},
		{chat, "tool_calls,function_call", abi.FinishToolCalls, false},
		{chat, "length,model_length", abi.FinishLength, false},
		{chat, "content_filter,sensitive,content_filter: RECITATION", abi.FinishRefused, false},
		{chat, "abort,network_error,insufficient_system_resource,never_heard_of,", abi.FinishOther, false},
		{chat, "malformed_function_call,function_call_filter: MALFORMED_FUNCTION_CALL", abi.FinishOther, true},
		{routed("error"), "MALFORMED_FUNCTION_CALL", abi.FinishOther, true},
		{routed("stop"), "network_error,abort", abi.FinishOther, false},
		{proxied, "MALFORMED_FUNCTION_CALL", abi.FinishOther, true},
		{proxied, "network_error,PUP_LIMITED_DISABLED", abi.FinishOther, false},
		{claude, "end_turn,stop_sequence", abi.FinishDone, false},
		{claude, "tool_use", abi.FinishToolCalls, false},
		{claude, "max_tokens,model_context_window_exceeded,pause_turn,compaction", abi.FinishLength, false},
		{claude, "refusal", abi.FinishRefused, false},
		{claude, "server_timeout,abort,", abi.FinishOther, false},
		{claude, "schema_enforcement_failed", abi.FinishOther, true},
		{google, "STOP", abi.FinishDone, false},
		{google, "MAX_TOKENS,CONTINUATION", abi.FinishLength, false},
		{google, "SAFETY,RECITATION,LANGUAGE,BLOCKLIST,PROHIBITED_CONTENT,SPII,ESCALATION,MODEL_ARMOR", abi.FinishRefused, false},
		{google, "OTHER,PUP_LIMITED_DISABLED,FINISH_REASON_UNSPECIFIED,MISSING_THOUGHT_SIGNATURE,MALFORMED_RESPONSE", abi.FinishOther, false},
		{google, "MALFORMED_FUNCTION_CALL,UNEXPECTED_TOOL_CALL,TOO_MANY_TOOL_CALLS", abi.FinishOther, true},
		{func(status string) answer { return responsesAnswer(status, "null", "{}") }, "completed", abi.FinishDone, false},
		{func(status string) answer { return responsesAnswer(status, "null", "{}") }, "incomplete", abi.FinishOther, false},
		{incomplete, "max_output_tokens,max_messages,reasoning_deadline_exceeded", abi.FinishLength, false},
		{incomplete, "content_filter", abi.FinishRefused, false},
		{incomplete, "never_heard_of", abi.FinishOther, false},
	} {
		for reason := range strings.SplitSeq(c.reasons, ",") {
			c.answer(reason).each(t, func(how string, r *Reply) {
				if r.Finish != c.finish || r.MalformedCall != c.malformed || r.FinishReason != reason {
					t.Errorf("%s: %q reads as %v (%q), malformed %v", how, reason, r.Finish, r.FinishReason, r.MalformedCall)
				}
			})
		}
	}
	routed("stop")("never_heard_of").each(t, func(how string, r *Reply) {
		if r.Finish != abi.FinishDone {
			t.Errorf("%s: the router's word must hold beside an unknown one, got %v", how, r.Finish)
		}
	})
}

func TestABlockedPromptIsARefusalWhateverItsReason(t *testing.T) {
	t.Parallel()
	const body = `{"promptFeedback":{"blockReason":"OTHER"}}`
	answer{Gemini, body, []string{body}}.each(t, func(how string, r *Reply) {
		if r.Finish != abi.FinishRefused || r.FinishReason != "OTHER" {
			t.Errorf("%s: %+v", how, r)
		}
	})
}
