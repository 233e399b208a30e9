// Package wire reads and edits the JSON that model providers speak. It never translates between providers:
// what it does not know stays as it was written.
package wire

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Formats lists every format.
var Formats = []Format{OpenAI, Responses, Anthropic, Gemini}

// Format is one provider's API. A raw string is JSON in that format.
type Format interface {
	API() *API
	// Authorize adds the key, and any other header that the provider requires.
	Authorize(h http.Header, key string)

	// Parse reads an untrusted request's body. Its error says why the request may not go to a provider.
	// Only [ParseAt] knows what the path says.
	Parse(body string) (*Request, error)
	// Rewrite returns r's body with e applied and every other byte kept.
	Rewrite(r *Request, e Edit) string
	// Compose writes a request's body.
	Compose(d Draft) string
	// Encode returns m as one raw message, or as several where the format needs that.
	Encode(m abi.Message) []string
	// WithResult returns a raw message with r in place of the text that it holds for the same call.
	WithResult(raw string, r abi.ToolResult) string
	// WithoutThinking returns one of the assistant's raw messages without its reasoning.
	WithoutThinking(raw string) string

	// ReadReply reads a reply that was not streamed. The error is a [*Fault] if the provider reported one.
	ReadReply(body string) (*Reply, error)
	// ReadStream starts to read the streamed reply to r.
	ReadStream(r *Request) Stream
	// Echo returns the raw message with which a client continues after the reply in body.
	Echo(body string) string
	// assemble returns the body in which a streamed reply's message would have come whole.
	assemble(events []gjson.Result) string
	// AsStream returns a reply that came whole as the events of a stream, with nothing lost.
	AsStream(body string) string

	// WriteReply answers r as the provider would, streamed if r asks for that.
	WriteReply(r *Request, reply *Reply) string
	// WriteError returns the body of an error with this HTTP status.
	WriteError(status int, message string) string
	// WriteStreamError returns the event that reports f in a stream whose status has already gone out.
	WriteStreamError(f *Fault) string
}

// Named returns the format with this [API.Name], or nil.
func Named(name string) Format {
	for _, f := range Formats {
		if f.API().Name == name {
			return f
		}
	}
	return nil
}

// Names lists the formats by [API.Name].
func Names() (names []string) {
	for _, f := range Formats {
		names = append(names, f.API().Name)
	}
	return names
}

// At returns the format that is served at this path, or nil.
func At(path string) Format {
	for _, f := range Formats {
		if _, _, ok := f.API().match(path); ok || f.API().Counts(path) {
			return f
		}
	}
	return nil
}

// API is where a provider's own SDK finds it.
type API struct {
	Name string
	// Origin + Base is the SDK's default base URL, and Endpoint is what the SDK adds to a base URL.
	// In an endpoint, {model} stands for the model's name.
	Origin, Base, Endpoint string
	// StreamEndpoint is set where a streamed call goes elsewhere. It may have a query.
	StreamEndpoint string
	// CountEndpoint is where a client asks how many tokens a request has, and CountField holds the answer.
	CountEndpoint, CountField string
	// BaseVar and KeyVar are the environment variables that the SDK reads.
	BaseVar, KeyVar string
	// Headers are the ones that a client may send through to the provider.
	Headers []string

	keepAlive string
}

// KeepAlive returns bytes that the clients' stream readers skip. The usual comment has no empty line after it, so it
// becomes part of the next event: an event with no data trips some readers.
func (a *API) KeepAlive() string { return cmp.Or(a.keepAlive, ":\n") }

// Target returns what the SDK adds to a base URL for a call.
func (a *API) Target(model string, stream bool) string {
	endpoint := a.Endpoint
	if stream {
		endpoint = cmp.Or(a.StreamEndpoint, endpoint)
	}
	return strings.Replace(endpoint, "{model}", url.PathEscape(model), 1)
}

// Path returns where a server that has no base path of its own takes a call.
func (a *API) Path(model string, stream bool) string { return a.Base + a.Target(model, stream) }

// Counts reports whether path asks for a count of tokens.
func (a *API) Counts(path string) bool {
	_, ok := a.matchEndpoint(a.CountEndpoint, path)
	return ok
}

// match reports whether path is a model call's, and what it says of that call.
func (a *API) match(path string) (model string, stream, ok bool) {
	if model, ok := a.matchEndpoint(a.StreamEndpoint, path); ok {
		return model, true, true
	}
	model, ok = a.matchEndpoint(a.Endpoint, path)
	return model, false, ok
}

func (a *API) matchEndpoint(endpoint, path string) (model string, ok bool) {
	pattern, _, _ := strings.Cut(a.Base+endpoint, "?")
	before, after, named := strings.Cut(pattern, "{model}")
	if !named {
		return "", endpoint != "" && path == pattern
	}
	model, starts := strings.CutPrefix(path, before)
	model, ends := strings.CutSuffix(model, after)
	return model, starts && ends && model != ""
}

// Request is a model call that passed every check.
type Request struct {
	// Body is what the client sent, with invalid UTF-8 repaired.
	Body   string
	Model  string
	Stream bool
	// System is the text of the system prompt, which is not among Messages.
	System   string
	Messages []Message
	Tools    []Tool

	top            object
	systemMessages []Message // the system prompt, where the format keeps it among the messages
}

// Message is one of a request's messages.
type Message struct {
	abi.Message
	// Raw may be several items with commas between them, where the format spreads one message over several.
	Raw string
}

// Tool is one of a request's tools.
type Tool struct{ Name, Raw string }

// Raws returns r's raw messages.
func (r *Request) Raws() []string { return raws(r.Messages) }

func raws(messages []Message) []string {
	out := make([]string, len(messages))
	for i, m := range messages {
		out[i] = m.Raw
	}
	return out
}

// SetResults puts other results in place of those that r's messages hold, in order, wherever replace gives one. It
// reports whether it did. r.Body stays as it is: [Edit.Messages] carries the change.
func (r *Request) SetResults(f Format, replace func(abi.ToolResult) (abi.ToolResult, bool)) (changed bool) {
	for i := range r.Messages {
		m := &r.Messages[i]
		for j, old := range m.ToolResults {
			if result, ok := replace(old); ok {
				m.ToolResults[j], m.Raw, changed = result, f.WithResult(m.Raw, result), true
			}
		}
	}
	return changed
}

// placeholder stands in for an empty message, which providers reject.
const placeholder = "(empty)"
