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

// Usage is what was spent. In JSON it also has cost_usd, which is null if the cost is unknown.
type Usage struct {
	ModelCalls int `json:"model_calls"`
	// SubAgentCalls and SideCalls are part of ModelCalls: those of sub-agents, and those outside any conversation.
	SubAgentCalls int `json:"sub_agent_calls"`
	SideCalls     int `json:"side_calls"`
	// SharedCalls is the part of ModelCalls whose replies came from another episode.
	SharedCalls int `json:"shared_calls"`
	// Retries counts failed tries that were made again. They are not model calls.
	Retries int `json:"retries"`
	// InputTokens includes those read from the provider's cache and those written to it.
	InputTokens      int64 `json:"input_tokens"`
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// CacheWrite1hTokens is the part of CacheWriteTokens that is kept for an hour, which costs more.
	CacheWrite1hTokens int64 `json:"cache_write_1h_tokens,omitempty"`
	OutputTokens       int64 `json:"output_tokens"`

	// Priced is the part whose price is known. Tokens that nobody priced thus make the cost unknown, and never 0.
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

// Since returns what u has more than an earlier count.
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

// Plausible reports whether u could be one episode's: nothing in it is negative, or large enough to overflow a sum.
func (u Usage) Plausible() bool {
	return !slices.ContainsFunc(u.calls(), func(n *int) bool { return *n < 0 || *n > 1e9 }) &&
		!slices.ContainsFunc(u.tokens(), func(n *int64) bool { return *n < 0 || *n > 1e12 }) && u.Priced.Cost >= 0 && u.Priced.Cost < 1e15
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

// Costing returns u with this as its whole cost.
func (u Usage) Costing(cost USD) Usage {
	u.Priced.Tokens, u.Priced.Cost = u.Tokens(), cost
	return u
}

// reaches fails closed: an unknown cost reaches any limit.
func (u Usage) reaches(limit USD) bool {
	cost, known := u.Cost()
	return limit > 0 && (!known || cost >= limit)
}

type (
	counts    Usage // without the methods
	usageJSON struct {
		counts
		Cost *USD `json:"cost_usd"`
	}
)

// MarshalJSON adds cost_usd.
func (u Usage) MarshalJSON() ([]byte, error) {
	out := usageJSON{counts: counts(u)}
	if cost, known := u.Cost(); known {
		out.Cost = &cost
	}
	return json.Marshal(out)
}

// UnmarshalJSON takes a missing cost_usd as unknown.
func (u *Usage) UnmarshalJSON(data []byte) error {
	var in usageJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if *u = Usage(in.counts); in.Cost != nil {
		*u = u.Costing(*in.Cost)
	}
	return nil
}

// USD is an amount in billionths of a US dollar, so that sums are exact in any order. It is never negative.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1e9

var amountPattern = text.LazyRegexp(`^(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d\d?)?$`)

// ParseUSD reads a decimal number of dollars, such as 2.50, $2.50 or 2.5e-3. It rounds up, so that only 0 is free.
func ParseUSD(text string) (USD, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "$")
	if !amountPattern().MatchString(text) {
		return 0, errors.New("write US dollars like 2.50, with a point")
	}
	r, _ := new(big.Rat).SetString(text) // it matched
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

// Plus adds without overflow: a provider's usage is not to be trusted that far.
func (a USD) Plus(b USD) USD { return a + min(b, math.MaxInt64-a) }

// Decimal returns the exact number of dollars.
func (a USD) Decimal() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", a/Dollar, a%Dollar), "0"), ".")
}

// String rounds to cents, or below a dollar to hundredths of a cent. Only nothing reads as $0.00.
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
