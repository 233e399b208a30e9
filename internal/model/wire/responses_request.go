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

// Responses is OpenAI's Responses API, without its stored state. A tool in a namespace is called "namespace.name".
var Responses Format = responses{}

type responses struct{}

var responsesAPI = API{
	Name: "openai-responses", Origin: "https://api.openai.com", Base: "/v1", Endpoint: "/responses",
	CountEndpoint: "/responses/input_tokens", CountField: "input_tokens",
	BaseVar: "OPENAI_BASE_URL", KeyVar: "OPENAI_API_KEY",
	// Codex sends it with the requests that list their tools in the input.
	Headers: []string{"X-Openai-Internal-Codex-Responses-Lite"},
}

func (responses) API() *API { return &responsesAPI }

func (responses) Authorize(h http.Header, key string) { OpenAI.Authorize(h, key) }

var (
	responsesReaching = slices.Concat(externalFields, []string{"store", "background", "prompt", "multi_agent"})
	responsesFields   = slices.Concat(responsesReaching, tierFields, []string{
		"model", "stream", "n", "instructions", "input", "tools", "tool_choice", "max_output_tokens", "temperature", "reasoning",
	})
	responsesItemFields = []string{
		"type", "id", "role", "content", "summary", "encrypted_content", "model", "tools",
		"call_id", "namespace", "name", "arguments", "input", "action", "operation", "output",
	}
)

func (f responses) Parse(body string) (*Request, error) {
	body, err := strictJSON(body)
	if err != nil {
		return nil, err
	}
	top, err := pickFields(gjson.Parse(body), responsesFields...)
	if err != nil {
		return nil, err
	}
	if err := f.checkTop(top); err != nil {
		return nil, err
	}
	r := &Request{Body: body, Model: top["model"].Str, Stream: top["stream"].Bool(), top: top}
	if err := errors.Join(f.readTools(r, top, ""), f.readInput(r)); err != nil {
		return nil, err
	}
	if len(r.Messages) == 0 {
		return nil, errors.New(`"input" must hold at least one message beside the system prompt`)
	}
	r.System = top["instructions"].Str
	for _, m := range r.systemMessages {
		r.System = paragraphs(r.System, m.Text)
	}
	return r, nil
}

func (f responses) checkTop(top object) error {
	if err := checkCommon(top, responsesReaching); err != nil {
		return err
	}
	if system := top["instructions"]; isSet(system) && system.Type != gjson.String {
		return errors.New(`"instructions" must be a string`)
	}
	return f.checkToolChoice(top["tool_choice"])
}

// readInput gathers the items of each assistant turn into one message.
func (f responses) readInput(r *Request) error {
	if input := r.top["input"]; input.Type == gjson.String {
		m := abi.Message{Role: abi.RoleUser, Text: input.Str}
		r.Messages = []Message{{m, f.encodeText(m)}}
		return nil
	}
	var turn []Message
	endTurn := func() {
		if len(turn) > 0 {
			r.Messages, turn = append(r.Messages, f.joinTurn(turn)), turn[:0]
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
		switch m := (Message{f.decode(item), v.Raw}); {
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

// checkItem goes by fields where it can, so that new kinds of item pass and new places for a link do not.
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
		return abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: id, Output: cmp.Or(contentText(item["output"]), item["tools"].Raw)}}}
	case role == "assistant":
		return abi.Message{Role: abi.RoleAssistant, Text: cmp.Or(contentText(item["content"]), f.refusal(item))}
	case role == "system", role == "developer", kind == "additional_tools", kind == "configuration_update":
		return abi.Message{Role: abi.RoleSystem, Text: contentText(item["content"])}
	}
	return abi.Message{Role: abi.RoleUser, Text: cmp.Or(contentText(item["content"]), contentText(item["output"]))}
}

func (responses) refusal(item object) string { return item["content"].Get("0.refusal").Str }

// decodeCall names a call to one of the provider's own kinds of tool after that kind.
func (f responses) decodeCall(item object) abi.ToolCall {
	return abi.ToolCall{
		ID:        item["call_id"].Str,
		Name:      f.qualify(item["namespace"].Str, cmp.Or(item["name"].Str, strings.TrimSuffix(item["type"].Str, "_call"))),
		Arguments: cmp.Or(item["arguments"].String(), item["input"].Str, item["action"].Raw, item["operation"].Raw),
	}
}

// defaultNamespace is the namespace of the tools that have none.
const defaultNamespace = "functions"

// localToolTypes are the types of tool that the agent runs, whatever else the tool says.
var localToolTypes = []string{"function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview"}

func (responses) qualify(space, name string) string {
	if space == "" || space == defaultNamespace {
		return name
	}
	return space + "." + name
}

// readTools adds the tools that a request, an item or a namespace lists to r.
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

// checkToolChoice refuses a choice of a hosted tool, which a server might take as an offer of it.
func (responses) checkToolChoice(v gjson.Result) error {
	if !v.IsObject() {
		return nil
	}
	check := func(v gjson.Result, more ...string) (object, error) {
		choice, err := pickFields(v, "type", "tools")
		if kind := choice["type"]; err == nil && !slices.Contains(append(more, localToolTypes...), kind.Str) {
			err = hostedToolError(kind)
		}
		return choice, err
	}
	choice, err := check(v, "shell", "allowed_tools")
	if err == nil {
		err = eachItem(choice, "tools", func(v gjson.Result) error { _, err := check(v, "shell"); return err })
	}
	if err != nil {
		return fmt.Errorf("tool_choice: %w", err)
	}
	return nil
}
