package providertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A service imitates one vendor's API.
type service interface {
	// checkAccess checks the key and the other headers, and that the model exists.
	checkAccess(r *Request) *refusal
	// check applies the vendor's rules for a request's body.
	check(r *Request) *refusal
	tooLong(tokens, limit int) *refusal
	errorBody(*refusal) object
	// prompt splits the request into its tools and content blocks, in the order in which the vendor caches them.
	prompt(r *Request) []segment
	// reply adds to the script's reply what the real service would: reasoning, the finish reason and the usage.
	reply(r *Request, scripted gjson.Result, u usage) object
	// stream converts a whole reply into server-sent events.
	stream(r *Request, reply gjson.Result) []string
}

// services holds the imitation of each wire format, by the format's name.
var services = map[string]service{"openai": chat{}, "openai-responses": responses{}, "anthropic": messages{}, "gemini": gemini{}}

// A refusal is an error response. param is used only in OpenAI's errors, and code in OpenAI's and Google's.
type refusal struct {
	status               int
	message, param, code string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

// at sets the request parameter that the refusal is about, and its error code.
func (e *refusal) at(param, code string) *refusal {
	e.param, e.code = param, code
	return e
}

func (e *refusal) withStatus(status int) *refusal {
	e.status = status
	return e
}

// firstRefusal applies rules to r in order, and returns the first error response, or nil if all of them pass.
func firstRefusal(r *Request, rules ...func(*Request) *refusal) *refusal {
	for _, rule := range rules {
		if refused := rule(r); refused != nil {
			return refused
		}
	}
	return nil
}

// unknownField returns a key of v that is not in the space-separated list known, or "".
func unknownField(v gjson.Result, known string) string {
	for key := range v.ForEach {
		if !inWords(key.Str, known) {
			return key.Str
		}
	}
	return ""
}

func inWords(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

type object = map[string]any

// fields copies a JSON object's fields into a map that the caller may change.
func fields(v gjson.Result) object {
	o := object{}
	for key, value := range v.ForEach {
		o[key.Str] = json.RawMessage(value.Raw)
	}
	return o
}

// with returns a copy of a JSON object with one field set.
func with(v gjson.Result, key string, value any) object {
	o := fields(v)
	o[key] = value
	return o
}

func encode(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // this cannot happen, since callers pass only plain values and valid JSON
	}
	return string(text)
}

// namedEvent returns a server-sent event that is named after its type.
func namedEvent(kind string, data object) string {
	data["type"] = kind
	return "event: " + kind + "\ndata: " + encode(data) + "\n\n"
}

// splitInTwo cuts a text in two, so that a client has deltas to join.
func splitInTwo(text string) []string {
	runes := []rune(text)
	if len(runes) == 0 {
		return nil
	}
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// traits describe what a model accepts. Each list is a string of words with spaces between them.
type traits struct {
	// formats lists the wire formats in which the model is served.
	formats   string
	maxOutput int64
	// efforts lists the reasoning efforts that the model accepts, if any. defaultEffort applies to a request that sets none.
	efforts, defaultEffort string
	// minCached is the shortest prompt prefix, in tokens, that is cached. If marksCache is true, the prefix must end in a cache_control.
	minCached  int
	marksCache bool

	// toolsNeedResponses is true if Chat Completions accepts function tools only at the effort "none".
	toolsNeedResponses bool
	// routed is true for a model behind OpenRouter, which ignores parameters that the model does not accept.
	routed bool

	// thinking lists the values of thinking.type that a Claude model takes.
	thinking string
	// bindsThinking is true for the Claude models that think by default, and bind each thinking block to the prompt before it. They
	// also accept system messages in mid-conversation, and accept neither a temperature nor a prefilled reply.
	bindsThinking bool
}

func gpt(efforts, defaultEffort string) traits {
	return traits{
		formats: "openai openai-responses", maxOutput: 128_000, minCached: 1024,
		efforts: efforts, defaultEffort: defaultEffort, toolsNeedResponses: true,
	}
}

func claude(thinking string) traits {
	return traits{
		formats: "anthropic", maxOutput: 128_000, minCached: 512, marksCache: true,
		efforts: "low medium high xhigh max", thinking: thinking, bindsThinking: true,
	}
}

func gemini3(levels string) traits {
	return traits{formats: "gemini", maxOutput: 65_536, minCached: 4096, efforts: levels}
}

// models lists the only models that a server knows, with LiteLLM 1.115's figures. Older models are there because their rules differ.
var models = map[string]traits{
	"gpt-6.3-astra": gpt("low medium high xhigh max", "medium"),
	"gpt-6.2-sol":   gpt("low medium high xhigh max", "medium"),
	"gpt-6.1-terra": gpt("none low medium high xhigh max", "medium"),
	"gpt-6-luna":    gpt("none low medium high xhigh max", "medium"),
	"gpt-5.6":       gpt("none low medium high xhigh", "medium"),
	"gpt-5.5":       gpt("none low medium high xhigh", "none"),
	"gpt-5.4":       gpt("none low medium high xhigh", "none"),
	"gpt-5.4-mini":  gpt("none low medium high xhigh", "none"),
	"gpt-4o":        {formats: "openai openai-responses", maxOutput: 16_384, minCached: 1024},

	"claude-fable-5-2":  claude("adaptive"),
	"claude-opus-5-5":   claude("adaptive"),
	"claude-sonnet-5-5": claude("adaptive between_tools"),
	"claude-haiku-5-5":  claude("adaptive disabled"),
	"claude-haiku-4-5":  {formats: "anthropic", maxOutput: 64_000, minCached: 4096, marksCache: true, thinking: "enabled disabled"},

	"anthropic/claude-sonnet-5.5": {formats: "openai", maxOutput: 128_000, minCached: 512, marksCache: true, routed: true},

	"gemini-3.8-flash":       gemini3("low medium high"),
	"gemini-3.5-flash":       gemini3("minimal low medium high"),
	"gemini-3.1-pro-preview": gemini3("low medium high"),
	"gemini-2.5-flash-lite":  {formats: "gemini", maxOutput: 65_536, minCached: 2048},
}

// openAI holds the rules that Chat Completions and Responses share.
type openAI struct{}

const declined = "I can't help with that."

var plainName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (openAI) checkAccess(r *Request) *refusal {
	if r.HTTP.Header.Get("Authorization") != "Bearer "+Key {
		return invalid("Incorrect API key provided. You can find your API key at https://platform.openai.com/account/api-keys.").
			at("", "invalid_api_key").withStatus(http.StatusUnauthorized)
	}
	if !inWords(r.Format, r.traits.formats) {
		return invalid("The model `%s` does not exist or you do not have access to it.", r.Model).
			at("", "model_not_found").withStatus(http.StatusNotFound)
	}
	return nil
}

func (openAI) errorBody(e *refusal) object {
	detail := object{"message": e.message, "type": "invalid_request_error", "param": nil, "code": nil}
	if e.param != "" {
		detail["param"] = e.param
	}
	if e.code != "" {
		detail["code"] = e.code
	}
	return object{"error": detail}
}

// checkParameters checks a request's top-level fields. known lists the allowed fields, and effort and limit are the paths of the
// reasoning effort and of the cap on output tokens.
func (openAI) checkParameters(r *Request, known, effort, limit string) *refusal {
	level := r.json.Get(effort).Str
	temperature := r.json.Get("temperature")
	switch unknown := unknownField(r.json, known); {
	case unknown != "":
		return invalid("Unknown parameter: '%s'.", unknown).at(unknown, "unknown_parameter")
	case level != "" && r.traits.efforts == "":
		return invalid("Unsupported parameter: '%s' is not supported with this model.", effort).at(effort, "unsupported_parameter")
	case level != "" && !inWords(level, r.traits.efforts):
		return invalid("Unsupported value: '%s' does not support '%s' with this model. Supported values are: '%s'.",
			effort, level, strings.ReplaceAll(r.traits.efforts, " ", "', '")).at(effort, "unsupported_value")
	case temperature.Type == gjson.Number && temperature.Num != 1 && reasons(r, effort):
		return invalid("Unsupported parameter: 'temperature' is not supported with this model.").at("temperature", "unsupported_parameter")
	case r.json.Get(limit).Int() > r.traits.maxOutput:
		return invalid("%s is too large: %d. This model supports at most %d completion tokens, whereas you provided %[2]d.",
			limit, r.json.Get(limit).Int(), r.traits.maxOutput).at(limit, "invalid_value")
	}
	return nil
}

// reasons reports whether the model will reason on r. effort is the JSON path of the request's reasoning effort.
func reasons(r *Request, effort string) bool {
	return r.traits.efforts != "" && cmp.Or(r.json.Get(effort).Str, r.traits.defaultEffort) != "none"
}

func badName(param string) *refusal {
	return invalid("Invalid '%s': string does not match pattern. Expected a string that matches the pattern '%s'.", param, plainName).
		at(param, "invalid_value")
}
