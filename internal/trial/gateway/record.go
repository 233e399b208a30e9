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

// A Record is what the gateway saw of an episode. The agent's own event stream is checked against it.
type Record struct {
	// Context is the digest of the prompts and tools in the agent's first model call, after the harness's edits.
	Context string
	// Models are the model names that were requested, and those that the provider's replies carried.
	Models []string
	// Delivered holds the tokens of the replies that the main agent got.
	Delivered budget.Usage
	// Estimated is true if the provider did not report some usage, so that the agent's count may differ.
	Estimated bool
	// Failure says why the main agent's last model call got no reply, or an unfinished reply. It is empty otherwise.
	Failure string
	// Stops counts the stop hooks that arrived.
	Stops int
}

// maxModels is the most names kept in Record.Models, since a provider could send any number of different ones.
const maxModels = 32

type recorder struct {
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

func (r *recorder) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// noteFirstRequest keeps the first request. Its digest is computed after the episode, so that the agent does not wait for it.
func (r *recorder) noteFirstRequest(format wire.Format, body string) {
	r.update(func() { r.context = func() string { return contextDigest(format, body) } })
}

func (r *recorder) noteRefusal(err error) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		r.update(func() { r.Failure = "its last model call was refused: " + excerpt(refused.reason) })
	}
}

func (r *recorder) noteCharge(m *model.Model, reply *wire.Reply, whole bool) {
	r.update(func() {
		r.Estimated = r.Estimated || !whole || reply.Usage.InputTokens == 0 || reply.Usage.OutputTokens == 0
		for _, name := range []string{m.Name, reply.Model} {
			if name != "" && len(r.Models) < maxModels && !slices.Contains(r.Models, name) {
				r.Models = append(r.Models, strings.Clone(name))
			}
		}
	})
}

// noteResult records the outcome of the main agent's model call: the reply's tokens, and any rejection or unfinished reply.
func (r *recorder) noteResult(result *result) {
	r.update(func() {
		if result.reply == nil {
			r.Failure = "its last model call was rejected: " + excerpt(result.rejected.Message)
			return
		}
		r.Failure = whyUnfinished(result.reply)
		r.Delivered.Add(result.reply.Usage)
	})
}

// whyUnfinished says why the model did not finish a reply, or returns "" if it did.
func whyUnfinished(r *wire.Reply) string {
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

// contextDigest identifies a request's prompts and tools. It leaves out the model, its parameters and the agent's identifiers.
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

// measure returns one HTTP exchange's tokens and cost. It estimates tokens that the provider did not report, so that limits hold.
func (g *Gateway) measure(c *call, t *try) budget.Usage {
	r, whole := t.reply, t.err == nil
	if r == nil {
		r = new(wire.Reply)
	}
	g.record.noteCharge(c.model, r, whole)
	if r.Usage.InputTokens == 0 {
		r.Usage.InputTokens = wire.EstimateTokens(len(c.Body))
	}
	if r.Usage.OutputTokens == 0 || !whole {
		r.Usage.OutputTokens = max(r.Usage.OutputTokens, wire.EstimateTokens(r.Size))
	}
	return price(c.model, r, whole)
}

// price returns r's usage with its cost. A cost that the provider reported wins over the price table.
func price(m *model.Model, r *wire.Reply, whole bool) budget.Usage {
	if r.Cost != nil {
		u := r.Usage.WithCost(*r.Cost)
		m.Health.NoteCost(u)
		return u
	}
	// Estimate a cost that the provider should have reported at the stream's end, or one cut stream would make the run's cost unknown.
	if m.Price == nil && m.ReportsCost() {
		if cost, known := m.Health.EstimateCost(r.Usage.Tokens()); known || !whole {
			return r.Usage.WithCost(cost)
		}
	}
	return m.Priced(r.Usage)
}

// chargeOverhead records the cost of a failed or diagnostic request, if the model did any work on it.
func (g *Gateway) chargeOverhead(c *call, t *try) {
	r := t.reply
	if r != nil && (r.Usage.Tokens() > 0 || r.Message.Text != "" || c.Stream && r.Size > 0 || t.stalled()) {
		g.cfg.Budget.ChargeOverhead(g.measure(c, t))
	}
}
