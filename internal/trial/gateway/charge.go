package gateway

import (
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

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
