package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A service is one vendor's API.
type service interface {
	// checkAccess checks the headers, and that the model exists.
	checkAccess(r *Request) *refusal
	// check applies the rules for a request's body.
	check(r *Request) *refusal
	tooLong(tokens, limit int) *refusal
	errorBody(*refusal) object
	// prompt returns the request in the order in which it is cached.
	prompt(r *Request) []segment
	// reply adds to the script's reply what the real service would: reasoning, the ending and the usage.
	reply(r *Request, scripted gjson.Result, u usage) object
	// stream returns a whole reply as server-sent events.
	stream(r *Request, reply gjson.Result) []string
}

var services = map[string]service{"openai": chat{}, "openai-responses": responses{}, "anthropic": messages{}, "gemini": gemini{}}

// A refusal is an error reply. Only OpenAI's errors have a param and a code.
type refusal struct {
	status               int
	message, param, code string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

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

// unknownField returns a key of v that is not among the words of known, or "".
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

// fields returns a copy of a JSON object that can be changed.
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
		panic(err) // only plain values and valid JSON are passed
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
