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

// Responses is OpenAI's Responses API, without its stored state. A tool inside a namespace is named "namespace.name" here.
var Responses Format = responses{}

type responses struct{}

var responsesAPI = API{
	Name: "openai-responses", Title: "Responses", Origin: "https://api.openai.com", Base: "/v1", Endpoint: "/responses",
	CountEndpoint: "/responses/input_tokens", CountField: "input_tokens",
	BaseVar: "OPENAI_BASE_URL", KeyVar: "OPENAI_API_KEY", KeyHeader: "Authorization",
	// Codex sends this header with the requests that list their tools inside "input".
	Headers: []string{"X-Openai-Internal-Codex-Responses-Lite"},
}

func (responses) API() *API { return &responsesAPI }

func (responses) Authorize(h http.Header, key string) { OpenAI.Authorize(h, key) }

// responsesItemFields are the fields of an input or output item that are checked or decoded.
var responsesItemFields = []string{
	"type", "id", "role", "content", "summary", "encrypted_content", "model", "tools",
	"call_id", "namespace", "name", "arguments", "input", "action", "operation", "output",
}

func (f responses) Parse(body string) (*Request, error) {
	external := slices.Concat(externalFields, []string{"store", "background", "prompt", "multi_agent"})
	r, err := newRequest(body, pickFields, slices.Concat(external, tierFields, []string{
		"model", "stream", "n", "instructions", "input", "tools", "tool_choice", "max_output_tokens", "temperature", "reasoning",
	}))
	if err != nil {
		return nil, err
	}
	if err := r.readCommon(external); err != nil {
		return nil, err
	}
	instructions := r.top["instructions"]
	if isSet(instructions) && instructions.Type != gjson.String {
		return nil, errors.New(`"instructions" must be a string`)
	}
	if err := f.checkToolChoice(r.top["tool_choice"]); err != nil {
		return nil, fmt.Errorf("tool_choice: %w", err)
	}
	if err := errors.Join(f.readTools(r, r.top, ""), f.readInput(r)); err != nil {
		return nil, err
	}
	if len(r.Messages) == 0 {
		return nil, errors.New(`"input" must hold at least one message beside the system prompt`)
	}
	r.System = instructions.Str
	for _, m := range r.systemMessages {
		r.System = paragraphs(r.System, m.Text)
	}
	return r, nil
}

// readInput checks the items of "input" and adds them to r. All the items of one assistant turn become a single message.
func (f responses) readInput(r *Request) error {
	if input := r.top["input"]; input.Type == gjson.String {
		m := abi.Message{Role: abi.RoleUser, Text: input.Str}
		r.Messages = []Message{{m, f.encodeText(m)}}
		return nil
	}
	var turn []Message
	endTurn := func() {
		if len(turn) > 0 {
			r.Messages = append(r.Messages, f.joinTurn(turn))
			turn = turn[:0]
		}
	}
	defer endTurn()
	return eachItem(r.top, "input", func(v gjson.Result) error {
		item, err := pickFields(v, responsesItemFields...)
		if err != nil {
			return err
		}
		if err := errors.Join(f.checkItem(item), f.readTools(r, item, "")); err != nil {
			return err
		}
		m := Message{f.decode(item), v.Raw}
		switch {
		case m.Role == abi.RoleAssistant:
			turn = append(turn, m)
		case m.Role == abi.RoleSystem && len(r.Messages)+len(turn) == 0:
			r.systemMessages = append(r.systemMessages, m)
		default:
			endTurn()
			r.Messages = append(r.Messages, m)
		}
		return nil
	})
}

// joinTurn merges the reasoning, text and tool calls of one assistant turn into a single message.
func (responses) joinTurn(items []Message) Message {
	turn := Message{abi.Message{Role: abi.RoleAssistant}, strings.Join(raws(items), ",")}
	var texts []string
	for _, m := range items {
		turn.ToolCalls = append(turn.ToolCalls, m.ToolCalls...)
		if m.Text != "" {
			texts = append(texts, m.Text)
		}
	}
	turn.Text = strings.Join(texts, "\n")
	return turn
}

// checkItem refuses an input item that needs the provider's stored state, a hosted tool, another model or linked data.
// It looks at fields rather than types where it can, so that unknown kinds of item pass and links inside them do not.
func (f responses) checkItem(item object) error {
	switch kind := item["type"].Str; {
	case kind == "item_reference", kind == "" && item["role"].Str == "", kind == "reasoning" && isSet(item["id"]) && f.isEmptyReasoning(item):
		return errors.New("this item only names one that the provider would have to recall; send the item itself")
	case strings.HasPrefix(kind, "mcp_"):
		return hostedToolError(item["type"])
	case isSet(item["model"]):
		return errors.New(`an item may not name a model; set "model" for the whole request`)
	}
	return errors.Join(checkContent(item, "content", 0), checkContent(item, "output", 0))
}

