package wire

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Encode implements [Format]. A system message gets the user's role, since not every model accepts the system role in mid-conversation.
func (f anthropic) Encode(m abi.Message) []string {
	role := "user"
	if m.Role == abi.RoleAssistant {
		role = "assistant"
	}
	return []string{anthropicMessage(role, f.blocks(m))}
}

// WithResult implements [Format]. It keeps the other fields of the tool_result block, such as a cache breakpoint.
func (anthropic) WithResult(raw string, r abi.ToolResult) string {
	for i, block := range gjson.Get(raw, "content").Array() {
		if block.Get("tool_use_id").Str == r.CallID {
			at := "content." + strconv.Itoa(i)
			return set(set(raw, at+".content", anthropicOutput(r)), at+".is_error", strconv.FormatBool(r.IsError))
		}
	}
	return raw
}

// anthropicOutput returns a tool result's text as a JSON string. Blank text, which the API rejects, becomes a placeholder.
func anthropicOutput(r abi.ToolResult) string {
	if blank(r.Output) {
		return Quote(placeholder)
	}
	return Quote(r.Output)
}

func anthropicMessage(role string, blocks []string) string {
	if len(blocks) == 0 {
		blocks = []string{textPart(placeholder)}
	}
	return `{"role":"` + role + `","content":` + array(blocks) + `}`
}

// blocks returns m's content blocks. Tool results come first, as the API requires.
func (anthropic) blocks(m abi.Message) []string {
	var blocks []string
	for _, r := range m.ToolResults {
		blocks = append(blocks, fmt.Sprintf(`{"type":"tool_result","tool_use_id":%s,"content":%s,"is_error":%t}`,
			Quote(r.CallID), anthropicOutput(r), r.IsError))
	}
	for _, image := range m.Images {
		blocks = append(blocks, fmt.Sprintf(`{"type":"image","source":{"type":"base64","media_type":%s,"data":"%s"}}`,
			Quote(image.MediaType), base64.StdEncoding.EncodeToString(image.Data)))
	}
	if !blank(m.Text) {
		blocks = append(blocks, textPart(m.Text))
	}
	for _, c := range m.ToolCalls {
		input := objectOrEmpty(c.Arguments)
		if strings.ContainsAny(input, "\r\n") {
			input = oneLine(input)
		}
		blocks = append(blocks, fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`, Quote(c.ID), Quote(c.Name), input))
	}
	return blocks
}

func (anthropic) WithoutThinking(raw string) string {
	content := gjson.Get(raw, "content")
	blocks := rawItems(content)
	kept := slices.DeleteFunc(slices.Clone(blocks), func(block string) bool {
		return isThinking(gjson.Parse(block)) || gjson.Get(block, "type").Str == "connector_text"
	})
	if !content.IsArray() || len(kept) == len(blocks) {
		return raw
	}
	if len(kept) == 0 {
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
	ending := `{"stop_reason":` + finish + `,"stop_sequence":null}`
	return f.writeStream(message(nil, "null", 1), blocks, ending, fmt.Sprintf(`{"output_tokens":%d}`, reply.Usage.OutputTokens))
}

func (f anthropic) AsStream(body string) string {
	body = oneLine(body)
	start := set(set(body, "content", "[]"), "stop_reason", "null")
	ending := gjson.Get(body, "{stop_reason,stop_sequence,stop_details}").Raw
	return f.writeStream(start, rawItems(gjson.Get(body, "content")), ending, rawObject(gjson.Get(body, "usage")))
}

// writeStream returns all the events of a reply: the message without content, its blocks, and then its stop reason and usage.
func (f anthropic) writeStream(start string, blocks []string, ending, usage string) string {
	var b strings.Builder
	b.WriteString(typedEvent("message_start", `,"message":`+start))
	for i, block := range blocks {
		f.streamBlock(&b, i, block)
	}
	return b.String() + typedEvent("message_delta", `,"delta":`+ending+`,"usage":`+usage) + typedEvent("message_stop", "")
}

func (anthropic) streamBlock(b *strings.Builder, i int, block string) {
	index, v := fmt.Sprintf(`,"index":%d`, i), gjson.Parse(block)
	var deltas []string
	addDeltas := func(kind, field string, pieces ...string) {
		for _, s := range pieces {
			deltas = append(deltas, `{"type":"`+kind+`","`+field+`":`+Quote(s)+`}`)
		}
	}
	switch v.Get("type").Str {
	case "text":
		block = set(block, "text", `""`)
		addDeltas("text_delta", "text", splitInTwo(v.Get("text").Str)...)
	case "tool_use":
		block = set(block, "input", "{}")
		addDeltas("input_json_delta", "partial_json", splitInTwo(v.Get("input").Raw)...)
	case "thinking":
		block = set(set(block, "thinking", `""`), "signature", `""`)
		addDeltas("thinking_delta", "thinking", splitInTwo(v.Get("thinking").Str)...)
		addDeltas("signature_delta", "signature", v.Get("signature").Str)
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
