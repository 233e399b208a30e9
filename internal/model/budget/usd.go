package budget

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// USD is an amount in billionths of a US dollar, so that sums are exact in any order. It is never negative.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1e9

var amount = text.LazyRegexp(`^(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d\d?)?$`)

// ParseUSD reads a decimal number of dollars, such as 2.50, $2.50 or 2.5e-3. It rounds up, so that only 0 is free.
func ParseUSD(text string) (USD, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "$")
	if !amount().MatchString(text) {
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
