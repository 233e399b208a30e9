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

// geminiUnsigned is the stand-in signature that the API accepts on a call that none of its models wrote.
const geminiUnsigned = "skip_thought_signature_validator"

// geminiNameless is the start of each tool result that Encode writes, with an empty function name for [gemini.linkResults] to fill
// in. Its quotes are not escaped, so it cannot occur inside a JSON string.
const geminiNameless = `{"functionResponse":{"name":"",`

// Encode implements [Format]. A system message gets the user's role, since Gemini's history has no system role.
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
		if i == 0 { // Gemini signs only the first call of a message
			part = set(part, "thoughtSignature", Quote(geminiUnsigned))
		}
		parts = append(parts, part)
	}
	return parts
}

// linkResults fills in the function name of each tool result that Encode wrote, and merges all the results for one reply into one
// message. The API requires both, and Encode sees only one message at a time.
func (f gemini) linkResults(messages []string) []string {
	var out []string
	for i := 0; i < len(messages); i++ {
		out = append(out, messages[i])
		if i+1 < len(messages) && strings.Contains(messages[i+1], geminiNameless) {
			if parts, taken := f.mergeResults(messages[i], messages[i+1:]); taken > 0 {
				out = append(out, geminiMessage("user", parts))
				i += taken
			}
		}
	}
	return out
}

// mergeResults takes messages from the start of rest for as long as they answer calls in the message caller. It returns their
// parts, with the function names filled in, and the number of messages that it took.
func (gemini) mergeResults(caller string, rest []string) (parts []string, taken int) {
	c, _ := readGeminiContent(gjson.Parse(caller)) // cannot fail: every message here has passed Parse or comes from Encode
	pending := geminiPendingCalls(c.calls)
	for ; taken < len(rest) && len(pending) > 0; taken++ {
		c, _ := readGeminiContent(gjson.Parse(rest[taken]))
		if len(c.results) == 0 {
			break
		}
		pending.pair(c)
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
	return parts, taken
}

// WithResult implements [Format]. It keeps the other fields of the functionResponse, such as images.
func (gemini) WithResult(raw string, r abi.ToolResult) string {
	c, _ := readGeminiContent(gjson.Parse(raw)) // cannot fail: the message has already passed Parse
	at := c.resultOf(r.CallID)
	if at < 0 {
		return raw
	}
	part := &c.parts[c.results[at].part]
	*part = set(*part, protoKey(*part, "functionResponse")+".response", geminiResponse(r))
	return set(raw, "parts", array(c.parts))
}

// resultOf returns the index of the result for the call with this id, or -1. An id that [geminiContent.addCall] generated is not in
// the message, so it is matched by the function's name and the call's position, which the id contains.
func (c *geminiContent) resultOf(id string) int {
	if at := slices.IndexFunc(c.results, func(r geminiResult) bool { return r.CallID == id }); at >= 0 {
		return at
	}
	sameName := func(r geminiResult) bool { return strings.HasPrefix(id, r.name+"-") }
	position, err := strconv.ParseUint(id[strings.LastIndexByte(id, '-')+1:], 10, 31)
	if err == nil && int(position) < len(c.results) && sameName(c.results[position]) {
		return int(position)
	}
	if len(c.results) == 1 && c.results[0].CallID == "" {
		return 0
	}
	return slices.IndexFunc(c.results, sameName)
}

// WithoutThinking removes the parts that are thoughts, and the signatures on the other parts.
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
			usage = fmt.Sprintf(`,"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}`,
				u.InputTokens, u.OutputTokens, u.Tokens())
		}
		return fmt.Sprintf(`{"candidates":[{"content":%s%s,"index":0}]%s,"modelVersion":%s,"responseId":"reply-%d"}`,
			geminiMessage("model", parts), finish, usage, Quote(r.Model), len(r.Messages))
	}
	if !r.Stream {
		return chunk(f.parts(reply.Message), true)
	}
	parts := append(mapSlice(splitInTwo(reply.Message.Text), geminiText), f.parts(abi.Message{ToolCalls: reply.Message.ToolCalls})...)
	if len(parts) == 0 {
		parts = []string{geminiText(placeholder)}
	}
	var b strings.Builder
	for i := range parts {
		b.WriteString(f.AsStream(chunk(parts[i:i+1], i == len(parts)-1)))
	}
	return b.String()
}

func (gemini) AsStream(body string) string { return "data: " + oneLine(body) + "\r\n\r\n" }

func (gemini) WriteError(status int, message string) string {
	names := map[int]string{
		400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 413: "INVALID_ARGUMENT",
		429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 502: "UNAVAILABLE", 503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED",
	}
	return fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":"%s"}}`, status, Quote(message), cmp.Or(names[status], "UNKNOWN"))
}

// WriteStreamError writes bare JSON instead of a server-sent event, since Google's JavaScript client notices an error only in
// that shape, and only if its code is 400 or more.
func (f gemini) WriteStreamError(e *Fault) string {
	line := e.asLine(f)
	if gjson.Get(line, "error.code").Num < http.StatusBadRequest {
		line = f.WriteError(e.Status, e.Message)
	}
	return line + "\n"
}
