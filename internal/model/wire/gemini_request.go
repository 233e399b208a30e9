package wire

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Gemini is Google's Gemini API. The request's path, and not its body, names the model and asks for a stream.
var Gemini Format = gemini{}

type gemini struct{}

var geminiAPI = API{
	Name: "gemini", Title: "Gemini", Origin: "https://generativelanguage.googleapis.com",
	Endpoint:       "/v1beta/models/{model}:generateContent",
	StreamEndpoint: "/v1beta/models/{model}:streamGenerateContent?alt=sse",
	CountEndpoint:  "/v1beta/models/{model}:countTokens", CountField: "totalTokens",
	BaseVar: "GOOGLE_GEMINI_BASE_URL", KeyVar: "GEMINI_API_KEY", KeyHeader: "X-Goog-Api-Key",
	keepAlive: "\n\n", // Google's JavaScript client stalls on an SSE comment
}

func (gemini) API() *API { return &geminiAPI }

func (gemini) Authorize(h http.Header, key string) { h.Set("X-Goog-Api-Key", key) }

func (f gemini) Parse(body string) (*Request, error) {
	// Refuse the other formats' fields that reach outside the request too, since routers that know those fields also serve this format.
	external := slices.Concat(externalFields, []string{"cachedContent", "store", "background"})
	r, err := newRequest(body, protoPick, slices.Concat(external, []string{
		"model", "serviceTier", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig",
	}))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(f.checkTop(r.top, external), f.readSystem(r), f.readContents(r), f.readTools(r)); err != nil {
		return nil, err
	}
	return r, nil
}

func (gemini) checkTop(top object, external []string) error {
	if err := checkExternal(top, external); err != nil {
		return err
	}
	if err := checkTier("serviceTier", top["serviceTier"]); err != nil {
		return err
	}
	if !isSet(top["generationConfig"]) {
		return nil
	}
	routing := []string{"routingConfig", "modelSelectionConfig", "modelConfig"}
	config, err := protoPick(top["generationConfig"], append(routing, "candidateCount", "temperature", "maxOutputTokens", "thinkingConfig")...)
	if err != nil {
		return fmt.Errorf("generationConfig: %w", err)
	}
	if n := config["candidateCount"]; isSet(n) && n.Num != 1 && n.Str != "1" {
		return errors.New(`"candidateCount" must be 1: hooks and budgets count one reply to a call`)
	}
	return checkExternal(config, routing)
}

func (gemini) readSystem(r *Request) error {
	if v := r.top["systemInstruction"]; isSet(v) {
		c, err := readGeminiContent(v)
		if err != nil {
			return fmt.Errorf("systemInstruction: %w", err)
		}
		r.System = c.message().Text
	}
	return nil
}

func (gemini) readContents(r *Request) error {
	if !isSet(r.top["contents"]) {
		return errors.New(`"contents" must hold at least one message`)
	}
	var pending geminiPendingCalls
	return protoEach(r.top, "contents", func(v gjson.Result) error {
		c, err := readGeminiContent(v)
		if err != nil {
			return err
		}
		pending.pair(c)
		r.Messages = append(r.Messages, Message{c.message(), v.Raw})
		return nil
	})
}

// readTools adds each declared function to r.Tools. It refuses any other field of a tool, which would make the provider run a tool.
func (gemini) readTools(r *Request) error {
	return protoEach(r.top, "tools", func(v gjson.Result) error {
		tool, err := protoPick(v, "functionDeclarations")
		if err != nil {
			return err
		}
		for key, value := range v.ForEach {
			if key.Str != "functionDeclarations" && key.Str != "function_declarations" && value.Type != gjson.Null {
				return hostedToolError(key)
			}
		}
		return protoEach(tool, "functionDeclarations", func(v gjson.Result) error {
			function, err := protoPick(v, "name")
			r.Tools = append(r.Tools, Tool{function["name"].Str, v.Raw})
			return err
		})
	})
}

// A geminiContent is a decoded message, or as much of a streamed reply as has arrived.
type geminiContent struct {
	role    abi.Role
	parts   []string // the raw JSON of every part
	texts   []string
	calls   []geminiCall
	results []geminiResult
}

type geminiCall struct {
	abi.ToolCall
	generatedID bool // whether the call had no id, so that [geminiContent.addCall] generated one
}

type geminiResult struct {
	abi.ToolResult
	name string      // the name of the function
	part int         // the index in geminiContent.parts
	call *geminiCall // the call that this result answers, set by [geminiPendingCalls.pair]
}

