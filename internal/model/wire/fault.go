package wire

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// ErrMalformed is the error for a reply that is neither an answer nor an error in the provider's format.
var ErrMalformed = errors.New("the reply is cut or is not in the provider's format")

// errorTypes pairs the error types of Anthropic and OpenAI with HTTP statuses, since an error inside a stream has only a type.
var errorTypes = []struct {
	name   string
	status int
}{
	{"invalid_request_error", 400}, {"authentication_error", 401}, {"billing_error", 402}, {"permission_error", 403},
	{"not_found_error", 404}, {"request_too_large", 413}, {"rate_limit_error", 429}, {"timeout_error", 504}, {"overloaded_error", 529},
}

// errorStatus returns the HTTP status for an error type, or 0 if the type is unknown.
func errorStatus(name string) int {
	for _, t := range errorTypes {
		if t.name == name {
			return t.status
		}
	}
	return 0
}

// Fault is an error that a provider reported.
type Fault struct {
	Status  int
	Message string
	// Body is the error as the provider wrote it.
	Body  string
	codes []string // the error codes in the body, from every path in codePaths
}

func (f *Fault) Error() string { return f.Message }

// codePaths are the places in an error object where providers name the kind of error.
var codePaths = []string{
	"type", "code",
	"details.error_code",                     // Anthropic
	"innererror.code",                        // Azure
	"metadata.error_type", "metadata.reason", // OpenRouter
	"details.#.reason", "details.#.violations.#.quotaId|@flatten", // Google
}

// ReadFault reads the body of an error response. If status is 200, as for an error inside a stream, it infers the status from the body.
func ReadFault(status int, body string) *Fault {
	f := &Fault{Status: status, Message: strings.TrimSpace(body), Body: body}
	e := errorObject(body)
	f.Message = cmp.Or(e.Get("message").Str, e.Str, f.Message, http.StatusText(status))
	f.Message = f.Message[:min(len(f.Message), 2000)]
	for _, path := range codePaths {
		for _, code := range e.Get(path).Array() {
			f.codes = append(f.codes, code.Str)
		}
	}
	if status == http.StatusOK {
		f.Status = int(e.Get("code").Num)
		if f.Status < 400 || f.Status > 599 {
			f.Status = cmp.Or(errorStatus(e.Get("type").Str), http.StatusInternalServerError)
		}
	}
	if f.MalformedCall() { // some servers report this with the status 500, which an agent's client would take for an outage
		f.Status = http.StatusBadRequest
	}
	return f
}

// errorObject returns the JSON value in an error response's body that describes the error.
func errorObject(body string) gjson.Result {
	if list := gjson.Parse(body); list.IsArray() { // some of Google's endpoints wrap the error in a list
		body = list.Get("0").Raw
	}
	if !IsObject(body) {
		return gjson.Result{}
	}
	if e := gjson.Get(body, "error"); isSet(e) {
		return e
	}
	return gjson.Parse(body)
}

// RetryDelay returns how long the error's body asks a client to wait, or 0. Only Google puts a delay in the body.
func (f *Fault) RetryDelay() time.Duration {
	delay, _ := time.ParseDuration(errorObject(f.Body).Get("details.#(retryDelay).retryDelay").Str)
	return max(delay, 0)
}

// asLine returns the provider's error body as one line of JSON. If the body has no "error" object, it writes a new body in format.
func (f *Fault) asLine(format Format) string {
	if IsObject(f.Body) && gjson.Get(f.Body, "error").IsObject() {
		return oneLine(f.Body)
	}
	return format.WriteError(f.Status, f.Message)
}

// errorType returns the error type that OpenAI's and Anthropic's SDKs expect with an HTTP status.
func errorType(status int) string {
	for _, t := range errorTypes {
		if t.status == status {
			return t.name
		}
	}
	if status >= 500 {
		return "api_error"
	}
	return "invalid_request_error"
}

// A FaultKind says what a provider's error is about. A trial is graded only after [TooLong], [Moderated] or [BadCall], so an error
// that is not recognised gets a vaguer message, but never a wrong reward.
type FaultKind int

const (
	// Rejected is any error that fits none of the other kinds.
	Rejected FaultKind = iota
	// TooLong is a request that does not fit the model's context.
	TooLong
	// Moderated is a request or a reply that the provider's content policy has blocked.
	Moderated
	// BadCall means that the model wrote a tool call that the provider could not parse.
	BadCall
	// RateLimited means that too many calls are being made. A later retry can succeed.
	RateLimited
	// Unavailable is a temporary overload or timeout at the provider.
	Unavailable
	// ServerError is the HTTP status 500, which may be an outage or a failure on a single request.
	ServerError
	// Unpaid is an account that is out of credit, or at a limit on its spend or its daily quota.
	Unpaid
	// OverTier is a single request that is larger than the account's limit on tokens per minute.
	OverTier
	// BadKey is a key that the provider does not know, or that may not use the model.
	BadKey
	// NotFound is an unknown model or path.
	NotFound
	// Redirected is an HTTP redirect, which is never followed.
	Redirected
	// WrongFormat is a Chat Completions request with tools, for a model that takes tools only through Responses.
	WrongFormat
	// StaleThinking means that the history before a thinking block has changed. The gateway should have removed the block.
	StaleThinking
)

