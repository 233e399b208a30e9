// Package price says what a model call costs.
package price

import (
	"math"
	"math/bits"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Rates are the prices of a million tokens of each kind.
type Rates struct {
	Input        budget.USD `json:"input"`
	CacheRead    budget.USD `json:"cache_read"`
	CacheWrite   budget.USD `json:"cache_write"`
	CacheWrite1h budget.USD `json:"cache_write_1h"`
	Output       budget.USD `json:"output"`
}

// A Price is one model's rates. Its JSON is valid in a file of prices.
type Price struct {
	Rates
	Long *Tier `json:"long,omitempty"`
}

// A Tier's rates hold for all of a call whose input, cached or not, has more tokens than Above.
type Tier struct {
	Above int64 `json:"above"`
	Rates
}

// Cost returns what one call costs, rounded up to a whole [budget.USD]. A sum of calls would land in the wrong tier.
func (p *Price) Cost(u budget.Usage) budget.USD {
	r := p.Rates
	if p.Long != nil && u.InputTokens > p.Long.Above {
		r = p.Long.Rates
	}
	// A provider's counts need not add up, and no part may come out negative.
	written := min(u.CacheWriteTokens, u.InputTokens)
	kept, read := min(u.CacheWrite1hTokens, written), min(u.CachedTokens, u.InputTokens-written)
	var sum millionths
	sum.add(u.InputTokens-written-read, r.Input)
	sum.add(read, r.CacheRead)
	sum.add(written-kept, r.CacheWrite)
	sum.add(kept, r.CacheWrite1h)
	sum.add(u.OutputTokens, r.Output)
	return sum.roundUp()
}

// millionths of a [budget.USD] need 128 bits.
type millionths struct{ hi, lo uint64 }

func (m *millionths) add(tokens int64, rate budget.USD) {
	hi, lo := bits.Mul64(uint64(max(tokens, 0)), uint64(rate))
	lo, carry := bits.Add64(m.lo, lo, 0)
	m.hi, m.lo = m.hi+hi+carry, lo
}

func (m millionths) roundUp() budget.USD {
	const million = 1_000_000
	m.add(million-1, 1)
	if m.hi >= million/2 {
		return math.MaxInt64
	}
	whole, _ := bits.Div64(m.hi, m.lo, million)
	return budget.USD(whole)
}
