package wire

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Anthropic is Anthropic's Messages API.
var Anthropic Format = anthropic{}

type anthropic struct{}

var anthropicAPI = API{
	Name: "anthropic", Title: "Messages", Origin: "https://api.anthropic.com", Endpoint: "/v1/messages",
	CountEndpoint: "/v1/messages/count_tokens", CountField: "input_tokens",
	BaseVar: "ANTHROPIC_BASE_URL", KeyVar: "ANTHROPIC_API_KEY", KeyHeader: "X-Api-Key",
	Headers: []string{"Anthropic-Version", "Anthropic-Beta"},
}

func (anthropic) API() *API { return &anthropicAPI }

func (anthropic) Authorize(h http.Header, key string) {
	h.Set("X-Api-Key", key)
	h.Set("Anthropic-Version", cmp.Or(h.Get("Anthropic-Version"), "2023-06-01"))
}

func (f anthropic) Parse(body string) (*Request, error) {
	r, err := parseMessages(body, f.decode, f.toolName)
	if err != nil {
		return nil, err
	}
	r.System = contentText(r.top["system"])
	return r, nil
}

// clientTool matches the types of tool that the agent runs itself. Any other type runs at the provider, and is refused.
var clientTool = text.LazyRegexp(`^(custom|(bash|text_editor|computer|memory)_\d{8})$`)

func (anthropic) toolName(v gjson.Result) (string, error) {
	tool, err := pickFields(v, "type", "name")
	if err != nil {
		return "", err
	}
	if kind := tool["type"]; kind.Type != gjson.Null && !clientTool().MatchString(kind.Str) {
		return "", hostedToolError(kind)
	}
	return tool["name"].Str, nil
}

func (anthropic) decode(v object) abi.Message {
	content := v["content"]
	m := abi.Message{Role: abi.RoleUser, Text: content.Str}
	switch v["role"].Str {
	case "assistant":
		m.Role = abi.RoleAssistant
	case "system":
		m.Role = abi.RoleSystem
	}
	if !content.IsArray() {
		return m
	}
	var texts []string
	for _, block := range content.ForEach {
		// A block that is not an object has no fields, and so adds nothing.
		b, _ := pickFields(block, "type", "text", "id", "name", "input", "tool_use_id", "content", "is_error")
		switch b["type"].Str {
		case "tool_use":
			m.ToolCalls = append(m.ToolCalls, abi.ToolCall{ID: b["id"].Str, Name: b["name"].Str, Arguments: b["input"].Raw})
		case "tool_result":
			result := abi.ToolResult{CallID: b["tool_use_id"].Str, Output: contentText(b["content"]), IsError: b["is_error"].Bool()}
			m.ToolResults = append(m.ToolResults, result)
		}
		if t := b["text"].Str; t != "" {
			texts = append(texts, t)
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m
}
