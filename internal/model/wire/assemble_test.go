package wire

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

// sse writes events with keep-alives between them.
func sse(f Format, events ...string) string {
	alive := f.API().KeepAlive()
	return alive + "data: " + strings.Join(events, "\n\n"+alive+"data: ") + "\n\n"
}

func chatDeltas(deltas ...string) string {
	for i, delta := range deltas {
		deltas[i] = `{"choices":[{"delta":` + delta + `}]}`
	}
	return sse(OpenAI, append(deltas, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`, "[DONE]")...)
}

func TestAStreamedReplyGoesBackWhole(t *testing.T) {
	t.Parallel()
	start := func(index, block string) string {
		return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
	}
	delta := func(index, d string) string {
		return `{"type":"content_block_delta","index":` + index + `,"delta":` + d + `}`
	}
	claude := func(reason string, events ...string) string {
		events = append([]string{`{"type":"message_start","message":{}}`}, events...)
		return sse(Anthropic, append(events, `{"type":"message_delta","delta":{"stop_reason":"`+reason+`"}}`, `{"type":"message_stop"}`)...)
	}
	done := func(index, item string) string {
		return `{"type":"response.output_item.done","output_index":` + index + `,"item":` + item + `}`
	}
	const (
		reasoning = `{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"e"}`
		call      = `{"type":"function_call","id":"fc","call_id":"a","name":"f","arguments":"{}"}`
	)
	for name, c := range map[string]struct {
		format     Format
		body, want string
	}{
		"OpenRouter": {OpenAI, chatDeltas(
			`{"role":"assistant","content":"","reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","signature":"","index":0}]}`,
			`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","index":0}]}`,
			`{"reasoning":null,"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0}]}`,
			`{"reasoning_details":[{"type":"reasoning.encrypted","data":"x","index":0}]}`,
			`{"reasoning_details":[{"type":"reasoning.encrypted","data":"y","index":0}]}`, `{"content":"H"}`, `{"content":"i"}`,
		), `{"role":"assistant","content":"Hi","reasoning":"ab","reasoning_details":[{"type":"reasoning.text","text":"ab","signature":"s","index":0},` +
			`{"type":"reasoning.encrypted","data":"x","index":0},{"type":"reasoning.encrypted","data":"y","index":0}]}`},
		"LiteLLM": {OpenAI, chatDeltas(
			`{"reasoning_content":"a","thinking_blocks":[{"type":"thinking","thinking":"a"}]}`,
			`{"reasoning_content":"b","thinking_blocks":[{"type":"thinking","thinking":"b"}]}`,
			`{"thinking_blocks":[{"type":"thinking","thinking":"ab","signature":"s"}]}`, `{"content":"Hi"}`,
		), `{"role":"assistant","content":"Hi","reasoning_content":"ab","thinking_blocks":[{"type":"thinking","thinking":"ab","signature":"s"}]}`},
		"Gemini through Chat": {OpenAI, chatDeltas(
			`{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{"},"extra_content":{"google":{"thought_signature":"s"}}}]}`,
			`{"tool_calls":[{"id":null,"function":{"name":"","arguments":"}"}}]}`, `{"tool_calls":[{"id":"b","function":{"name":"g","arguments":"{\"cut"}}]}`,
		), `{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","extra_content":{"google":{"thought_signature":"s"}},` +
			`"function":{"name":"f","arguments":"{}"}},{"id":"b","type":"function","function":{"name":"g","arguments":"{}"}}]}`},
		"Groq": {OpenAI, chatDeltas(`{"reasoning":"a","channel":"analysis"}`, `{"content":"Hi"}`), `{"role":"assistant","content":"Hi","reasoning":"a"}`},
		"Mistral": {OpenAI, chatDeltas(
			`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]}`,
			`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]},{"type":"text","text":"H"}]}`, `{"content":"i"}`,
		), `{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"ab"}]},{"type":"text","text":"Hi"}]}`},
		"Claude": {Anthropic, claude("tool_use",
			start("0", `{"type":"thinking","thinking":"","signature":""}`), delta("0", `{"type":"thinking_delta","thinking":"t"}`),
			delta("0", `{"type":"signature_delta","signature":"s"}`), start("1", `{"type":"redacted_thinking","data":"d"}`),
			start("2", `{"type":"tool_use","id":"a","name":"f","input":{}}`), delta("2", `{"partial_json":"{\"x\""}`), delta("2", `{"partial_json":":1}"}`),
		), `{"role":"assistant","content":[{"type":"thinking","thinking":"t","signature":"s"},{"type":"redacted_thinking","data":"d"},` +
			`{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]}`},
		"Claude, cut in a call": {Anthropic, claude("max_tokens",
			start("0", `{"type":"tool_use","id":"a","name":"f","input":{}}`), delta("0", `{"partial_json":"{\"x\""}`),
		), `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}`},
		"Claude, cut before the signature": {Anthropic, claude("max_tokens", start("0", `{"type":"thinking","thinking":"t"}`)),
			`{"role":"assistant","content":[{"type":"text","text":"(empty)"}]}`},
		"Responses, out of order and cut in later reasoning": {Responses, sse(Responses, done("1", call), done("0", reasoning), done("2", reasoning),
			`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), reasoning + "," + call},
		"Gemini": {Gemini, sse(Gemini,
			`{"candidates":[{"content":{"parts":[{"text":"t","thought":true},{"text":"H"}]}}]}`, `{"candidates":[{"content":{"parts":[{"text":"i"}]}}]}`,
			`{"candidates":[{"content":{"parts":[{"text":"","thoughtSignature":"s"},{"text":""}]},"finishReason":"STOP"}]}`,
		), `{"role":"model","parts":[{"text":"t","thought":true},{"text":"Hi"},{"text":"","thoughtSignature":"s"}]}`},
	} {
		if _, echo, err := ReadAnswer(c.format, c.body); err != nil || echo != c.want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, echo, c.want)
		}
		if _, _, err := ReadAnswer(c.format, c.body[:len(c.body)/3]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: a part of the stream gave %v", name, err)
		}
	}
}

func TestAWholeReplyLosesNothingAsAStream(t *testing.T) {
	t.Parallel()
	for f, body := range map[Format]string{
		OpenAI: `{"choices":[{"finish_reason":"length","message":{"role":"assistant","content":"Hi","reasoning_details":[{"type":"reasoning.encrypted","data":"x"}],
			"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]}}],"usage":{"prompt_tokens":9}}`,
		Responses: `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":9},
			"output":[{"type":"reasoning","encrypted_content":"e"},{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}]}`,
		Anthropic: `{"stop_reason":"max_tokens","usage":{"input_tokens":9},"content":[{"type":"thinking","thinking":"t","signature":"s"},
			{"type":"redacted_thinking","data":"d"},{"type":"text","text":"Hi"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]}`,
		Gemini: `{"candidates":[{"finishReason":"MAX_TOKENS","content":{"parts":[{"text":"Hi","thoughtSignature":"s"}]}}],
			"usageMetadata":{"promptTokenCount":9}}`,
	} {
		want, wantEcho, err := ReadAnswer(f, body)
		if err != nil {
			t.Fatal(err)
		}
		got, echo, err := ReadAnswer(f, f.AsStream(body))
		if err != nil {
			t.Fatal(err)
		}
		got.Size = want.Size
		if diff := cmp.Diff(want, got) + cmp.Diff(gjson.Parse("["+wantEcho+"]").Value(), gjson.Parse("["+echo+"]").Value()); diff != "" {
			t.Errorf("%s: %s", f.API().Name, diff)
		}
	}
}

// The gateway's timeout for a silent stream depends on which events count as Idle.
func TestKeepAlivesAreIdleAndReasoningIsNot(t *testing.T) {
	t.Parallel()
	for f, c := range map[Format]struct{ idle, reasoning []string }{
		OpenAI: {
			[]string{"", `{"choices":[]}`, `{"choices":[{"delta":{}}]}`, `{"choices":[{"delta":{"role":"assistant","content":"","tool_calls":[]}}]}`},
			[]string{`{"choices":[{"delta":{"reasoning_content":"a"}}]}`, `{"choices":[{"delta":{"reasoning_details":[{"data":"a"}]}}]}`},
		},
		Responses: {
			[]string{"", `{"type":"keepalive"}`, `{"type":"ping"}`, `{"type":"response.keep_alive"}`, `{"type":"response.in_progress"}`, "{}"},
			[]string{`{"type":"response.reasoning_summary_text.delta","delta":"a"}`, `{"type":"response.output_item.added","item":{"type":"reasoning"}}`},
		},
		Anthropic: {[]string{"", `{"type":"ping"}`, `{"type":"keepalive"}`}, []string{`{"type":"content_block_delta","delta":{"thinking":"a"}}`}},
		Gemini:    {[]string{"", "{}"}, []string{`{"candidates":[{"content":{"parts":[{"text":"a","thought":true}]}}]}`}},
	} {
		stream := f.ReadStream(new(Request))
		for i, events := range [][]string{c.idle, c.reasoning, c.idle} {
			for _, event := range events {
				if step, err := stream.Add(event); err != nil || (step == Idle) != (i != 1) {
					t.Errorf("%s: %s is step %d, %v", f.API().Name, event, step, err)
				}
			}
		}
	}
}
