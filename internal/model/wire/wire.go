// Package wire reads and edits the JSON that model providers speak. It never translates between providers:
// what it does not know stays as it was written.
package wire

import (
	"net/http"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/budget"
)

// Format is one provider's API. A raw string is JSON in that format.
type Format interface {
	API() *API
	// Authorize adds the key, and any other header that the provider requires.
	Authorize(h http.Header, key string)

	// Parse reads an untrusted request. Its error says why the request may not go to a provider.
	Parse(body string) (*Request, error)
	// Rewrite returns r's body with e applied and every other byte kept.
	Rewrite(r *Request, e Edit) string
	// Compose writes a request that is not streamed.
	Compose(d Draft) string
	// Encode returns m as one raw message, or as several where the format needs that.
	Encode(m abi.Message) []string

	// ReadReply reads a reply that was not streamed. The error is a [*Fault] if the provider reported one.
	ReadReply(body string) (*Reply, error)
	// ReadStream starts to read the streamed reply to r.
	ReadStream(r *Request) Stream
	// Echo returns the raw message with which a client continues after the reply in body.
	Echo(body string) string

	// WriteReply answers r as the provider would, streamed if r asks for that.
	WriteReply(r *Request, reply *Reply) string
	// WriteError returns the body of an error with this HTTP status.
	WriteError(status int, message string) string
}

// Formats lists every format.
var Formats = []Format{OpenAI, Anthropic}

// Named returns the format with this [API.Name], or nil.
func Named(name string) Format {
	for _, f := range Formats {
		if f.API().Name == name {
			return f
		}
	}
	return nil
}

// At returns the format that is served at this path, or nil.
func At(path string) Format {
	for _, f := range Formats {
		if f.API().Path() == path {
			return f
		}
	}
	return nil
}

// API is where a provider's own SDK finds it.
type API struct {
	Name string
	// Origin + Base is the SDK's default base URL, and Endpoint is what the SDK adds to a base URL.
	Origin, Base, Endpoint string
	// BaseVar and KeyVar are the environment variables that the SDK reads.
	BaseVar, KeyVar string
	// Headers are the ones that a client may send through to the provider.
	Headers []string
}

// Path returns the path of a model call.
func (a *API) Path() string { return a.Base + a.Endpoint }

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

	top     object
	leading []Message // the system prompt, where the format keeps it among the messages
}

// Message is one of a request's messages.
type Message struct {
	abi.Message
	Raw string
}

// Tool is one of a request's tools.
type Tool struct{ Name, Raw string }

// Edit is a change to a request. The zero value changes nothing.
type Edit struct {
	System       *string
	AppendSystem string
	// Messages, unless nil, are the raw messages to send in place of [Request.Messages].
	Messages  []string
	AddTools  []abi.Tool
	HideTools map[string]bool
	// Params.Model is the name on the wire, not an alias.
	Params abi.ModelParams
}

// Draft is a request that we write ourselves.
type Draft struct {
	System   string
	Messages []string // raw
	Tools    []abi.Tool
	// Params.Model is the name on the wire, not an alias.
	Params abi.ModelParams
	// Cache asks the provider to keep the prompt for a request that extends this one.
	Cache bool
}

// Reply is what a model answered.
type Reply struct {
	Message abi.Message
	Finish  abi.Finish
	// Usage holds the tokens that the provider reported.
	Usage budget.Usage
	// Size is about how many bytes the model wrote, its reasoning included.
	Size int
}

// EstimateTokens guesses the tokens in so many bytes, for providers that report none.
func EstimateTokens(bytes int) int64 { return int64(bytes+3) / 4 }

// placeholder stands in for an empty message, which providers reject.
const placeholder = "(empty)"
