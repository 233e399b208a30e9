package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// geminiUnsigned is the signature that the API takes on a call that none of its models wrote.
const geminiUnsigned = "skip_thought_signature_validator"

// geminiNameless marks a result that [gemini.linkResults] must name. No JSON string can hold it.
const geminiNameless = `{"functionResponse":{"name":"",`

// Encode sends a system message as the user's, since the history has no such role.
func (f gemini) Encode(m abi.Message) []string {
	role := "user"
	if m.Role == abi.RoleAssistant {
		role = "model"
	}
	return []string{geminiMessage(role, f.parts(m))}
}

func geminiMessage(role string, parts []string) string {
	if len(parts) == 0 {
		parts = []string{geminiText(placeholder)}
	}
	return `{"role":"` + role + `","parts":` + array(parts) + `}`
}

func geminiText(s string) string { return `{"text":` + Quote(s) + `}` }

func geminiResponse(r abi.ToolResult) string {
	if r.IsError {
		return `{"error":` + Quote(r.Output) + `}`
	}
	return `{"output":` + Quote(r.Output) + `}`
}

func (gemini) parts(m abi.Message) []string {
	var parts []string
	for _, r := range m.ToolResults {
		parts = append(parts, fmt.Sprintf(`%s"id":%s,"response":%s}}`, geminiNameless, Quote(r.CallID), geminiResponse(r)))
	}
	for _, image := range m.Images {
		parts = append(parts, fmt.Sprintf(`{"inlineData":{"mimeType":%s,"data":"%s"}}`,
			Quote(image.MediaType), base64.StdEncoding.EncodeToString(image.Data)))
	}
	if !blank(m.Text) {
		parts = append(parts, geminiText(m.Text))
	}
	for i, c := range m.ToolCalls {
		part := fmt.Sprintf(`{"functionCall":{"id":%s,"name":%s,"args":%s}}`, Quote(c.ID), Quote(c.Name), objectOrEmpty(c.Arguments))
		if i == 0 { // models sign only the first of their calls
			part = set(part, "thoughtSignature", Quote(geminiUnsigned))
		}
		parts = append(parts, part)
	}
	return parts
}

// linkResults finishes what Encode cannot know from one message. The API wants each result to name its call's function, and
// all the results of one reply in one message.
func (f gemini) linkResults(messages []string) []string {
	var out []string
	for i := 0; i < len(messages); i++ {
		out = append(out, messages[i])
		if i+1 < len(messages) && strings.Contains(messages[i+1], geminiNameless) {
			results, taken := f.mergeResults(messages[i], messages[i+1:])
			out, i = append(out, results...), i+taken
		}
	}
	return out
}

// mergeResults returns one message, if any, for those at the start of rest that answer calls, and how many they are.
func (gemini) mergeResults(calls string, rest []string) (merged []string, taken int) {
	c, _ := readGeminiContent(gjson.Parse(calls)) // it passed Parse, or is ours
	waiting := geminiPendingCalls(c.calls)
	var parts []string
	for ; taken < len(rest) && len(waiting) > 0; taken++ {
		if c, _ = readGeminiContent(gjson.Parse(rest[taken])); len(c.results) == 0 {
			break
		}
		waiting.pair(c)
		for _, r := range c.results {
			if part := &c.parts[r.part]; r.call != nil && strings.HasPrefix(*part, geminiNameless) {
				*part = set(*part, "functionResponse.name", Quote(r.call.Name))
				if r.call.generatedID {
					*part = remove(*part, "functionResponse.id")
				}
			}
		}
		parts = append(parts, c.parts...)
	}
	if taken == 0 {
		return nil, 0
	}
	return []string{geminiMessage("user", parts)}, taken
}

// WithResult keeps the result's other fields, such as pictures.
func (gemini) WithResult(raw string, r abi.ToolResult) string {
	c, _ := readGeminiContent(gjson.Parse(raw)) // it passed Parse
	at := c.resultOf(r.CallID)
	if at < 0 {
		return raw
	}
	part := &c.parts[c.results[at].part]
	*part = set(*part, protoKey(*part, "functionResponse")+".response", geminiResponse(r))
	return set(raw, "parts", array(c.parts))
}

// resultOf finds the result for an id that is on the wire, or for one of ours, which tells its call's name and place.
func (c *geminiContent) resultOf(id string) int {
	if at := slices.IndexFunc(c.results, func(r geminiResult) bool { return r.CallID == id }); at >= 0 {
		return at
	}
	named := func(r geminiResult) bool { return strings.HasPrefix(id, r.name+"-") }
	if at, err := strconv.ParseUint(id[strings.LastIndexByte(id, '-')+1:], 10, 31); err == nil && int(at) < len(c.results) && named(c.results[at]) {
		return int(at)
	}
	if len(c.results) == 1 && c.results[0].CallID == "" {
		return 0
	}
	return slices.IndexFunc(c.results, named)
}

// WithoutThinking keeps the parts beside the thoughts, and takes their signatures off.
func (gemini) WithoutThinking(raw string) string {
	var kept []string
	for _, part := range gjson.Get(raw, "parts").Array() {
		if !part.Get("thought").Bool() {
			kept = append(kept, protoRemove(part.Raw, "thoughtSignature"))
		}
	}
	if slices.Equal(kept, rawItems(gjson.Get(raw, "parts"))) {
		return raw
	}
	return geminiMessage("model", kept)
}

func (f gemini) WriteReply(r *Request, reply *Reply) string {
	u := reply.Usage
	chunk := func(parts []string, last bool) string {
		finish, usage := "", ""
		if last {
			finish = `,"finishReason":"STOP"`
			usage = fmt.Sprintf(`,"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}`, u.InputTokens, u.OutputTokens, u.Tokens())
		}
		return fmt.Sprintf(`{"candidates":[{"content":%s%s,"index":0}]%s,"modelVersion":%s,"responseId":"reply-%d"}`,
			geminiMessage("model", parts), finish, usage, Quote(r.Model), len(r.Messages))
	}
	if !r.Stream {
		return chunk(f.parts(reply.Message), true)
	}
	var parts []string
	for _, s := range splitInTwo(reply.Message.Text) {
		parts = append(parts, geminiText(s))
	}
	if parts = append(parts, f.parts(abi.Message{ToolCalls: reply.Message.ToolCalls})...); len(parts) == 0 {
		parts = []string{geminiText(placeholder)}
	}
	var b strings.Builder
	for i := range parts {
		line := gjson.Get(chunk(parts[i:i+1], i == len(parts)-1), "@ugly").Raw // arguments may span lines
		b.WriteString("data: " + line + "\r\n\r\n")
	}
	return b.String()
}

func (gemini) AsStream(body string) string { return "data: " + oneLine(body) + "\r\n\r\n" }

var geminiStatuses = map[int]string{
	400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 413: "INVALID_ARGUMENT",
	429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 502: "UNAVAILABLE", 503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED",
}

func (gemini) WriteError(status int, message string) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":"%s"}}`, status, Quote(message), cmp.Or(geminiStatuses[status], "UNKNOWN"))
}

// WriteStreamError writes bare JSON and no event, since Google's JavaScript client sees an error only in that shape,
// and only by its code.
func (f gemini) WriteStreamError(e *Fault) string {
	line := e.asLine(f)
	if gjson.Get(line, "error.code").Num < http.StatusBadRequest {
		line = f.WriteError(e.Status, e.Message)
	}
	return line + "\n"
}
