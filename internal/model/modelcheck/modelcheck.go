// Package modelcheck implements `cavesson doctor --model`. It makes one small call to a model, and reports whether agents can run on it.
package modelcheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// maxReply is the most bytes of a reply that are read. It is far more than [maxOutput] tokens can fill.
const maxReply = 4 << 20

// A check is the state of one [Run].
type check struct {
	model  *model.Model
	effort abi.Effort
	// usesResponses is true once the check has switched to the Responses format because the server asked for it.
	usesResponses bool
	// effortRefused holds the provider's error message, if it refused the request that had a reasoning effort.
	effortRefused string
}

// Run calls m, and waits for at most timeout. At most one call is answered and paid for. A refused call is sent again only with
// a change: in the Responses format if the server asks for that, or without its reasoning effort. The report holds none of m's secrets.
func Run(ctx context.Context, m *model.Model, timeout time.Duration) *Report {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := &check{model: m, effort: abi.EffortLow}
	if m.Traits.Reasoning == price.NoReasoning {
		c.effort = abi.EffortUnspecified
	}
	start := time.Now()
	reply, err := c.call(ctx)
	for err != nil && c.adjust(err) {
		reply, err = c.call(ctx)
	}
	r := c.newReport()
	r.DurationMS = time.Since(start).Milliseconds()
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		r.fail(fmt.Sprintf("%s did not answer within %v", m.Origin(), timeout),
			"check that the server is working, or give a slow one a longer --timeout")
	case err != nil:
		r.fail(c.explain(err))
	default:
		c.addFindings(r, reply)
	}
	secret.Clean(r, secret.Set{}.With(m.Secrets()...).Redact)
	return r
}

// call sends the test request to the model once. A provider's error is a [*wire.Fault].
func (c *check) call(ctx context.Context) (*wire.Reply, error) {
	call := request(c.model, c.effort)
	res, err := c.model.Post(ctx, call)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxReply))
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, wire.ReadFault(res.StatusCode, string(body))
	}
	reply, _, err := wire.ReadAnswer(call.Format, string(body))
	return reply, err
}

// adjust switches to the Responses format or drops the reasoning effort, if that may cure err, and reports whether it did either.
func (c *check) adjust(err error) bool {
	fault, ok := errors.AsType[*wire.Fault](err)
	switch {
	case !ok:
		return false
	case fault.NeedsResponses() && c.model.Format() == wire.OpenAI.API().Name && c.model.Speaks(wire.Responses.API().Name):
		c.model, c.usesResponses = c.model.WithFormat(wire.Responses), true
		return true
	case fault.Kind() == wire.Rejected && c.effort != abi.EffortUnspecified:
		c.effort, c.effortRefused = abi.EffortUnspecified, excerpt(fault.Message)
		return true
	}
	return false
}

// explain returns what went wrong, quoting the provider's message if there is one, and what the user should do next.
func (c *check) explain(err error) (problem, advice string) {
	where := c.model.Origin()
	if fault, ok := errors.AsType[*wire.Fault](err); ok {
		return fmt.Sprintf("%s answered %d: %s", where, fault.Status, excerpt(fault.Message)), c.model.Advice(fault)
	}
	if errors.Is(err, wire.ErrMalformed) {
		return fmt.Sprintf("the reply from %s is cut, or is not in the %s format", where, c.model.Format()),
			"check the base URL and the provider's format"
	}
	return fmt.Sprintf("the call to %s failed: %s", where, excerpt(err.Error())), "check that the server is up and that the base URL is right"
}

func excerpt(text string) string { return fmt.Sprintf("%.1000s", text) }

const (
	// fillerWords is how many words pad the prompt past 4,096 tokens, which is both Ollama's default context and the most that any
	// provider requires before it caches a prompt. A word is at least one token for any model.
	fillerWords = 5200
	// codeWord is the word that the model must repeat. It is at the prompt's start, which a server drops if a prompt is too long.
	codeWord = "marigold"
	// maxOutput is the cap on output tokens. It leaves a model room to think before it calls the tool.
	maxOutput = 4096
)

var tool = abi.Tool{
	Name:        "report",
	Description: "Reports the code word.",
	Schema:      `{"type":"object","properties":{"word":{"type":"string","description":"The code word, or unknown."}},"required":["word"]}`,
}

// prompt returns the test prompt. It is the same each time, so that a second check can read it from the provider's cache.
func prompt() string {
	const sentence = "These words only make this message long enough, and mean nothing.\n"
	filler := strings.Repeat(sentence, fillerWords/len(strings.Fields(sentence))+1)
	return "This is a test of the connection. The code word is " + codeWord + ".\n\n" + filler +
		"\nCall the tool " + tool.Name + " now, with the code word from the start of this message."
}

// request writes the test call in the way that the built-in agent writes its first call.
func request(m *model.Model, effort abi.Effort) model.Call {
	format := wire.Named(m.Format())
	draft := wire.Draft{
		System:   "You answer only by calling a tool.",
		Messages: format.Encode(abi.Message{Role: abi.RoleUser, Text: prompt()}),
		Tools:    []abi.Tool{tool},
		Params:   abi.ModelParams{Model: m.Name, Effort: effort, MaxOutputTokens: maxOutput},
		Cache:    true,
		Stream:   true,
	}
	return model.Call{Format: format, Body: format.Compose(m.FitDraft(draft)), Stream: true}
}
