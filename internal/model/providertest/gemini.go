package providertest

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// gemini is Google's generateContent.
type gemini struct{}

var (
	thoughtSignature = base64.StdEncoding.EncodeToString([]byte("a thought that the server signed"))
	// skipSignature is the stand-in signature that Google documents for a call that the model did not make.
	skipSignature = "skip_thought_signature_validator"
)

func (gemini) checkAccess(r *Request) *refusal {
	if r.HTTP.Header.Get("X-Goog-Api-Key") != Key && r.HTTP.URL.Query().Get("key") != Key {
		return invalid("API key not valid. Please pass a valid API key.").at("", "API_KEY_INVALID")
	}
	if !inWords(r.Format, r.traits.formats) {
		return invalid("models/%s is not found for API version v1beta, or is not supported for generateContent.", r.Model).withStatus(http.StatusNotFound)
	}
	return nil
}

func (gemini) errorBody(e *refusal) object {
	detail := object{"code": e.status, "message": e.message, "status": map[int]string{400: "INVALID_ARGUMENT", 404: "NOT_FOUND"}[e.status]}
	if e.code != "" {
		detail["details"] = []object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": e.code, "domain": "googleapis.com"}}
	}
	return object{"error": detail}
}

func (gemini) tooLong(tokens, limit int) *refusal {
	return invalid("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, limit)
}

func (g gemini) check(r *Request) *refusal {
	return firstRefusal(r, g.checkConfig, g.checkTools, g.checkTurns, g.checkSignatures)
}

func (gemini) checkConfig(r *Request) *refusal {
	config := r.json.Get("generationConfig")
	level, limit := config.Get("thinkingConfig.thinkingLevel").Str, config.Get("maxOutputTokens").Int()
	const known = "model contents tools toolConfig safetySettings systemInstruction generationConfig cachedContent serviceTier store"
	switch unknown := unknownField(r.json, known); {
	case unknown != "":
		return invalid("Invalid JSON payload received. Unknown name %q: Cannot find field.", unknown)
	case level != "" && config.Get("thinkingConfig.thinkingBudget").Exists():
		return invalid("You can only set only one of thinking budget and thinking level.")
	case level != "" && r.traits.efforts == "":
		return invalid("Thinking level is not supported for this model.")
	case level != "" && !inWords(strings.ToLower(level), r.traits.efforts):
		return invalid("Thinking level %s is not supported for this model. Please retry with other thinking level.", strings.ToUpper(level))
	case limit > r.traits.maxOutput:
		return invalid("Unable to submit request because it has a maxOutputTokens value of %d but the supported range is from 1 (inclusive) to %d (exclusive).",
			limit, r.traits.maxOutput+1)
	}
	return nil
}

// checkTools refuses JSON Schema keywords under "parameters", which takes only a subset of OpenAPI, unlike "parametersJsonSchema".
func (gemini) checkTools(r *Request) *refusal {
	for i, tool := range r.json.Get("tools").Array() {
		for j, function := range tool.Get("functionDeclarations").Array() {
			for key := range function.Get("parameters").ForEach {
				if inWords(key.Str, "additionalProperties $schema $defs const") {
					return invalid("Invalid JSON payload received. Unknown name %q at 'tools[%d].function_declarations[%d].parameters': Cannot find field.", key.Str, i, j)
				}
			}
		}
	}
	return nil
}

func countParts(content gjson.Result, kind string) int {
	return len(content.Get("parts.#." + kind).Array())
}

func (gemini) checkTurns(r *Request) *refusal {
	contents := r.json.Get("contents").Array()
	if len(contents) == 0 {
		return invalid("* GenerateContentRequest.contents: contents is not specified")
	}
	calls := 0 // the number of calls in the previous turn
	for i, content := range contents {
		results := countParts(content, "functionResponse")
		switch {
		case len(content.Get("parts").Array()) == 0:
			return invalid("* GenerateContentRequest.contents[%d].parts: contents.parts must not be empty.", i)
		case results > 0 && calls == 0:
			return invalid("Please ensure that function response turn comes immediately after a function call turn.")
		case results != calls:
			return invalid("Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.")
		}
		calls = countParts(content, "functionCall")
		if calls > 0 && (i == 0 || contents[i-1].Get("role").Str == "model") {
			return invalid("Please ensure that function call turn comes immediately after a user turn or after a function response turn.")
		}
	}
	if contents[len(contents)-1].Get("role").Str == "model" {
		return invalid("Requests ending with a model turn are not supported.")
	}
	return nil
}

// checkSignatures requires a thought signature on the first call of each model turn since the user last spoke, from Gemini 3 on.
func (gemini) checkSignatures(r *Request) *refusal {
	valid := []string{thoughtSignature, skipSignature, base64.StdEncoding.EncodeToString([]byte(skipSignature))}
	for i, content := range slices.Backward(r.json.Get("contents").Array()) {
		if content.Get("role").Str != "model" && countParts(content, "functionResponse") == 0 {
			break
		}
		call := content.Get("parts.#(functionCall)")
		signed := call.Get("thoughtSignature").Str
		if call.Exists() && signed == "" && r.traits.efforts != "" {
			return invalid("Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly. "+
				"Additional data, function call `default_api:%s` , position %d.", call.Get("functionCall.name").Str, i+1)
		}
		if signed != "" && !slices.Contains(valid, signed) {
			return invalid("Corrupted thought signature.")
		}
	}
	return nil
}

func (gemini) prompt(r *Request) []segment {
	return slices.Concat(segmentsOf("tool", r.json.Get("tools")), segmentsOf("system", r.json.Get("systemInstruction")),
		segmentsOf("turn", r.json.Get("contents")))
}

// reply implements [service]. It puts a thought signature on the first tool call, or on the last part if there is no call.
func (gemini) reply(r *Request, scripted gjson.Result, u usage) object {
	candidate := object{"index": 0}
	switch r.Ending {
	case Finished:
		var parts []object
		for _, part := range scripted.Get("candidates.0.content.parts").Array() {
			parts = append(parts, fields(part))
		}
		signed := slices.IndexFunc(parts, func(part object) bool { return part["functionCall"] != nil })
		if signed < 0 {
			signed = len(parts) - 1
		}
		parts[signed]["thoughtSignature"] = thoughtSignature
		candidate["content"], candidate["finishReason"] = object{"role": "model", "parts": parts}, "STOP"
	case Cut:
		candidate["content"], candidate["finishReason"] = object{"role": "model"}, "MAX_TOKENS"
	case Declined:
		candidate["finishReason"] = "SAFETY"
	}
	reply := with(scripted, "candidates", []object{candidate})
	reply["usageMetadata"] = object{
		"promptTokenCount": u.input, "cachedContentTokenCount": u.read, "totalTokenCount": u.input + u.output,
		"candidatesTokenCount": u.output - reasoningTokens, "thoughtsTokenCount": reasoningTokens,
	}
	return reply
}

// stream makes an event of each part of reply. As with the real service, each has a token count and only the last count is right.
func (gemini) stream(_ *Request, reply gjson.Result) (events []string) {
	emit := func(chunk object) { events = append(events, "data: "+encode(chunk)+"\r\n\r\n") }
	parts := reply.Get("candidates.0.content.parts").Array()
	if len(parts) == 0 {
		emit(fields(reply))
		return events
	}
	for _, part := range parts {
		chunk := with(reply, "candidates", []object{{"index": 0, "content": object{"role": "model", "parts": []object{fields(part)}}}})
		early := reply.Get("usageMetadata.promptTokenCount").Int() + 7
		chunk["usageMetadata"] = object{"promptTokenCount": early, "totalTokenCount": early}
		emit(chunk)
	}
	last := with(reply.Get("candidates.0"), "content", object{"role": "model", "parts": []object{{"text": ""}}})
	emit(with(reply, "candidates", []object{last}))
	return events
}
