package wire

import (
	"bufio"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

func TestReadsRepliesWholeAndStreamed(t *testing.T) {
	t.Parallel()
	want := Reply{
		Message: abi.Message{Role: abi.RoleAssistant, Text: "Hi", ToolCalls: []abi.ToolCall{{ID: "a", Name: "f", Arguments: `{"x":1}`}}},
		Finish:  abi.FinishToolCalls,
		Usage:   budget.Usage{InputTokens: 60, CachedTokens: 20, CacheWriteTokens: 30, OutputTokens: 5},
	}
	const (
		openAIUsage    = `"usage":{"prompt_tokens":60,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":20,"cache_write_tokens":30}}`
		anthropicInput = `"input_tokens":10,"cache_read_input_tokens":20,"cache_creation_input_tokens":30`
	)
	for f, c := range map[Format]struct {
		whole  string
		events []string
	}{
		OpenAI: {
			`{"choices":[{"finish_reason":"stop","message":{"content":"Hi","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}]}}],` + openAIUsage + `}`,
			[]string{
				`{"choices":[{"delta":{"content":"H","tool_calls":null}}],"usage":null}`,
				`{"choices":[{"delta":{"content":"i","tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}]}}]}`,
				`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}}]}`,
				`{"choices":[{"delta":{},"finish_reason":"tool_calls"}],` + openAIUsage + `}`,
			},
		},
		Anthropic: {
			`{"content":[{"type":"thinking","thinking":"t"},{"type":"text","text":"Hi"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}}],` +
				`"stop_reason":"tool_use","usage":{` + anthropicInput + `,"output_tokens":5}}`,
			[]string{
				`{"type":"message_start","message":{"usage":{` + anthropicInput + `,"output_tokens":1}}}`,
				`{"type":"ping"}`,
				`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"t"}}`,
				`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}`,
				`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Hi"}}`,
				`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
				`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"x\":1}"}}`,
				`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":5}}`,
				`{"type":"message_stop"}`,
			},
		},
	} {
		fromWhole, err := f.ReadReply(c.whole)
		if err != nil {
			t.Fatal(err)
		}
		stream := f.ReadStream(&Request{})
		events := bufio.NewReader(strings.NewReader("data:" + strings.Join(c.events, "\r\n\r\n: note\r\ndata: ")))
		for event, err := NextEvent(events); err == nil; event, err = NextEvent(events) {
			if _, whole := stream.Reply(); whole {
				t.Errorf("whole before %s", event)
			}
			if _, err := stream.Add(EventData(string(event))); err != nil {
				t.Fatal(err)
			}
		}
		fromStream, whole := stream.Reply()
		fromWhole.Size, fromStream.Size = 0, 0
		fromWhole.FinishReason, fromStream.FinishReason = "", "" // each format has its own word
		if diff := cmp.Diff([]Reply{want, want}, []Reply{*fromWhole, *fromStream}); diff != "" || !whole {
			t.Errorf("%s: whole %v: %s", f.API().Name, whole, diff)
		}
	}
}

func TestEcho(t *testing.T) {
	t.Parallel()
	const thinking = `{"type":"thinking","thinking":"","signature":"s"}`
	for _, c := range []struct {
		format     Format
		body, want string
	}{
		{Anthropic, `{"content":[` + thinking + `,{"type":"text","text":" "}]}`, `{"role":"assistant","content":[` + thinking + `,{"type":"text","text":"(empty)"}]}`},
		{Anthropic, `{"content":[]}`, `{"role":"assistant","content":[{"type":"text","text":"(empty)"}]}`},
		{OpenAI, `{"choices":[{"message":{"role":"assistant","content":null,"tool_calls":[],"reasoning":"r"}}]}`, `{"role":"assistant","content":"(empty)","reasoning":"r"}`},
	} {
		if got := c.format.Echo(c.body); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
