// Package wire reads and edits the JSON of the model providers' APIs. It never translates between formats, and whatever it does
// not understand stays as it was written.
//
// Each format (anthropic, gemini, openai, responses) implements [Format] in five files named after it:
//
//	NAME_request.go  describes the API, and checks and decodes a client's request
//	NAME_edit.go     rewrites a request, or composes a new one
//	NAME_reply.go    reads a provider's reply, whole or streamed
//	NAME_write.go    encodes messages, and writes replies and errors as the provider would
//	NAME_revise.go   changes what a reply says, and keeps its reasoning
//
// The files without a format's name are shared. To add a format, write those five files and list it in [Formats].
package wire

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Formats lists every API format. All lookups of a format, by name or by URL path, search this list.
var Formats = []Format{OpenAI, Responses, Anthropic, Gemini}

// A Format reads and writes the JSON of one provider's API. A "raw" message or tool is a string of JSON in that format.
type Format interface {
	// API describes the format's endpoints and environment variables.
	API() *API
	// Authorize adds the key to h, and any other header that the provider requires.
	Authorize(h http.Header, key string)
	// Parse reads the body of an untrusted request. Its error says why the request may not go to a provider.
	// Use [ParseAt] if the path is known, since Gemini names the model there.
	Parse(body string) (*Request, error)

	// Rewrite returns r's body with e applied. Other bytes are kept, except for a few fields that a format always sets, such as "store".
	Rewrite(r *Request, e Edit) string
	// Compose writes the body of a new request.
	Compose(d Draft) string

	// ReadReply reads a reply that was not streamed. The error is a [*Fault] if the provider reported one.
	ReadReply(body string) (*Reply, error)
	// ReadStream returns a reader for the events of the streamed reply to r.
	ReadStream(r *Request) Stream
	// Echo turns the body of a reply into the raw assistant message that a client sends back in its next request.
	Echo(body string) string
	// assemble joins the events of a stream into a body that Echo can read, as if the reply had not been streamed.
	assemble(events []gjson.Result) string

	// Encode returns m as one raw message, or as several where the format needs that.
	Encode(m abi.Message) []string
	// WithResult returns the raw message with r in place of its result for the same tool call.
	WithResult(raw string, r abi.ToolResult) string
	// WithoutThinking returns a raw assistant message without its reasoning.
	WithoutThinking(raw string) string
	// Revise returns echo, a raw assistant message, with m's text and tool calls. It keeps the reasoning that the provider accepts
	// before those. r is the request that echo answers, and may be empty.
	Revise(r *Request, echo string, m abi.Message) string
	// writeRevised answers r with a raw assistant message from Revise, and with reply's model, finish and usage. id is unique to it.
	writeRevised(r *Request, id, raw string, reply *Reply) string
	// forbidCalls returns a request's body with the field that lets the model call none of the tools.
	forbidCalls(body string) string
	// WriteReply answers r as the provider would, as a stream if r asks for one.
	WriteReply(r *Request, reply *Reply) string
	// AsStream converts the body of a reply that was not streamed into the events of a stream, with nothing lost.
	AsStream(body string) string
	// WriteError returns the body of an error with this HTTP status.
	WriteError(status int, message string) string
	// WriteStreamError returns the event that reports f in a stream whose HTTP status has already been sent.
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

// Names returns the [API.Name] of every format.
func Names() (names []string) {
	for _, f := range Formats {
		names = append(names, f.API().Name)
	}
	return names
}

// At returns the format that is served at this path, or nil.
func At(path string) Format {
	for _, f := range Formats {
		if _, _, ok := f.API().match(path); ok || f.API().IsCountPath(path) {
			return f
		}
	}
	return nil
}

// An API holds the names, addresses and headers that the provider's own SDK uses for a format.
type API struct {
	// Name identifies the format in flags and stored files. Title is what the provider calls it.
	Name, Title string
	// Origin + Base is the SDK's default base URL, and Endpoint is what the SDK adds to a base URL.
	// In an endpoint, {model} stands for the model's name.
	Origin, Base, Endpoint string
	// StreamEndpoint is set only if streamed calls have an endpoint of their own. It may have a query.
	StreamEndpoint string
	// CountEndpoint is where a client asks how many tokens a request has. CountField is the reply's field for that number.
	CountEndpoint, CountField string
	// BaseVar and KeyVar name the environment variables from which the SDK reads the base URL and the key.
	BaseVar, KeyVar string
	// KeyHeader is the header in which [Format.Authorize] puts the key.
	KeyHeader string
	// Headers lists the headers of a client's request that are forwarded to the provider.
	Headers []string

	keepAlive string // if set, the bytes that [API.KeepAlive] returns in place of its default
}

// KeepAlive returns bytes that keep a stream's connection open and that clients skip. The default is an SSE comment with
// no empty line after it, so that it becomes part of the next event: some clients fail on an event without data.
func (a *API) KeepAlive() string { return cmp.Or(a.keepAlive, ":\n") }

// CallPath returns the path and query that the SDK appends to the base URL for a model call.
func (a *API) CallPath(model string, stream bool) string {
	endpoint := a.Endpoint
	if stream {
		endpoint = cmp.Or(a.StreamEndpoint, endpoint)
	}
	return strings.Replace(endpoint, "{model}", url.PathEscape(model), 1)
}

// Path returns the path and query of a model call under the SDK's default base path.
func (a *API) Path(model string, stream bool) string { return a.Base + a.CallPath(model, stream) }

// IsCountPath reports whether path is the endpoint for counting tokens.
func (a *API) IsCountPath(path string) bool {
	_, ok := a.matchEndpoint(a.CountEndpoint, path)
	return ok
}

// match reports whether path is the endpoint of a model call. If the path names the model or asks for a stream, it returns that too.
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

// A Request is a model call that has passed all the checks of [Format.Parse].
type Request struct {
	// Body is what the client sent, with invalid UTF-8 repaired.
	Body   string
	Model  string
	Stream bool
	// System is the text of the system prompt, which is not among Messages.
	System   string
	Messages []Message
	Tools    []Tool

	top            object    // the top-level fields that Parse has checked
	systemMessages []Message // the system prompt, in the formats that send it as the first messages
}

// A Message is one of a request's messages, both decoded and as the client wrote it.
type Message struct {
	abi.Message
	// Raw is the message's JSON. In the Responses format it may be several items with commas between them.
	Raw string
}

// A Tool is a tool that a request offers to the model. Raw is its definition as the client wrote it.
type Tool struct{ Name, Raw string }

// Raws returns r's raw messages.
func (r *Request) Raws() []string { return raws(r.Messages) }

func raws(messages []Message) []string {
	return mapSlice(messages, func(m Message) string { return m.Raw })
}

// SetResults calls replace on each tool result in r.Messages, in order, and stores the new result wherever replace returns true.
// It reports whether any was replaced. r.Body is not changed, so pass r.Raws() as [Edit.Messages] to send the new results.
func (r *Request) SetResults(f Format, replace func(abi.ToolResult) (abi.ToolResult, bool)) (changed bool) {
	for i := range r.Messages {
		m := &r.Messages[i]
		for j, old := range m.ToolResults {
			if result, ok := replace(old); ok {
				m.ToolResults[j] = result
				m.Raw = f.WithResult(m.Raw, result)
				changed = true
			}
		}
	}
	return changed
}

// placeholder is sent as the text of a message that would otherwise be empty, since providers reject empty messages.
const placeholder = "(empty)"
