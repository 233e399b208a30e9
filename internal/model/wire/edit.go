package wire

import (
	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Edit is a change to a request. The zero value changes nothing.
type Edit struct {
	System       *string
	AppendSystem string
	// Messages, unless nil, are the raw messages to send in place of [Request.Messages].
	Messages  []string
	AddTools  []abi.Tool
	HideTools map[string]bool
	// Params.Model is the name on the wire, not an alias.
	Params abi.ModelParams
	// Target is the model that Params are fitted to.
	Target Target
}

// Draft is a request that we write ourselves.
type Draft struct {
	System   string
	Messages []string // raw
	Tools    []abi.Tool
	// Params.Model is the name on the wire, not an alias.
	Params abi.ModelParams
	// Target is the model that Params are fitted to.
	Target Target
	// Cache asks the provider to keep the prompt for a request that extends this one.
	Cache bool
	// Stream asks for a streamed reply, where the body says that.
	Stream bool
	// AskUsage asks for the usage in a stream, which Chat Completions leaves out otherwise.
	AskUsage bool
}

// Unstreamed returns a request's body so that it asks for a whole reply, in any format.
func Unstreamed(body string) string { return remove(remove(body, "stream"), "stream_options") }

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

func (e *Edit) changesSystem() bool { return e.System != nil || e.AppendSystem != "" }

// SystemAfter returns a system prompt's text after e.
func (e *Edit) SystemAfter(system string) string {
	if e.System != nil {
		system = *e.System
	}
	return paragraphs(system, e.AppendSystem)
}

// editSystem returns a system prompt's content after e, or "" if nothing is left of it. The new text goes into the
// last part, whose cache breakpoint then covers it.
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
	switch now := paragraphs(old, e.AppendSystem); {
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

// toolsAfter returns the raw tools after e, and whether it has hidden or added any.
func (e *Edit) toolsAfter(offered []Tool, encode func(abi.Tool) string) (tools []string, changed bool) {
	for _, t := range offered {
		if !e.HideTools[t.Name] {
			tools = append(tools, t.Raw)
		}
	}
	changed = len(tools) < len(offered) || len(e.AddTools) > 0
	return append(tools, encodeTools(e.AddTools, encode)...), changed
}

// editTools hides and adds tools, and drops the fields that providers reject without them.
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

func encodeTools(tools []abi.Tool, encode func(abi.Tool) string) []string {
	out := make([]string, len(tools))
	for i, t := range tools {
		if t.Schema = validUTF8(t.Schema); !IsObject(t.Schema) {
			t.Schema = `{"type":"object","properties":{}}`
		}
		out[i] = encode(t)
	}
	return out
}

// baseBody returns the body to which a draft's fields are added.
func (d *Draft) baseBody() string {
	if d.Stream {
		return `{"stream":true}`
	}
	return "{}"
}

// baseOpenAIBody is start for OpenAI's two formats, whose servers mostly cache every long prompt unasked.
func (d *Draft) baseOpenAIBody() string {
	body := set(d.baseBody(), "model", Quote(d.Params.Model))
	if d.Cache && d.Target.AskToCache {
		body = set(body, "cache_control", cacheMarker)
	}
	return body
}
