package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// externalFields are the request fields that make a provider, or a server that imitates one, use something outside the
// request: the web, stored state, or another model or account. A request that sets one is refused.
var externalFields = []string{
	"web_search_options", "mcp_servers", "container", "thread", "previous_response_id", "conversation",
	"fallbacks", "billing_policy", "models", "plugins", "search_parameters", "enable_search", "data_sources",
}

// tierFields are the request fields that can select a more expensive tier of service.
var tierFields = []string{"service_tier", "speed", "inference_geo"}

// parseMessages parses a request in Chat Completions or Messages, which both have a list "messages" and a list "tools".
func parseMessages(body string, decode func(object) abi.Message, toolName func(gjson.Result) (string, error)) (*Request, error) {
	r, err := newRequest(body, pickFields, slices.Concat(externalFields, tierFields, []string{
		"model", "stream", "stream_options", "n", "system", "messages", "tools", "tool_choice",
		"max_tokens", "max_completion_tokens", "temperature", "reasoning_effort", "output_config", "thinking",
	}))
	if err != nil {
		return nil, err
	}
	if err := r.readCommon(externalFields); err != nil {
		return nil, err
	}
	if !isSet(r.top["messages"]) {
		return nil, errors.New(`"messages" must hold at least one message`)
	}
	if err := checkContent(r.top, "system", 0); err != nil {
		return nil, err
	}
	messagesErr := eachItem(r.top, "messages", func(v gjson.Result) error {
		m, err := checkMessage(v)
		if err != nil {
			return err
		}
		r.Messages = append(r.Messages, Message{decode(m), v.Raw})
		return nil
	})
	toolsErr := eachItem(r.top, "tools", func(v gjson.Result) error {
		name, err := toolName(v)
		r.Tools = append(r.Tools, Tool{name, v.Raw})
		return err
	})
	return r, errors.Join(messagesErr, toolsErr)
}

// readCommon checks the top-level fields that all formats but Gemini's spell alike, and sets r.Model and r.Stream.
func (r *Request) readCommon(external []string) error {
	if err := checkExternal(r.top, external); err != nil {
		return err
	}
	for _, name := range tierFields {
		if err := checkTier(name, r.top[name]); err != nil {
			return err
		}
	}
	model, stream, n := r.top["model"], r.top["stream"], r.top["n"]
	switch {
	case model.Type != gjson.String:
		return errors.New(`"model" must be a string`)
	case isSet(stream) && !stream.IsBool():
		return errors.New(`"stream" must be true or false`)
	case isSet(n) && n.Num != 1:
		return errors.New(`"n" must be 1: hooks and budgets count one reply to a call`)
	}
	r.Model, r.Stream = model.Str, stream.Bool()
	return nil
}

// checkExternal returns an error if any of the named fields has a value other than null, false or an empty list.
func checkExternal(o object, names []string) error {
	for _, name := range names {
		if isSet(o[name]) && o[name].Type != gjson.False {
			return fmt.Errorf("%q would make the provider reach beyond this request; leave it out", name)
		}
	}
	return nil
}

// checkTier refuses a tier of service that is priced above the standard rates, since a limit on cost would undercount it.
func checkTier(name string, v gjson.Result) error {
	if isSet(v) && !slices.Contains([]string{"auto", "default", "standard", "standard_only", "flex", "global"}, strings.ToLower(v.Str)) {
		return fmt.Errorf("%q asks for service at a higher price; leave it out", name)
	}
	return nil
}

func hostedToolError(kind gjson.Result) error {
	return fmt.Errorf("a tool of type %.80q would run at the provider; offer only tools that the agent runs", kind.String())
}

// ParseAt is [Format.Parse] for a request that arrived at a URL path. A path that names the model sets both Model and Stream.
func ParseAt(f Format, path, body string) (*Request, error) {
	r, err := f.Parse(body)
	if err != nil {
		return nil, err
	}
	if model, stream, _ := f.API().match(path); model != "" {
		r.Model, r.Stream = model, stream
	}
	return r, nil
}

// newRequest is the first step of every format's Parse. It checks the body's JSON, and picks the named top-level fields.
func newRequest(body string, pick func(gjson.Result, ...string) (object, error), fields []string) (*Request, error) {
	body, err := strictJSON(body)
	if err != nil {
		return nil, err
	}
	top, err := pick(gjson.Parse(body), fields...)
	if err != nil {
		return nil, err
	}
	return &Request{Body: body, top: top}, nil
}

// checkMessage refuses a message that refers to data outside the request. It returns the fields that it has read, so that
// the caller need not unescape a long text again.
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

// checkContent refuses content parts in o[name] that link to data instead of holding it. It looks at a part's fields and not
// at its type, so that unknown kinds of thinking block pass and unknown kinds of link do not.
func checkContent(o object, name string, depth int) error {
	switch v := o[name]; {
	case depth > 4: // the deepest real case is an image in a document in a tool result
		return errors.New("the content is nested too deeply")
	case v.IsObject():
		return checkPart(v, depth)
	case v.IsArray():
		return eachItem(o, name, func(part gjson.Result) error { return checkPart(part, depth) })
	}
	return nil
}

// linkFields are the fields of a content part that can hold either a link or the data itself.
var linkFields = []string{"url", "image_url", "audio_url", "video_url", "file_url", "document_url", "file", "input_audio"}

func checkPart(v gjson.Result, depth int) error {
	if v.Type == gjson.String {
		return nil
	}
	part, err := pickFields(v, append([]string{"type", "file_id", "source", "content"}, linkFields...)...)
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

// isInline reports whether the value of one of the linkFields is absent or holds its data itself.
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
