package gateway

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A Record is what the gateway saw of an episode, against which the agent's own account is checked.
type Record struct {
	// Context identifies the prompts and tools of the agent's first call, after the harness's edits.
	Context string
	// Models are the names that were asked for, and those under which the provider answered.
	Models []string
	// Delivered holds the tokens of the replies that the main agent got.
	Delivered budget.Usage
	// Estimated says that the provider left out some usage, so the agent's count may differ.
	Estimated bool
	// Failure says why the main agent's last call got no reply, or one that the model did not finish.
	Failure string
	// Stops counts the stop hooks that arrived.
	Stops int
}

// maxModels bounds the names that a provider can make us keep.
const maxModels = 32

type record struct {
	mu sync.Mutex
	Record
	context func() string
}

// Record returns what the gateway saw. Call it after Close.
func (g *Gateway) Record() Record {
	r := g.record.Record
	if g.record.context != nil {
		r.Context = g.record.context()
	}
	return r
}

func (r *record) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// begin keeps the first request, whose digest can wait until the agent no longer does.
func (r *record) begin(format wire.Format, body string) {
	r.update(func() { r.context = func() string { return contextDigest(format, body) } })
}

func (r *record) refused(err error) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		r.update(func() { r.Failure = "its last model call was refused: " + excerpt(refused.reason) })
	}
}

func (r *record) charged(m *model.Model, reply *wire.Reply, whole bool) {
	r.update(func() {
		r.Estimated = r.Estimated || !whole || reply.Usage.InputTokens == 0 || reply.Usage.OutputTokens == 0
		for _, name := range []string{m.Name, reply.Model} {
			if name != "" && len(r.Models) < maxModels && !slices.Contains(r.Models, name) {
				r.Models = append(r.Models, strings.Clone(name))
			}
		}
	})
}

func (r *record) answered(main bool, result *result) {
	r.update(func() {
		switch {
		case !main:
		case result.reply == nil:
			r.Failure = "its last model call was rejected: " + excerpt(result.rejected.Message)
		default:
			r.Failure = unfinished(result.reply)
			r.Delivered.Add(result.reply.Usage)
		}
	})
}

// unfinished is empty for a reply that the model brought to its end.
func unfinished(r *wire.Reply) string {
	switch {
	case r.MalformedCall:
		return "the model's last reply was a malformed tool call"
	case r.Finish == abi.FinishLength:
		return "the model's last reply was cut at the limit on its length"
	case r.Finish == abi.FinishRefused:
		return "the model refused to go on"
	}
	return ""
}

// contextDigest leaves out the model's name, its parameters and the agent's identifiers, which are no part of a prompt.
func contextDigest(format wire.Format, body string) string {
	r, err := format.Parse(body)
	if err != nil {
		return digest.Of(body)
	}
	parts := []string{r.System}
	for _, m := range r.Messages {
		parts = append(parts, m.Raw)
	}
	for _, t := range r.Tools {
		parts = append(parts, t.Raw)
	}
	return digest.Of(parts...)
}
