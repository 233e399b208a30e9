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

// measure prices a try's tokens. It estimates those that the provider did not report, so that the budget holds.
func (g *Gateway) measure(c *call, t *try) budget.Usage {
	r, whole := t.reply, t.err == nil
	if r == nil {
		r = new(wire.Reply)
	}
	g.record.charged(c.model, r, whole)
	if r.Usage.InputTokens == 0 {
		r.Usage.InputTokens = wire.EstimateTokens(len(c.Body))
	}
	if r.Usage.OutputTokens == 0 || !whole {
		r.Usage.OutputTokens = max(r.Usage.OutputTokens, wire.EstimateTokens(r.Size))
	}
	return price(c.model, r, whole)
}

// price prefers the cost that the provider has reported to that from the table of prices.
func price(m *model.Model, r *wire.Reply, whole bool) budget.Usage {
	if r.Cost != nil {
		u := r.Usage.Costing(*r.Cost)
		m.Health.NoteCost(u)
		return u
	}
	// Such a provider gives the cost last. One cut stream must not make a whole run's cost unknown.
	if m.Price == nil && m.ReportsCost() {
		if cost, known := m.Health.EstimateCost(r.Usage.Tokens()); known || !whole {
			return r.Usage.Costing(cost)
		}
	}
	return m.Priced(r.Usage)
}

// chargeOverhead counts a try that the episode gets nothing from, if the model did any work on it.
func (g *Gateway) chargeOverhead(c *call, t *try) {
	r := t.reply
	if r == nil {
		return
	}
	if r.Usage.Tokens() > 0 || r.Message.Text != "" || c.Stream && r.Size > 0 || t.stalled() {
		g.cfg.Budget.ChargeOverhead(g.measure(c, t))
	}
}
