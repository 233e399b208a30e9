package wire

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Encode sends a system message as the user's, since not every model takes one in mid-conversation.
func (f anthropic) Encode(m abi.Message) []string {
	role := "user"
	if m.Role == abi.RoleAssistant {
		role = "assistant"
	}
	return []string{anthropicMessage(role, f.blocks(m))}
}

// WithResult keeps the block's other fields, such as a cache breakpoint.
func (anthropic) WithResult(raw string, r abi.ToolResult) string {
	if blank(r.Output) {
		r.Output = placeholder
	}
	for i, block := range gjson.Get(raw, "content").Array() {
		if at := "content." + strconv.Itoa(i); block.Get("tool_use_id").Str == r.CallID {
			return set(set(raw, at+".content", Quote(r.Output)), at+".is_error", strconv.FormatBool(r.IsError))
		}
	}
	return raw
}

func anthropicMessage(role string, blocks []string) string {
	if len(blocks) == 0 {
		blocks = []string{textPart(placeholder)}
	}
	return `{"role":"` + role + `","content":` + array(blocks) + `}`
}

// blocks puts tool results first, as the API requires.
func (anthropic) blocks(m abi.Message) []string {
	var blocks []string
	for _, r := range m.ToolResults {
		if blank(r.Output) {
			r.Output = placeholder
		}
		blocks = append(blocks, fmt.Sprintf(`{"type":"tool_result","tool_use_id":%s,"content":%s,"is_error":%t}`,
			Quote(r.CallID), Quote(r.Output), r.IsError))
	}
	for _, image := range m.Images {
		blocks = append(blocks, fmt.Sprintf(`{"type":"image","source":{"type":"base64","media_type":%s,"data":"%s"}}`,
			Quote(image.MediaType), base64.StdEncoding.EncodeToString(image.Data)))
	}
	if !blank(m.Text) {
		blocks = append(blocks, textPart(m.Text))
	}
	for _, c := range m.ToolCalls {
		c.Arguments = objectOrEmpty(c.Arguments)
		if strings.ContainsAny(c.Arguments, "\r\n") {
			c.Arguments = gjson.Get(c.Arguments, "@ugly").Raw // an event is one line
		}
		blocks = append(blocks, fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`, Quote(c.ID), Quote(c.Name), c.Arguments))
	}
	return blocks
}

func (anthropic) WithoutThinking(raw string) string {
	content := gjson.Get(raw, "content")
	if !content.IsArray() {
		return raw
	}
	var kept []string
	blocks := content.Array()
	for _, block := range blocks {
		if !isThinking(block) && block.Get("type").Str != "connector_text" {
			kept = append(kept, block.Raw)
		}
	}
	switch len(kept) {
	case len(blocks):
		return raw
	case 0:
		kept = []string{textPart(placeholder)}
	}
	return set(raw, "content", array(kept))
}

func (f anthropic) WriteReply(r *Request, reply *Reply) string {
	finish, blocks := `"end_turn"`, f.blocks(reply.Message)
	if len(reply.Message.ToolCalls) > 0 {
		finish = `"tool_use"`
	}
	message := func(blocks []string, finish string, output int64) string {
		return fmt.Sprintf(`{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":%s,`+
			`"stop_reason":%s,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
			len(r.Messages), Quote(r.Model), array(blocks), finish, reply.Usage.InputTokens, output)
	}
	if !r.Stream {
		return message(blocks, finish, reply.Usage.OutputTokens)
	}
	var b strings.Builder
	b.WriteString(typedEvent("message_start", `,"message":`+message(nil, "null", 1)))
	for i, block := range blocks {
		f.streamBlock(&b, i, block)
	}
	b.WriteString(typedEvent("message_delta", fmt.Sprintf(
		`,"delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%d}`, finish, reply.Usage.OutputTokens)))
	return b.String() + typedEvent("message_stop", "")
}

func (f anthropic) AsStream(body string) string {
	body = oneLine(body)
	var b strings.Builder
	b.WriteString(typedEvent("message_start", `,"message":`+set(set(body, "content", "[]"), "stop_reason", "null")))
	for i, block := range gjson.Get(body, "content").Array() {
		f.streamBlock(&b, i, block.Raw)
	}
	delta := gjson.Get(body, "{stop_reason,stop_sequence,stop_details}").Raw
	b.WriteString(typedEvent("message_delta", `,"delta":`+delta+`,"usage":`+rawObject(gjson.Get(body, "usage"))))
	return b.String() + typedEvent("message_stop", "")
}

func (anthropic) streamBlock(b *strings.Builder, i int, block string) {
	index, v := fmt.Sprintf(`,"index":%d`, i), gjson.Parse(block)
	var deltas []string
	spell := func(kind, field string, pieces ...string) {
		for _, s := range pieces {
			deltas = append(deltas, `{"type":"`+kind+`","`+field+`":`+Quote(s)+`}`)
		}
	}
	switch v.Get("type").Str {
	case "text":
		block = set(block, "text", `""`)
		spell("text_delta", "text", splitInTwo(v.Get("text").Str)...)
	case "tool_use":
		block = set(block, "input", "{}")
		spell("input_json_delta", "partial_json", splitInTwo(v.Get("input").Raw)...)
	case "thinking":
		block = set(set(block, "thinking", `""`), "signature", `""`)
		spell("thinking_delta", "thinking", splitInTwo(v.Get("thinking").Str)...)
		spell("signature_delta", "signature", v.Get("signature").Str)
	}
	b.WriteString(typedEvent("content_block_start", index+`,"content_block":`+block))
	for _, delta := range deltas {
		b.WriteString(typedEvent("content_block_delta", index+`,"delta":`+delta))
	}
	b.WriteString(typedEvent("content_block_stop", index))
}

func (anthropic) WriteError(status int, message string) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%s,"message":%s}}`, Quote(errorType(status)), Quote(message))
}

func (f anthropic) WriteStreamError(e *Fault) string {
	return "event: error\ndata: " + e.asLine(f) + "\n\n"
}
