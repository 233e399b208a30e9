// Package wire reads and edits the JSON that model providers speak. It never translates between providers:
// what it does not know stays as it was written.
package wire

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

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
	// Raw may be several items with commas between them, where the format spreads one message over several.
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
	// Target is the model that Params are fitted to.
	Target Target
}

// Draft is a request that we write ourselves.
type Draft struct {
	System   string
	Messages []string // raw
	Tools    []abi.Tool
	// Params.Model is the name on the wire, not an alias.
	Params abi.ModelParams
	// Target is the model that Params are fitted to.
	Target Target
	// Cache asks the provider to keep the prompt for a request that extends this one.
	Cache bool
	// Stream asks for a streamed reply, where the body says that.
	Stream bool
	// AskUsage asks for the usage in a stream, which Chat Completions leaves out otherwise.
	AskUsage bool
}

// Reply is what a model answered.
type Reply struct {
	// Model is the one that the provider says has answered.
	Model   string
	Message abi.Message
	// Finish is [abi.FinishOther] for a malformed call, and for a reason that does not show that the model finished.
	Finish abi.Finish
	// FinishReason is the provider's own word for how the reply ended.
	FinishReason string
	// MalformedCall says that the model tried to call a tool, and the provider could not read the call.
	MalformedCall bool
	// Usage holds the tokens that the provider reported.
	Usage budget.Usage
	// Cost is nil unless the provider reported what the call cost.
	Cost *budget.USD
	// Size is about how many bytes the model wrote, its reasoning included.
	Size int
}

// EstimateTokens guesses the tokens in so many bytes, for providers that report none.
func EstimateTokens(bytes int) int64 { return int64(bytes+3) / 4 }

// placeholder stands in for an empty message, which providers reject.
const placeholder = "(empty)"
