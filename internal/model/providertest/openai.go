package providertest

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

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

// reasons reports whether the model will reason, given the path of the request's effort.
func reasons(r *Request, effort string) bool {
	return r.traits.efforts != "" && cmp.Or(r.json.Get(effort).Str, r.traits.defaultEffort) != "none"
}

func badName(param string) *refusal {
	return invalid("Invalid '%s': string does not match pattern. Expected a string that matches the pattern '%s'.", param, plainName).
		at(param, "invalid_value")
}
