package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// The tool calls and results that Encode writes start with these prefixes, by which [responses.fixCallTypes] recognises them.
const (
	responsesCallStart   = `{"type":"function_call","call_id":`
	responsesResultStart = `{"type":"function_call_output","call_id":`
)

func (f responses) Encode(m abi.Message) []string {
	var out []string
	for _, r := range m.ToolResults {
		out = append(out, responsesResultStart+Quote(r.CallID)+`,"output":`+openAIOutput(r)+"}")
	}
	if m.Text != "" || len(m.Images) > 0 || len(m.ToolResults)+len(m.ToolCalls) == 0 {
		out = append(out, f.encodeText(m))
	}
	for _, c := range m.ToolCalls {
		out = append(out, f.encodeCall(c, "function"))
	}
	return out
}

func (f responses) encodeText(m abi.Message) string {
	role, content := "user", Quote(m.Text)
	switch {
	case m.Role == abi.RoleAssistant:
		role = "assistant"
	case m.Role == abi.RoleSystem:
		role = "developer"
	case len(m.Images) > 0:
		var parts []string
		for _, image := range m.Images {
			parts = append(parts, `{"type":"input_image","detail":"auto","image_url":`+dataURL(image)+`}`)
		}
		if m.Text != "" {
			parts = append(parts, f.inputText(content))
		}
		content = array(parts)
	}
	return `{"type":"message","role":"` + role + `","content":` + content + "}"
}

func (responses) inputText(quoted string) string {
	return `{"type":"input_text","text":` + quoted + "}"
}

// encodeCall writes c as an item that calls a tool of the type kind.
func (responses) encodeCall(c abi.ToolCall, kind string) string {
	name := `,"name":` + Quote(c.Name)
	if space, rest, ok := strings.Cut(c.Name, "."); ok {
		name = `,"namespace":` + Quote(space) + `,"name":` + Quote(rest)
	}
	switch {
	case kind == "custom":
		return `{"type":"custom_tool_call","call_id":` + Quote(c.ID) + name + `,"input":` + Quote(c.Arguments) + "}"
	case kind == "tool_search" && IsObject(c.Arguments):
		return `{"type":"tool_search_call","call_id":` + Quote(c.ID) + `,"execution":"client","arguments":` +
			oneLine(validUTF8(c.Arguments)) + "}"
	}
	return responsesCallStart + Quote(c.ID) + name + `,"arguments":` + Quote(c.Arguments) + "}"
}

// WithResult implements [Format]. It replaces only the text of the tool result, and keeps its images.
func (f responses) WithResult(raw string, r abi.ToolResult) string {
	old := gjson.Get(raw, "output")
	if gjson.Get(raw, "call_id").Str != r.CallID || !old.Exists() || old.IsObject() {
		return raw
	}
	parts := []string{f.inputText(openAIOutput(r))}
	for _, part := range old.Array() {
		if part.IsObject() && !part.Get("text").Exists() {
			parts = append(parts, part.Raw)
		}
	}
	if len(parts) == 1 {
		return set(raw, "output", openAIOutput(r))
	}
	return set(raw, "output", array(parts))
}

// WithoutThinking removes a turn's reasoning items, and its other items' ids, by which a server would look up the missing reasoning.
func (f responses) WithoutThinking(raw string) string {
	var kept []string
	items := gjson.Parse("[" + raw + "]").Array()
	for _, item := range items {
		if item.Get("type").Str != "reasoning" {
			kept = append(kept, remove(item.Raw, "id"))
		}
	}
	switch len(kept) {
	case len(items):
		return raw
	case 0:
		return f.emptyTurn()
	}
	return strings.Join(kept, ",")
}

func (f responses) WriteReply(r *Request, reply *Reply) string {
	items, u := f.items(r, reply.Message), reply.Usage
	head := fmt.Sprintf(`{"id":"resp_%d","object":"response","created_at":0,"model":%s,"error":null`, len(r.Messages), Quote(r.Model))
	whole := fmt.Sprintf(`%s,"status":"completed","output":%s,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}}`,
		head, array(items), u.InputTokens, u.CachedTokens, u.OutputTokens, u.Tokens())
	if !r.Stream {
		return whole
	}
	var w responsesWriter
	w.send("created", `"response":`+head+`,"status":"in_progress","output":[]}`)
	for i, item := range items {
		w.item(i, item)
	}
	w.send("completed", `"response":`+whole)
	return w.b.String()
}

