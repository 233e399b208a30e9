package wire

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Anthropic is the Messages API.
var Anthropic Format = anthropic{}

type anthropic struct{}

var anthropicAPI = API{
	Name: "anthropic", Origin: "https://api.anthropic.com", Endpoint: "/v1/messages",
	CountEndpoint: "/v1/messages/count_tokens", CountField: "input_tokens",
	BaseVar: "ANTHROPIC_BASE_URL", KeyVar: "ANTHROPIC_API_KEY",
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

// clientTool matches the types of tool that the provider only describes, and the agent runs.
var clientTool = text.LazyRegexp(`^(custom|(bash|text_editor|computer|memory)_\d{8})$`)

func (anthropic) toolName(v gjson.Result) (string, error) {
	tool, err := pickFields(v, "type", "name")
	if err == nil && tool["type"].Type != gjson.Null && !clientTool().MatchString(tool["type"].Str) {
		err = hostedToolError(tool["type"])
	}
	return tool["name"].Str, err
}

var anthropicRoles = map[string]abi.Role{"assistant": abi.RoleAssistant, "system": abi.RoleSystem}

func (anthropic) decode(v object) abi.Message {
	content := v["content"]
	m := abi.Message{Role: cmp.Or(anthropicRoles[v["role"].Str], abi.RoleUser), Text: content.Str}
	if !content.IsArray() {
		return m
	}
	var texts []string
	for _, block := range content.ForEach {
		b, _ := pickFields(block, "type", "text", "id", "name", "input", "tool_use_id", "content", "is_error") // what is no object has none
		switch b["type"].Str {
		case "tool_use":
			m.ToolCalls = append(m.ToolCalls, abi.ToolCall{ID: b["id"].Str, Name: b["name"].Str, Arguments: b["input"].Raw})
		case "tool_result":
			m.ToolResults = append(m.ToolResults, abi.ToolResult{CallID: b["tool_use_id"].Str, Output: contentText(b["content"]), IsError: b["is_error"].Bool()})
		}
		if t := b["text"].Str; t != "" {
			texts = append(texts, t)
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m
}
