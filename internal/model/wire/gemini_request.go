package wire

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Gemini is Google's Gemini API. Its path names the model and asks for a stream.
var Gemini Format = gemini{}

type gemini struct{}

var geminiAPI = API{
	Name: "gemini", Origin: "https://generativelanguage.googleapis.com",
	Endpoint:       "/v1beta/models/{model}:generateContent",
	keepAlive:      "\n\n", // Google's JavaScript client stalls on a comment
	StreamEndpoint: "/v1beta/models/{model}:streamGenerateContent?alt=sse",
	CountEndpoint:  "/v1beta/models/{model}:countTokens", CountField: "totalTokens",
	BaseVar: "GOOGLE_GEMINI_BASE_URL", KeyVar: "GEMINI_API_KEY",
}

func (gemini) API() *API { return &geminiAPI }

func (gemini) Authorize(h http.Header, key string) { h.Set("X-Goog-Api-Key", key) }

var (
	// geminiReaching has the fields of routers too, since some of them serve this format.
	geminiReaching      = slices.Concat(externalFields, []string{"cachedContent", "store", "background"})
	geminiRoutingFields = []string{"routingConfig", "modelSelectionConfig", "modelConfig"}

	geminiTop = protoFields(slices.Concat(geminiReaching,
		[]string{"model", "serviceTier", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig"})...)
	geminiGeneration = protoFields(slices.Concat(geminiRoutingFields,
		[]string{"candidateCount", "temperature", "maxOutputTokens", "thinkingConfig"})...)
	geminiTool  = protoFields("functionDeclarations")
	geminiNamed = protoFields("name")
)

func (f gemini) Parse(body string) (*Request, error) {
	body, err := strictJSON(body)
	if err != nil {
		return nil, err
	}
	top, err := geminiTop.pick(gjson.Parse(body))
	if err != nil {
		return nil, err
	}
	r := &Request{Body: body, top: top}
	if err := errors.Join(f.checkTop(top), f.readSystem(r), f.readContents(r), f.readTools(r)); err != nil {
		return nil, err
	}
	return r, nil
}

func (gemini) checkTop(top object) error {
	if err := cmp.Or(checkExternal(top, geminiReaching), checkTier("serviceTier", top["serviceTier"])); err != nil || !isSet(top["generationConfig"]) {
		return err
	}
	config, err := geminiGeneration.pick(top["generationConfig"])
	if err != nil {
		return fmt.Errorf("generationConfig: %w", err)
	}
	if n := config["candidateCount"]; isSet(n) && n.Num != 1 && n.Str != "1" {
		return errors.New(`"candidateCount" must be 1: hooks and budgets count one reply to a call`)
	}
	return checkExternal(config, geminiRoutingFields)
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
	var waiting geminiPendingCalls
	return protoEach(r.top, "contents", func(v gjson.Result) error {
		c, err := readGeminiContent(v)
		if err == nil {
			waiting.pair(c)
			r.Messages = append(r.Messages, Message{c.message(), v.Raw})
		}
		return err
	})
}

// readTools lists each function as a tool. Every other field of a tool names one that the provider runs.
func (gemini) readTools(r *Request) error {
	return protoEach(r.top, "tools", func(v gjson.Result) error {
		tool, err := geminiTool.pick(v)
		if err != nil {
			return err
		}
		for key, value := range v.ForEach {
			if geminiTool.spelled[key.Str] == "" && value.Type != gjson.Null {
				return hostedToolError(key)
			}
		}
		return protoEach(tool, "functionDeclarations", func(v gjson.Result) error {
			function, err := geminiNamed.pick(v)
			r.Tools = append(r.Tools, Tool{function["name"].Str, v.Raw})
			return err
		})
	})
}

var (
	geminiContentFields = protoFields("role", "parts")
	geminiPartFields    = protoFields("text", "thought", "functionCall", "functionResponse", "fileData")
	geminiCallFields    = protoFields("id", "name", "args")
	geminiResultFields  = protoFields("id", "name", "response", "parts")
	geminiMediaFields   = protoFields("fileData")

	geminiRoles = map[string]abi.Role{"model": abi.RoleAssistant, "assistant": abi.RoleAssistant, "system": abi.RoleSystem}
)

// geminiContent is a message, or as much of a reply as has arrived.
type geminiContent struct {
	role    abi.Role
	parts   []string // raw
	texts   []string
	calls   []geminiCall
	results []geminiResult
}

type geminiCall struct {
	abi.ToolCall
	generatedID bool // whether we made up the id
}

type geminiResult struct {
	abi.ToolResult
	name string
	part int
	call *geminiCall // once paired
}

func readGeminiContent(v gjson.Result) (*geminiContent, error) {
	c := &geminiContent{}
	return c, c.add(v)
}

func (c *geminiContent) add(v gjson.Result) error {
	content, err := geminiContentFields.pick(v)
	if err != nil {
		return err
	}
	c.role = cmp.Or(geminiRoles[strings.ToLower(content["role"].Str)], abi.RoleUser)
	return protoEach(content, "parts", c.addPart)
}

func (c *geminiContent) addPart(v gjson.Result) error {
	part, err := geminiPartFields.pick(v)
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
		err = c.addCall(part["functionCall"])
	}
	if isSet(part["functionResponse"]) && err == nil {
		err = c.addResult(part["functionResponse"])
	}
	return err
}

// addCall gives a call without an id one that depends on its message alone, so a reply and its echo agree on it.
func (c *geminiContent) addCall(v gjson.Result) error {
	f, err := geminiCallFields.pick(v)
	call := geminiCall{ToolCall: abi.ToolCall{ID: f["id"].Str, Name: f["name"].Str, Arguments: rawObject(f["args"])}}
	if call.ID == "" {
		call.generatedID = true
		call.ID = fmt.Sprintf("%s-%08x-%d", call.Name, crc32.ChecksumIEEE([]byte(call.Arguments)), len(c.calls))
	}
	c.calls = append(c.calls, call)
	return err
}

func (c *geminiContent) addResult(v gjson.Result) error {
	f, err := geminiResultFields.pick(v)
	if err != nil {
		return err
	}
	result := geminiResult{ToolResult: geminiOutput(f["response"]), name: f["name"].Str, part: len(c.parts) - 1}
	result.CallID = f["id"].Str
	c.results = append(c.results, result)
	return protoEach(f, "parts", func(v gjson.Result) error {
		media, err := geminiMediaFields.pick(v)
		if isSet(media["fileData"]) {
			return notInlineError("fileData")
		}
		return err
	})
}

// geminiOutput reads a result as the API does: "output" or "error" if that is all, and otherwise the whole object.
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

// geminiPendingCalls holds the latest calls that have no result yet.
type geminiPendingCalls []geminiCall

// pairWindow bounds the search for a result's call, which is nearly always the first that waits.
const pairWindow = 256

// pair gives each of c's results the id of its call: the one with the same id, or else the first with the same name.
func (w *geminiPendingCalls) pair(c *geminiContent) {
	for i := range c.results {
		r, near := &c.results[i], (*w)[:min(len(*w), pairWindow)]
		at := slices.IndexFunc(near, func(call geminiCall) bool { return call.ID == r.CallID })
		if at < 0 {
			at = slices.IndexFunc(near, func(call geminiCall) bool { return call.Name == r.name && (call.generatedID || r.CallID == "") })
		}
		if at >= 0 {
			r.call, r.CallID = new(near[at]), near[at].ID
			copy(near[1:], near[:at])
			*w = (*w)[1:]
		}
	}
	if c.role == abi.RoleAssistant {
		*w = slices.Clone(c.calls)
	}
}