func (f responses) items(r *Request, m abi.Message) []string {
	var items []string
	if m.Text != "" || len(m.ToolCalls) == 0 {
		items = append(items, fmt.Sprintf(`{"type":"message","id":"msg_%d","status":"completed","role":"assistant",`+
			`"content":[{"type":"output_text","annotations":[],"text":%s}]}`, len(r.Messages), Quote(m.Text)))
	}
	for i, c := range m.ToolCalls {
		item := f.encodeCall(c, f.toolType(r, c.Name))
		kind := gjson.Get(item, "type").Str
		if kind == "function_call" && strings.Contains(c.Name, ".") {
			item = set(item, "encrypted_function_args", "[]") // without this field, Codex treats a sub-agent's task as encrypted
		}
		prefix := map[string]string{"function_call": "fc", "custom_tool_call": "ctc", "tool_search_call": "tsc"}[kind]
		id := fmt.Sprintf(`"%s_%d_%d"`, prefix, len(r.Messages), i)
		items = append(items, set(set(item, "id", id), "status", `"completed"`))
	}
	return items
}

func (responses) AsStream(body string) string {
	body = oneLine(body)
	var w responsesWriter
	w.send("created", `"response":`+set(set(remove(body, "usage"), "status", `"in_progress"`), "output", "[]"))
	for i, item := range gjson.Get(body, "output").Array() {
		at := fmt.Sprintf(`"output_index":%d,"item":%s`, i, item.Raw)
		w.send("output_item.added", at)
		w.send("output_item.done", at)
	}
	ending := "completed"
	if gjson.Get(body, "status").Str == "incomplete" {
		ending = "incomplete"
	}
	w.send(ending, `"response":`+body)
	return w.b.String()
}

// A responsesWriter writes the events of a stream and gives each its sequence number.
type responsesWriter struct {
	b    strings.Builder
	sent int
}

func (w *responsesWriter) send(kind, fields string) {
	w.b.WriteString(typedEvent("response."+kind, fmt.Sprintf(`,"sequence_number":%d,%s`, w.sent, fields)))
	w.sent++
}

// item writes the events that announce an output item, stream its text or arguments, and finish it.
func (w *responsesWriter) item(index int, raw string) {
	v, place := gjson.Parse(raw), fmt.Sprintf(`"output_index":%d,`, index)
	at := place + `"item_id":` + v.Get("id").Raw + ","
	begin := func(item string) { w.send("output_item.added", place+`"item":`+set(item, "status", `"in_progress"`)) }
	addDeltas := func(kind, at, field string, value gjson.Result) {
		for _, s := range splitInTwo(value.Str) {
			w.send(kind+".delta", at+`"delta":`+Quote(s))
		}
		w.send(kind+".done", at+Quote(field)+":"+value.Raw)
	}
	switch v.Get("type").Str {
	case "message":
		part, at := v.Get("content.0"), at+`"content_index":0,`
		begin(set(raw, "content", "[]"))
		w.send("content_part.added", at+`"part":`+set(part.Raw, "text", `""`))
		addDeltas("output_text", at+`"logprobs":[],`, "text", part.Get("text"))
		w.send("content_part.done", at+`"part":`+part.Raw)
	case "function_call":
		begin(set(raw, "arguments", `""`))
		addDeltas("function_call_arguments", at, "arguments", v.Get("arguments"))
	case "custom_tool_call":
		begin(set(raw, "input", `""`))
		addDeltas("custom_tool_call_input", at, "input", v.Get("input"))
	default:
		begin(raw)
	}
	w.send("output_item.done", place+`"item":`+raw)
}

func (responses) WriteError(status int, message string) string {
	return OpenAI.WriteError(status, message)
}

// WriteStreamError writes the error twice in one event: the SDKs look for it beside the "response" field, and Codex inside that field.
func (f responses) WriteStreamError(e *Fault) string {
	detail := gjson.Get(e.asLine(f), "error")
	code := cmp.Or(detail.Get("code").Str, errorType(e.Status))
	if e.TooLong() {
		code = "context_length_exceeded"
	}
	raw := set(detail.Raw, "code", Quote(code))
	return typedEvent("response.failed", `,"error":`+raw+`,"response":{"object":"response","status":"failed","output":[],"error":`+raw+"}")
}