func readGeminiContent(v gjson.Result) (*geminiContent, error) {
	c := &geminiContent{}
	return c, c.add(v)
}

func (c *geminiContent) add(v gjson.Result) error {
	content, err := protoPick(v, "role", "parts")
	if err != nil {
		return err
	}
	switch strings.ToLower(content["role"].Str) {
	case "model", "assistant":
		c.role = abi.RoleAssistant
	case "system":
		c.role = abi.RoleSystem
	default:
		c.role = abi.RoleUser
	}
	return protoEach(content, "parts", c.addPart)
}

func (c *geminiContent) addPart(v gjson.Result) error {
	part, err := protoPick(v, "text", "thought", "functionCall", "functionResponse", "fileData")
	if err != nil {
		return err
	}
	c.parts = append(c.parts, v.Raw)
	if isSet(part["fileData"]) {
		return notInlineError("fileData")
	}
	if text := part["text"].Str; text != "" && !part["thought"].Bool() {
		c.texts = append(c.texts, text)
	}
	if isSet(part["functionCall"]) {
		if err := c.addCall(part["functionCall"]); err != nil {
			return err
		}
	}
	if isSet(part["functionResponse"]) {
		return c.addResult(part["functionResponse"])
	}
	return nil
}

// addCall adds a function call. A call without an id gets an id derived from this message alone, so that the call has the same id
// in the reply and in the later requests that repeat it.
func (c *geminiContent) addCall(v gjson.Result) error {
	f, err := protoPick(v, "id", "name", "args")
	call := geminiCall{ToolCall: abi.ToolCall{ID: f["id"].Str, Name: f["name"].Str, Arguments: rawObject(f["args"])}}
	if call.ID == "" {
		call.generatedID = true
		call.ID = fmt.Sprintf("%s-%08x-%d", call.Name, crc32.ChecksumIEEE([]byte(call.Arguments)), len(c.calls))
	}
	c.calls = append(c.calls, call)
	return err
}

func (c *geminiContent) addResult(v gjson.Result) error {
	f, err := protoPick(v, "id", "name", "response", "parts")
	if err != nil {
		return err
	}
	result := geminiResult{ToolResult: geminiOutput(f["response"]), name: f["name"].Str, part: len(c.parts) - 1}
	result.CallID = f["id"].Str
	c.results = append(c.results, result)
	return protoEach(f, "parts", func(v gjson.Result) error {
		media, err := protoPick(v, "fileData")
		if isSet(media["fileData"]) {
			return notInlineError("fileData")
		}
		return err
	})
}

// geminiOutput decodes a function's response as the API does: a lone "output" or "error" string, or else the whole object.
func geminiOutput(response gjson.Result) abi.ToolResult {
	r, fields := abi.ToolResult{Output: response.Raw}, 0
	for key, value := range response.ForEach {
		r.IsError = r.IsError || key.Str == "error" && isSet(value)
		fields++
		if fields == 1 && value.Type == gjson.String && (key.Str == "output" || key.Str == "error") {
			r.Output = value.Str
		} else {
			r.Output = response.Raw
		}
	}
	return r
}

func (c *geminiContent) message() abi.Message {
	m := abi.Message{Role: c.role, Text: strings.Join(c.texts, "\n")}
	for _, call := range c.calls {
		m.ToolCalls = append(m.ToolCalls, call.ToolCall)
	}
	for _, result := range c.results {
		m.ToolResults = append(m.ToolResults, result.ToolResult)
	}
	return m
}

// geminiPendingCalls holds the calls of the latest model message that have no result yet.
type geminiPendingCalls []geminiCall

// pairWindow is how many unanswered calls are searched for the one that a result belongs to, which is nearly always the first.
const pairWindow = 256

// pair links each of c's results to a pending call: the one with the same id, or else the first with the same name.
// If c is a model message, its own calls become the pending ones.
func (w *geminiPendingCalls) pair(c *geminiContent) {
	for i := range c.results {
		r, near := &c.results[i], (*w)[:min(len(*w), pairWindow)]
		at := slices.IndexFunc(near, func(call geminiCall) bool { return call.ID == r.CallID })
		if at < 0 {
			at = slices.IndexFunc(near, func(call geminiCall) bool { return call.Name == r.name && (call.generatedID || r.CallID == "") })
		}
		if at >= 0 {
			r.call, r.CallID = new(near[at]), near[at].ID
			copy(near[1:], near[:at]) // remove the call by shifting only those before it
			*w = (*w)[1:]
		}
	}
	if c.role == abi.RoleAssistant {
		*w = slices.Clone(c.calls)
	}
}