// Kind classifies the error: by its codes if the provider sends any, or else by its message, or else by its HTTP status.
func (f *Fault) Kind() FaultKind {
	status := f.Status
	switch {
	case status == http.StatusPaymentRequired && strings.Contains(f.Body, "in_flight_budget"): // OpenRouter's limit on parallel calls
		return RateLimited
	case status == http.StatusPaymentRequired || f.hasCode(unpaidCode) || f.says(unpaidWords):
		return Unpaid
	case (status == http.StatusTooManyRequests || status == http.StatusRequestEntityTooLarge) && f.says(overTierWords):
		return OverTier
	case status == http.StatusTooManyRequests:
		return RateLimited
	case f.MalformedCall():
		return BadCall
	case f.TooLong():
		return TooLong
	case status < 500 && (f.hasCode(moderatedCode) || f.says(moderatedWords)):
		return Moderated
	case f.NeedsResponses():
		return WrongFormat
	case strings.Contains(strings.ToLower(f.Message), "bound to a different conversation"):
		return StaleThinking
	case status == http.StatusUnauthorized || status == http.StatusForbidden || f.hasCode(keyCode):
		return BadKey
	case status == http.StatusNotFound || slices.Contains(f.codes, "model_not_found"):
		return NotFound
	case status == http.StatusInternalServerError:
		return ServerError
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status > http.StatusNotImplemented:
		return Unavailable
	case status >= 300 && status < 400:
		return Redirected
	}
	return Rejected
}

// The patterns whose names end in Code match an error's codes, and those that end in Words match its message in lower case.
var (
	unpaidCode     = text.LazyRegexp(`^(insufficient_quota|billing_\w+|budget_exceeded|credit_balance_exhausted|\w*(spend|usage)_limit_(reached|exceeded))$|PerDay`)
	unpaidWords    = text.LazyRegexp(`^(your credit balance is too low|you have reached your specified)`)
	overTierWords  = text.LazyRegexp(`^request (body )?too large for`)
	tooLargeWords  = text.LazyRegexp(`(request|prompt|input|payload|body)[\w ]{0,12} (too (large|long)|exceeds)|context (length|window|size|limit)`)
	responsesWords = text.LazyRegexp(`(use|using|only supported in) (the )?(/?v1/responses|responses api)`)
	streamWords    = text.LazyRegexp(`\bstream(ing|_options)?\b`)
	keyCode        = text.LazyRegexp(`^(invalid_api_key|API_KEY_\w+)$`)
	moderatedCode  = text.LazyRegexp(`^(content_filter|(bio|cyber)_policy|\w*(content|misalignment)_policy_violation|ResponsibleAIPolicyViolation|data_inspection_failed)$`)
	moderatedWords = text.LazyRegexp(`(input|prompt|content) was flagged|blocked by content filtering|rejected as a result of our safety system`)
	tooLongCode    = text.LazyRegexp(`^(context_length_exceeded|exceed_context_size_error|string_above_max_length|request_too_large)$`)
	tooLongWords   = text.LazyRegexp(`(prompt|input) is too long|maximum (context|prompt|input) length|exceeds the maximum number of tokens|` +
		`(exceed\w*|longer than) [\w' ]{0,30}context (length|window|size|limit)|context (length|window|size|limit)[\w ]{0,10} exceeded|reduce the length of the messages`)
)

func (f *Fault) hasCode(pattern func() *regexp.Regexp) bool {
	return slices.ContainsFunc(f.codes, pattern().MatchString)
}

func (f *Fault) says(pattern func() *regexp.Regexp) bool {
	return pattern().MatchString(strings.ToLower(f.Message))
}

// TooLong reports whether the request is too large for the model.
func (f *Fault) TooLong() bool {
	switch f.Status {
	case http.StatusRequestEntityTooLarge: // a body that is not JSON comes from a proxy, whose size limit is not the model's
		return f.hasCode(tooLongCode) || IsObject(f.Body) && f.says(tooLargeWords)
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError: // local servers answer 500
		return f.hasCode(tooLongCode) || f.says(tooLongWords)
	}
	return false
}

// MalformedCall reports whether the provider could not read a tool call that the model wrote.
func (f *Fault) MalformedCall() bool {
	return slices.Contains(f.codes, "tool_use_failed") || // Groq
		strings.HasPrefix(f.Message, "Failed to parse tool call arguments") // llama.cpp
}

// NeedsResponses reports whether the provider asks for the request to be sent in the Responses format.
func (f *Fault) NeedsResponses() bool {
	return (f.Status == http.StatusBadRequest || f.Status == http.StatusNotFound) && f.says(responsesWords)
}

// RefusesStreams reports whether the provider may have rejected the request because it asked for a stream. OpenAI does that
// for some models until an organisation is verified.
func (f *Fault) RefusesStreams() bool { return f.Kind() == Rejected && f.says(streamWords) }
