package budget

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// Usage counts model calls, their tokens and their cost. Its JSON also has cost_usd, which is null if the cost is unknown.
type Usage struct {
	ModelCalls int `json:"model_calls"`
	// SubAgentCalls and SideCalls are the parts of ModelCalls made by sub-agents, and outside any conversation (such as for a summary).
	SubAgentCalls int `json:"sub_agent_calls"`
	SideCalls     int `json:"side_calls"`
	// SharedCalls is the part of ModelCalls whose replies came from another episode.
	SharedCalls int `json:"shared_calls"`
	// Retries counts the requests to the provider that failed and were sent again. They are not part of ModelCalls.
	Retries int `json:"retries"`
	// InputTokens includes CachedTokens, which were read from the provider's cache, and CacheWriteTokens, which were written to it.
	InputTokens      int64 `json:"input_tokens"`
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// CacheWrite1hTokens is the part of CacheWriteTokens that is kept for an hour, which costs more.
	CacheWrite1hTokens int64 `json:"cache_write_1h_tokens,omitempty"`
	OutputTokens       int64 `json:"output_tokens"`

	// Priced counts the tokens whose price is known, and their cost. If any other token was used, the total cost is unknown, not 0.
	Priced struct {
		Tokens int64
		Cost   USD
	} `json:"-"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.ModelCalls += v.ModelCalls
	u.SubAgentCalls += v.SubAgentCalls
	u.SideCalls += v.SideCalls
	u.SharedCalls += v.SharedCalls
	u.Retries += v.Retries
	u.InputTokens += v.InputTokens
	u.CachedTokens += v.CachedTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.CacheWrite1hTokens += v.CacheWrite1hTokens
	u.OutputTokens += v.OutputTokens
	u.Priced.Tokens += v.Priced.Tokens
	u.Priced.Cost = u.Priced.Cost.Plus(v.Priced.Cost)
}

// AsShared returns the usage of an episode that got all of u's replies from another.
func (u Usage) AsShared() Usage {
	u.SharedCalls, u.Retries = u.ModelCalls, 0
	return u
}

// Since returns the difference between u and an earlier reading of the same usage.
func (u Usage) Since(earlier Usage) Usage {
	for i, n := range earlier.calls() {
		*u.calls()[i] -= *n
	}
	for i, n := range earlier.tokens() {
		*u.tokens()[i] -= *n
	}
	u.Priced.Cost -= earlier.Priced.Cost
	return u
}

// Plausible reports whether u could be one episode's usage: nothing in it is negative, or large enough to overflow a sum.
func (u Usage) Plausible() bool {
	return !slices.ContainsFunc(u.calls(), func(n *int) bool { return *n < 0 || *n > 1e9 }) &&
		!slices.ContainsFunc(u.tokens(), func(n *int64) bool { return *n < 0 || *n > 1e12 }) &&
		u.Priced.Cost >= 0 && u.Priced.Cost < 1e15
}

func (u *Usage) calls() []*int {
	return []*int{&u.ModelCalls, &u.SubAgentCalls, &u.SideCalls, &u.SharedCalls, &u.Retries}
}

func (u *Usage) tokens() []*int64 {
	return []*int64{&u.InputTokens, &u.CachedTokens, &u.CacheWriteTokens, &u.CacheWrite1hTokens, &u.OutputTokens, &u.Priced.Tokens}
}

// Tokens returns input and output tokens together.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// Cost returns what all the tokens cost, if that is known.
func (u Usage) Cost() (cost USD, known bool) {
	if u.Priced.Tokens != u.Tokens() {
		return 0, false
	}
	return u.Priced.Cost, true
}

// WithCost returns u with cost as the known cost of all its tokens.
func (u Usage) WithCost(cost USD) Usage {
	u.Priced.Tokens, u.Priced.Cost = u.Tokens(), cost
	return u
}

// reaches reports whether u's cost is at or above limit, where zero is no limit. To be safe, an unknown cost reaches any limit.
func (u Usage) reaches(limit USD) bool {
	cost, known := u.Cost()
	return limit > 0 && (!known || cost >= limit)
}

type (
	counts    Usage // Usage without its JSON methods, which would otherwise call themselves
	usageJSON struct {
		counts
		Cost *USD `json:"cost_usd"`
	}
)

// MarshalJSON writes the counts, and the cost as cost_usd.
func (u Usage) MarshalJSON() ([]byte, error) {
	out := usageJSON{counts: counts(u)}
	if cost, known := u.Cost(); known {
		out.Cost = &cost
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads what MarshalJSON writes. If cost_usd is missing or null, the cost is unknown.
func (u *Usage) UnmarshalJSON(data []byte) error {
	var in usageJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*u = Usage(in.counts)
	if in.Cost != nil {
		*u = u.WithCost(*in.Cost)
	}
	return nil
}

// USD is an amount in billionths of a US dollar, so that sums are exact in any order. It is never negative.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1e9

var amountPattern = text.LazyRegexp(`^(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d\d?)?$`)

// ParseUSD reads a decimal number of dollars, such as 2.50, $2.50 or 2.5e-3. It rounds up, so that no tiny amount becomes zero.
func ParseUSD(text string) (USD, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "$")
	if !amountPattern().MatchString(text) {
		return 0, errors.New("write US dollars like 2.50, with a point")
	}
	r, _ := new(big.Rat).SetString(text) // this cannot fail, since the text matched amountPattern
	r.Mul(r, big.NewRat(int64(Dollar), 1))
	n := new(big.Int).Quo(r.Num(), r.Denom())
	if !r.IsInt() {
		n.Add(n, big.NewInt(1))
	}
	if !n.IsInt64() {
		return 0, errors.New("write an amount under 9 billion dollars")
	}
	return USD(n.Int64()), nil
}

// Plus returns a + b, capped at the largest USD, so that a provider's absurd usage cannot overflow a sum.
func (a USD) Plus(b USD) USD { return a + min(b, math.MaxInt64-a) }

// Decimal returns the exact number of dollars.
func (a USD) Decimal() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", a/Dollar, a%Dollar), "0"), ".")
}

// String rounds to cents or, below a dollar, to hundredths of a cent. A smaller amount is written exactly, so only zero shows as $0.00.
func (a USD) String() string {
	dollars := float64(a) / float64(Dollar)
	switch {
	case a >= Dollar || a%(Dollar/100) == 0:
		return fmt.Sprintf("$%.2f", dollars)
	case a >= Dollar/10_000:
		return fmt.Sprintf("$%.4f", dollars)
	}
	return "$" + a.Decimal()
}

// MarshalJSON writes a number of dollars.
func (a USD) MarshalJSON() ([]byte, error) { return []byte(a.Decimal()), nil }

// UnmarshalJSON reads a number of dollars.
func (a *USD) UnmarshalJSON(data []byte) (err error) {
	*a, err = ParseUSD(string(data))
	return err
}
