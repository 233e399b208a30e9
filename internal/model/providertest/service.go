package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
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
	// prompt splits the request into segments, in the order in which the vendor caches them.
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

// firstRefusal applies rules in order, until one refuses.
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
