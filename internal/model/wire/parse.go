package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// externalFields names the fields that make a provider, or a server that imitates one, fetch something, recall something,
// or use another model or account.
var externalFields = []string{
	"web_search_options", "mcp_servers", "container", "thread", "previous_response_id", "conversation",
	"fallbacks", "billing_policy", "models", "plugins", "search_parameters", "enable_search", "data_sources",
}

var tierFields = []string{"service_tier", "speed", "inference_geo"}

var topFields = slices.Concat(externalFields, tierFields, []string{
	"model", "stream", "stream_options", "n", "system", "messages", "tools", "tool_choice",
	"max_tokens", "max_completion_tokens", "temperature", "reasoning_effort", "output_config", "thinking",
})

// parseMessages reads what the formats with a list of messages have in common.
func parseMessages(body string, message func(object) abi.Message, tool func(gjson.Result) (string, error)) (*Request, error) {
	body, err := strictJSON(body)
	if err != nil {
		return nil, err
	}
	top, err := pickFields(gjson.Parse(body), topFields...)
	if err != nil {
		return nil, err
	}
	if err := checkTop(top); err != nil {
		return nil, err
	}
	r := &Request{Body: body, Model: top["model"].Str, Stream: top["stream"].Bool(), top: top}
	err = errors.Join(eachItem(top, "messages", func(v gjson.Result) error {
		m, err := checkMessage(v)
		if err == nil {
			r.Messages = append(r.Messages, Message{message(m), v.Raw})
		}
		return err
	}), eachItem(top, "tools", func(v gjson.Result) error {
		name, err := tool(v)
		r.Tools = append(r.Tools, Tool{name, v.Raw})
		return err
	}))
	return r, err
}

// checkExternal refuses the named fields, unless they are empty or false.
func checkExternal(o object, names []string) error {
	for _, name := range names {
		if isSet(o[name]) && o[name].Type != gjson.False {
			return fmt.Errorf("%q would make the provider reach beyond this request; leave it out", name)
		}
	}
	return nil
}

// checkTier refuses a tier of service that costs more than a limit on cost would count.
func checkTier(name string, v gjson.Result) error {
	if isSet(v) && !slices.Contains([]string{"auto", "default", "standard", "standard_only", "flex", "global"}, strings.ToLower(v.Str)) {
		return fmt.Errorf("%q asks for service at a higher price; leave it out", name)
	}
	return nil
}

// checkCommon checks the fields that OpenAI's formats and Anthropic's spell alike.
func checkCommon(top object, reaching []string) error {
	if err := checkExternal(top, reaching); err != nil {
		return err
	}
	for _, name := range tierFields {
		if err := checkTier(name, top[name]); err != nil {
			return err
		}
	}
	switch stream, n := top["stream"], top["n"]; {
	case top["model"].Type != gjson.String:
		return errors.New(`"model" must be a string`)
	case isSet(stream) && !stream.IsBool():
		return errors.New(`"stream" must be true or false`)
	case isSet(n) && n.Num != 1:
		return errors.New(`"n" must be 1: hooks and budgets count one reply to a call`)
	}
	return nil
}

func checkTop(top object) error {
	if err := checkCommon(top, externalFields); err != nil {
		return err
	}
	if !isSet(top["messages"]) {
		return errors.New(`"messages" must hold at least one message`)
	}
	return checkContent(top, "system", 0)
}

func hostedToolError(kind gjson.Result) error {
	return fmt.Errorf("a tool of type %.80q would run at the provider; offer only tools that the agent runs", kind.String())
}

// ParseAt reads a request that came to one of f's paths.
func ParseAt(f Format, path, body string) (*Request, error) {
	r, err := f.Parse(body)
	if model, stream, _ := f.API().match(path); err == nil && model != "" {
		r.Model, r.Stream = model, stream
	}
	return r, err
}

// checkMessage returns the fields that it has read, so that no long text is unescaped twice.
func checkMessage(v gjson.Result) (object, error) {
	m, err := pickFields(v, "role", "content", "audio", "tool_calls", "tool_call_id", "refusal")
	if err != nil {
		return nil, err
	}
	if isSet(m["audio"]) {
		return nil, notInlineError("audio")
	}
	return m, checkContent(m, "content", 0)
}

// checkContent refuses parts that point at something instead of holding it. It goes by fields and not by a part's
// type, so that new kinds of thinking block pass and new kinds of link do not.
func checkContent(o object, name string, depth int) error {
	switch v := o[name]; {
	case depth > 4: // a tool result may hold a document that holds an image
		return errors.New("the content is nested too deeply")
	case v.IsObject():
		return checkPart(v, depth)
	case v.IsArray():
		return eachItem(o, name, func(part gjson.Result) error { return checkPart(part, depth) })
	}
	return nil
}

var (
	linkFields = []string{"url", "image_url", "audio_url", "video_url", "file_url", "document_url", "file", "input_audio"}
	partFields = slices.Concat(linkFields, []string{"type", "file_id", "source", "content"})
)

func checkPart(v gjson.Result, depth int) error {
	if v.Type == gjson.String {
		return nil
	}
	part, err := pickFields(v, partFields...)
	if err != nil {
		return err
	}
	if isSet(part["file_id"]) {
		return notInlineError("file_id")
	}
	if part["type"].Str == "tool_addition" {
		return errors.New(`a message may not add a tool; list it under "tools"`)
	}
	for _, name := range linkFields {
		if !isInline(part[name]) {
			return notInlineError(name)
		}
	}
	if part["source"].IsObject() {
		if err := checkSource(part["source"], depth); err != nil {
			return err
		}
	}
	return checkContent(part, "content", depth+1)
}

func checkSource(v gjson.Result, depth int) error {
	source, err := pickFields(v, "type")
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"base64", "text", "content"}, source["type"].Str) {
		return notInlineError("source")
	}
	return checkPart(v, depth)
}

// isInline reports whether a link, or an object around one, holds its own data.
func isInline(v gjson.Result) bool {
	if !v.IsObject() {
		return !isSet(v) || strings.HasPrefix(v.Str, "data:")
	}
	link, err := pickFields(v, "url", "file_id", "file_data", "data")
	if err != nil || isSet(link["file_id"]) || link["url"].IsObject() || !isInline(link["url"]) {
		return false
	}
	return isInlineData(link["file_data"]) && isInlineData(link["data"])
}

// isInlineData reports whether v is absent, a data URL, or bare base64, which has no colon.
func isInlineData(v gjson.Result) bool {
	return v.Type != gjson.JSON && (strings.HasPrefix(v.Str, "data:") || !strings.Contains(v.Str, ":"))
}

func notInlineError(field string) error {
	return fmt.Errorf("%q points at data outside the request; send the data itself, in base64", field)
}
