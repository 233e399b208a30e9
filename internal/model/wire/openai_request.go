package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// OpenAI is OpenAI's Chat Completions API, which many other servers imitate.
var OpenAI Format = openAI{}

type openAI struct{}

var openAIAPI = API{
	Name: "openai", Title: "Chat Completions", Origin: "https://api.openai.com", Base: "/v1", Endpoint: "/chat/completions",
	BaseVar: "OPENAI_BASE_URL", KeyVar: "OPENAI_API_KEY", KeyHeader: "Authorization",
}

func (openAI) API() *API { return &openAIAPI }

func (openAI) Authorize(h http.Header, key string) { h.Set("Authorization", "Bearer "+key) }

func (f openAI) Parse(body string) (*Request, error) {
	r, err := parseMessages(body, f.decode, f.toolName)
	if err != nil {
		return nil, err
	}
	if options := r.top["stream_options"]; isSet(options) {
		if _, err := pickFields(options, "include_usage"); err != nil {
			return nil, fmt.Errorf("stream_options: %w", err)
		}
	}
	n := slices.IndexFunc(r.Messages, func(m Message) bool { return m.Role != abi.RoleSystem })
	if n < 0 {
		return nil, errors.New(`"messages" must hold more than the system prompt`)
	}
	r.systemMessages, r.Messages = r.Messages[:n], r.Messages[n:]
	r.System = strings.Join(mapSlice(r.systemMessages, func(m Message) string { return m.Text }), "\n\n")
	return r, nil
}

func (openAI) toolName(v gjson.Result) (string, error) {
	tool, err := pickFields(v, "type", "function", "custom")
	if err != nil {
		return "", err
	}
	kind := tool["type"].Str
	if kind != "function" && kind != "custom" {
		return "", hostedToolError(tool["type"])
	}
	definition, err := pickFields(tool[kind], "name")
	return definition["name"].Str, err
}

func (openAI) decode(v object) abi.Message {
	content := contentText(v["content"])
	switch v["role"].Str {
	case "system", "developer":
		return abi.Message{Role: abi.RoleSystem, Text: content}
	case "tool", "function":
		return abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: v["tool_call_id"].Str, Output: content}}}
	case "assistant":
		return openAIAssistant(cmp.Or(content, v["refusal"].Str), v["tool_calls"])
	}
	return abi.Message{Role: abi.RoleUser, Text: content}
}

func openAIAssistant(content string, calls gjson.Result) abi.Message {
	m := abi.Message{Role: abi.RoleAssistant, Text: content}
	for _, c := range calls.ForEach {
		if c.IsObject() {
			m.ToolCalls = append(m.ToolCalls, openAICall(c))
		}
	}
	return m
}

func openAICall(c gjson.Result) abi.ToolCall {
	return abi.ToolCall{
		ID:        c.Get("id").Str,
		Name:      cmp.Or(c.Get("function.name").Str, c.Get("custom.name").Str),
		Arguments: cmp.Or(c.Get("function.arguments").String(), c.Get("custom.input").Str),
	}
}