func (responses) isEmptyReasoning(item object) bool {
	return item["encrypted_content"].Str == "" && !isSet(item["content"]) && !isSet(item["summary"])
}

func (f responses) decode(item object) abi.Message {
	kind, role, id := item["type"].Str, item["role"].Str, item["call_id"].Str
	switch {
	case kind == "reasoning":
		return abi.Message{Role: abi.RoleAssistant}
	case strings.HasSuffix(kind, "_call"):
		return abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{f.decodeCall(item)}}
	case strings.HasSuffix(kind, "_output") && id != "":
		output := cmp.Or(contentText(item["output"]), item["tools"].Raw)
		return abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: id, Output: output}}}
	case role == "assistant":
		return abi.Message{Role: abi.RoleAssistant, Text: cmp.Or(contentText(item["content"]), f.refusal(item))}
	case role == "system", role == "developer", kind == "additional_tools", kind == "configuration_update":
		return abi.Message{Role: abi.RoleSystem, Text: contentText(item["content"])}
	}
	return abi.Message{Role: abi.RoleUser, Text: cmp.Or(contentText(item["content"]), contentText(item["output"]))}
}

func (responses) refusal(item object) string { return item["content"].Get("0.refusal").Str }

// decodeCall reads a tool call. A call to a built-in kind of tool has no name, and is named after its type, such as "apply_patch".
func (f responses) decodeCall(item object) abi.ToolCall {
	return abi.ToolCall{
		ID:        item["call_id"].Str,
		Name:      f.qualify(item["namespace"].Str, cmp.Or(item["name"].Str, strings.TrimSuffix(item["type"].Str, "_call"))),
		Arguments: cmp.Or(item["arguments"].String(), item["input"].Str, item["action"].Raw, item["operation"].Raw),
	}
}

// defaultNamespace is the namespace of any tool that is listed outside a namespace.
const defaultNamespace = "functions"

// localToolTypes are the types of tool that always run in the agent, and never at the provider.
var localToolTypes = []string{"function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview"}

func (responses) qualify(space, name string) string {
	if space == "" || space == defaultNamespace {
		return name
	}
	return space + "." + name
}

// readTools adds the tools that holder lists to r.Tools. holder is the request, an input item, or the namespace named space.
func (f responses) readTools(r *Request, holder object, space string) error {
	return eachItem(holder, "tools", func(v gjson.Result) error {
		tool, err := pickFields(v, "type", "name", "tools", "execution", "environment")
		if err != nil {
			return err
		}
		kind, name := tool["type"].Str, tool["name"].Str
		switch {
		case kind == "namespace" && space != "":
			return errors.New("a namespace may not hold another")
		case kind == "namespace":
			return f.readTools(r, tool, cmp.Or(name, defaultNamespace))
		case !f.runsInAgent(tool):
			return hostedToolError(tool["type"])
		}
		r.Tools = append(r.Tools, Tool{f.qualify(space, cmp.Or(name, kind)), v.Raw})
		return nil
	})
}

func (responses) runsInAgent(tool object) bool {
	switch tool["type"].Str {
	case "tool_search":
		return tool["execution"].Str == "client"
	case "shell":
		place, err := pickFields(tool["environment"], "type")
		return err == nil && place["type"].Str == "local"
	}
	return slices.Contains(localToolTypes, tool["type"].Str)
}

// checkToolChoice refuses a tool_choice that names a hosted tool, since a server might run the tool even though it is not offered.
func (responses) checkToolChoice(v gjson.Result) error {
	if !v.IsObject() {
		return nil
	}
	choice, err := pickLocalChoice(v, "shell", "allowed_tools")
	if err != nil {
		return err
	}
	return eachItem(choice, "tools", func(v gjson.Result) error {
		_, err := pickLocalChoice(v, "shell")
		return err
	})
}

// pickLocalChoice returns the fields of a tool choice whose type is among localToolTypes or otherTypes, and refuses any other.
func pickLocalChoice(v gjson.Result, otherTypes ...string) (object, error) {
	choice, err := pickFields(v, "type", "tools")
	if err != nil {
		return nil, err
	}
	if kind := choice["type"]; !slices.Contains(append(otherTypes, localToolTypes...), kind.Str) {
		return nil, hostedToolError(kind)
	}
	return choice, nil
}
