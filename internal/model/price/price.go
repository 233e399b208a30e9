// Package price says what a model call costs.
package price

import (
	"cmp"
	"math"
	"math/bits"
	"time"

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

// Traits are what a table knows of a model, apart from its price. The zero value of each field means unknown, and
// a request for such a model is best sent as it was written.
type Traits struct {
	// MaxInput is the size of the context, and MaxOutput the highest cap on a reply. Both are in tokens.
	MaxInput  int64 `json:"max_input,omitempty"`
	MaxOutput int64 `json:"max_output,omitempty"`
	// Reasoning is the way in which the model takes an effort.
	Reasoning Reasoning `json:"reasoning,omitempty"`
	// Efforts are the named levels that it takes, in the order of [EffortLevels].
	Efforts []string `json:"efforts,omitempty"`
	// ThinksByDefault is true if it reasons even when the request does not ask for that.
	ThinksByDefault bool `json:"thinks_by_default,omitempty"`
	// NoTemperature is true if it never takes a temperature. Other Claude and OpenAI models take one only
	// while they do not reason.
	NoTemperature bool `json:"no_temperature,omitempty"`
	// Retires is the day on which its vendor stops serving it, as YYYY-MM-DD.
	Retires string `json:"retires,omitempty"`
}

// Reasoning is a way to tell a model how hard to think.
type Reasoning string

// The values of [Reasoning]. The empty string is for a model that the table does not know.
const (
	// NoReasoning is for a model that refuses an effort in any form.
	NoReasoning Reasoning = "none"
	// ByLevel is for one that takes a named level: OpenAI's reasoning effort, Gemini's thinkingLevel, or
	// Anthropic's output_config.effort without adaptive thinking.
	ByLevel Reasoning = "level"
	// ByBudget is for one that takes only a number of thinking tokens.
	ByBudget Reasoning = "budget"
	// Adaptive is for a Claude model that takes thinking of the type "adaptive", and a level in output_config.effort.
	Adaptive Reasoning = "adaptive"
)

// EffortLevels are the vendors' names for efforts, from the least to the most.
var EffortLevels = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Retired reports whether the model's last day has come by now.
func (t Traits) Retired(now time.Time) bool {
	return t.Retires != "" && t.Retires <= now.UTC().Format(time.DateOnly)
}

// Over returns t, with the values of base wherever t's are unknown.
func (t Traits) Over(base Traits) Traits {
	t.MaxInput = cmp.Or(t.MaxInput, base.MaxInput)
	t.MaxOutput = cmp.Or(t.MaxOutput, base.MaxOutput)
	t.Reasoning = cmp.Or(t.Reasoning, base.Reasoning)
	if t.Efforts == nil && t.Reasoning == base.Reasoning {
		t.Efforts = base.Efforts
	}
	t.ThinksByDefault = t.ThinksByDefault || base.ThinksByDefault
	t.NoTemperature = t.NoTemperature || base.NoTemperature
	t.Retires = cmp.Or(t.Retires, base.Retires)
	return t
}
