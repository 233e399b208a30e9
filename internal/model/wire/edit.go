package wire

import (
	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// An Edit is a change to a client's request. The zero value changes nothing.
type Edit struct {
	// System, unless nil, replaces the system prompt. AppendSystem is then added to the prompt as a new paragraph.
	System       *string
	AppendSystem string
	// Messages, unless nil, are the raw messages to send in place of [Request.Messages].
	Messages []string
	// Once holds raw messages that follow the others, and that no later request will have. They are kept out of the prompt cache.
	Once      []string
	AddTools  []abi.Tool
	HideTools map[string]bool
	// Params override the request's own parameters. Params.Model is the provider's name for the model, not an alias.
	Params abi.ModelParams
	// Target describes the model that will get the request, so that Params are written in a form that it accepts.
	Target Target
}

// A Draft is a request that cavesson writes itself, for the built-in agent or for a harness's own model call.
type Draft struct {
	System   string
	Messages []string // each message's JSON, as from [Format.Encode] or [Format.Echo]
	Tools    []abi.Tool
	// Params are the request's parameters, and Target describes the model, so that they are written in a form that it accepts.
	Params abi.ModelParams
	Target Target
	// Cache asks the provider to cache the prompt for a later request that extends this one.
	Cache bool
	// Stream asks for a streamed reply. The Gemini format ignores it, since Gemini takes that choice from the URL path.
	Stream bool
	// AskUsage asks for token counts in a streamed reply, which Chat Completions leaves out otherwise.
	AskUsage bool
}

// Unstreamed removes the fields that ask for a stream from a request's body, in any format.
func Unstreamed(body string) string { return remove(body, "stream", "stream_options") }

// WithIdleTools returns the body of a request that has tool calls in its history and offers no tool, with a definition for each of
// those tools and a ban on calling them. Some providers reject such a history otherwise. ok is false for any other request.
func WithIdleTools(f Format, body string) (_ string, ok bool) {
	r, err := f.Parse(body)
	if err != nil || len(r.Tools) > 0 {
		return "", false
	}
	var idle []abi.Tool
	seen := map[string]bool{}
	for _, m := range r.Messages {
		for _, c := range m.ToolCalls {
			if !seen[c.Name] {
				idle = append(idle, abi.Tool{Name: c.Name, Description: "This tool is not available now."})
			}
			seen[c.Name] = true
		}
	}
	return f.forbidCalls(f.Rewrite(r, Edit{AddTools: idle})), len(idle) > 0
}

// messagesAfter returns the raw messages that e sends, without [Edit.Once], and whether the request's list must be written again.
func (e *Edit) messagesAfter(r *Request) (messages []string, changed bool) {
	if e.Messages != nil {
		return e.Messages, true
	}
	return r.Raws(), len(e.Once) > 0
}

// paragraphs joins two texts with an empty line, unless one of them is empty.
func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

func (e *Edit) changesSystem() bool { return e.System != nil || e.AppendSystem != "" }

// SystemAfter returns the text that a system prompt has once e is applied.
func (e *Edit) SystemAfter(system string) string {
	if e.System != nil {
		system = *e.System
	}
	return paragraphs(system, e.AppendSystem)
}

// ThenSystem returns e with a further change to the system prompt: a replacement unless that is nil, and then a new paragraph.
func (e Edit) ThenSystem(replacement *string, more string) Edit {
	if replacement != nil {
		e.System, e.AppendSystem = replacement, ""
	}
	e.AppendSystem = paragraphs(e.AppendSystem, more)
	return e
}

// editSystem applies e to the content of a system prompt, which is a string or a list of parts. It returns the new JSON, or ""
// if no text is left. New text goes into the last part, so that a cache breakpoint on that part covers it.
func editSystem(content gjson.Result, e *Edit) string {
	var parts []string
	last := content
	if content.IsArray() {
		for _, part := range content.ForEach {
			parts, last = append(parts, part.Raw), part
		}
	}
	old := last.Str
	if last.IsObject() {
		old = last.Get("text").Str
	}
	if e.System != nil {
		old, parts = *e.System, parts[max(len(parts)-1, 0):]
	}
	now := paragraphs(old, e.AppendSystem)
	switch {
	case blank(now) && len(parts) <= 1:
		return ""
	case len(parts) == 0:
		return Quote(now)
	case last.IsObject():
		parts[len(parts)-1] = set(last.Raw, "text", Quote(now))
	default:
		parts[len(parts)-1] = Quote(now)
	}
	return array(parts)
}

// editSystemMessage applies e to a raw system message in one of OpenAI's formats. It returns "" if no text is left.
func editSystemMessage(raw string, e *Edit) string {
	content := editSystem(gjson.Get(raw, "content"), e)
	if content == "" {
		return ""
	}
	return set(raw, "content", content)
}

// toolsAfter returns the raw tools that are left once e is applied, and whether e hid or added any.
func (e *Edit) toolsAfter(offered []Tool, encode func(abi.Tool) string) (tools []string, changed bool) {
	for _, t := range offered {
		if !e.HideTools[t.Name] {
			tools = append(tools, t.Raw)
		}
	}
	changed = len(tools) < len(offered) || len(e.AddTools) > 0
	return append(tools, encodeTools(e.AddTools, encode)...), changed
}

// editTools applies e's tool changes in Chat Completions or Messages. It also removes a tool_choice that names a hidden tool and,
// if no tool is left, the other fields that providers then reject.
func editTools(body string, r *Request, e *Edit, encode func(abi.Tool) string) string {
	tools, changed := e.toolsAfter(r.Tools, encode)
	if !changed {
		return body
	}
	if len(tools) == 0 {
		return remove(body, "tools", "tool_choice", "parallel_tool_calls")
	}
	for _, path := range []string{"name", "function.name", "custom.name"} {
		if name := r.top["tool_choice"].Get(path); name.Exists() && e.HideTools[name.Str] {
			body = remove(body, "tool_choice")
		}
	}
	return set(body, "tools", array(tools))
}

// encodeTools encodes each tool. A tool whose schema is not a JSON object gets a schema with no parameters.
func encodeTools(tools []abi.Tool, encode func(abi.Tool) string) []string {
	return mapSlice(tools, func(t abi.Tool) string {
		t.Schema = validUTF8(t.Schema)
		if !IsObject(t.Schema) {
			t.Schema = `{"type":"object","properties":{}}`
		}
		return encode(t)
	})
}

// baseBody returns the fields with which a new request starts in every format but Gemini's.
func (d *Draft) baseBody() string {
	if d.Stream {
		return `{"stream":true,"model":` + Quote(d.Params.Model) + "}"
	}
	return `{"model":` + Quote(d.Params.Model) + "}"
}

// baseOpenAIBody returns the fields that start a new request in OpenAI's two formats, with cache_control if the server needs it.
func (d *Draft) baseOpenAIBody() string {
	if d.Cache && d.Target.AskToCache {
		return set(d.baseBody(), "cache_control", cacheMarker)
	}
	return d.baseBody()
}

// withTools adds the draft's tools to body, if it has any.
func (d *Draft) withTools(body string, encode func(abi.Tool) string) string {
	if len(d.Tools) == 0 {
		return body
	}
	return set(body, "tools", array(encodeTools(d.Tools, encode)))
}
