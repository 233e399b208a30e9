package replay

import (
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A meter is shown a trial's records up to some point, and then says what the trial had used by there.
type meter struct {
	// These are the latest readings of [trace.Record.Usage]. An attempt's usage joins its episode's when it ends.
	earlierSteps, episode, attempt budget.Usage
	hasReadings                    bool

	// The traces of release 1.0.0 have no readings, only each call's input and output tokens. counted sums those. fresh is the part of
	// the input by which a call's prompt outgrew the one before it in its conversation, and which no cache can have held.
	counted   budget.Usage
	fresh     int64
	lastInput map[conversation]int64
}

type conversation struct {
	attempt int
	name    string
}

// beginStep must be called before the records of each step.
func (m *meter) beginStep() {
	m.earlierSteps.Add(m.episode)
	m.episode, m.lastInput = budget.Usage{}, map[conversation]int64{}
}

func (m *meter) see(attempt int, r *trace.Record) {
	if r.Usage != nil && r.Usage.Plausible() {
		m.hasReadings = true
		if attempt == 0 {
			m.episode, m.attempt = *r.Usage, budget.Usage{}
		} else {
			m.attempt = *r.Usage
		}
	}
	switch {
	case r.Event != nil && r.Event.AfterModel != nil && r.Event.AfterModel.Error == nil:
		m.count(conversation{attempt, r.Event.Conversation}, int64(r.Event.AfterModel.InputTokens), int64(r.Event.AfterModel.OutputTokens))
	case r.Aside != nil:
		m.count(conversation{attempt, r.Aside.Conversation}, r.Aside.InputTokens, r.Aside.OutputTokens)
	case r.EffectReply != nil && r.EffectReply.Model != nil:
		delete(m.lastInput, conversation{attempt, ""}) // a side call stands alone
		m.count(conversation{attempt, ""}, int64(r.EffectReply.Model.InputTokens), int64(r.EffectReply.Model.OutputTokens))
	}
}

func (m *meter) count(c conversation, input, output int64) {
	m.counted.Add(budget.Usage{ModelCalls: 1, InputTokens: input, OutputTokens: output})
	m.fresh += max(input-m.lastInput[c], 0)
	m.lastInput[c] = input
}

// used returns what the trial had used so far. total is what it used in all, and p its model's price, or nil.
// apportioned is true if the trace has no readings, so that the cached tokens and the cost are shares of the total.
func (m *meter) used(total budget.Usage, p *price.Price) (u budget.Usage, apportioned bool) {
	if m.hasReadings || m.counted.ModelCalls == 0 {
		u.Add(m.earlierSteps)
		u.Add(m.episode)
		u.Add(m.attempt)
		return u, false
	}
	u = m.counted
	// The tokens that missed the cache are at least the fresh ones. If there are more, they are taken to be spread evenly over the calls.
	allMissed := total.InputTokens - total.CachedTokens
	missed := max(min(m.fresh, allMissed), share(allMissed, int64(u.ModelCalls), int64(total.ModelCalls)))
	missed = min(missed, u.InputTokens)
	u.CachedTokens = u.InputTokens - missed
	u.CacheWriteTokens = share(total.CacheWriteTokens, missed, allMissed)
	u.CacheWrite1hTokens = share(total.CacheWrite1hTokens, missed, allMissed)
	cost, known := total.Cost()
	switch {
	case !known:
	case p != nil:
		u = u.WithCost(share(cost, CostAt(p, u), CostAt(p, total)))
	default:
		u = u.WithCost(share(cost, u.Tokens(), total.Tokens()))
	}
	return u, true
}

// share returns amount × part / whole, and at most amount. It is 0 if whole is.
func share[A, P ~int64](amount A, part, whole P) A {
	if whole <= 0 {
		return 0
	}
	return A(float64(amount) * min(max(float64(part)/float64(whole), 0), 1))
}

// CostAt returns the cost of u at a price. It prices the average model call, since rates can depend on a call's size.
func CostAt(p *price.Price, u budget.Usage) budget.USD {
	calls := int64(max(u.ModelCalls, 1))
	call := budget.Usage{
		InputTokens: u.InputTokens / calls, CachedTokens: u.CachedTokens / calls, CacheWriteTokens: u.CacheWriteTokens / calls,
		CacheWrite1hTokens: u.CacheWrite1hTokens / calls, OutputTokens: u.OutputTokens / calls,
	}
	return budget.USD(min(float64(p.Cost(call))*float64(calls), 1<<62))
}

// usageAfter returns the calls, tokens and cost that total has beyond before. None is negative.
func usageAfter(total, before budget.Usage) budget.Usage {
	d := total.Since(before)
	rest := budget.Usage{
		ModelCalls: max(d.ModelCalls, 0), InputTokens: max(d.InputTokens, 0), CachedTokens: max(d.CachedTokens, 0),
		CacheWriteTokens: max(d.CacheWriteTokens, 0), CacheWrite1hTokens: max(d.CacheWrite1hTokens, 0), OutputTokens: max(d.OutputTokens, 0),
	}
	if _, known := total.Cost(); known {
		return rest.WithCost(max(d.Priced.Cost, 0))
	}
	return rest
}
