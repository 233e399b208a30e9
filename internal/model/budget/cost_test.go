package budget

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
)

func costing(cost USD) Usage { return Usage{InputTokens: 1}.WithCost(cost) }

func TestAmounts(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"0": "0 $0.00", "10": "10 $10.00", " $2.50": "2.5 $2.50", ".1": "0.1 $0.10", "0.01234": "0.01234 $0.0123", "1.5E+3": "1500 $1500.00", "2.": "2 $2.00",
		"1e-12": "0.000000001 $0.000000001",
	} {
		if usd, err := ParseUSD(text); err != nil || usd.Decimal()+" "+usd.String() != want {
			t.Errorf("%q: got %s, %v, %v", text, usd.Decimal(), usd, err)
		}
	}
	for _, text := range []string{"", ".", "$", "-1", "1,50", "NaN", "1e999", "1/2", "0x10", "10000000000"} {
		if usd, err := ParseUSD(text); err == nil {
			t.Errorf("%q: got %v", text, usd)
		}
	}
}

func TestSumsAndTheirJSON(t *testing.T) {
	t.Parallel()
	for want, parts := range map[string][]Usage{
		"0":                    {{ModelCalls: 1, Retries: 2}},
		"0.3":                  {costing(Dollar / 10), {Retries: 1}, costing(Dollar / 5)},
		"null":                 {costing(Dollar), {OutputTokens: 1}, costing(Dollar)},
		"9223372036.854775807": {costing(math.MaxInt64), costing(1)},
	} {
		var sum, back Usage
		for _, part := range parts {
			sum.Add(part)
		}
		data, err := json.Marshal(sum)
		if err = errors.Join(err, json.Unmarshal(data, &back)); err != nil || !strings.HasSuffix(string(data), `"cost_usd":`+want+"}") {
			t.Errorf("want %s; got %s, %v", want, data, err)
		}
		if again, _ := json.Marshal(back); string(again) != string(data) {
			t.Errorf("%s came back as %s", data, again)
		}
	}
	var u Usage
	if err := json.Unmarshal([]byte(`{"input_tokens": 1, "cost_usd": 2.5e-07}`), &u); err != nil || u != costing(250) {
		t.Errorf("with an exponent: %+v, %v", u, err)
	}
}

func TestLimitsOnCost(t *testing.T) {
	t.Parallel()
	account := NewAccount(10, 3)
	a, _ := New(t.Context(), Limits{Cost: 4, Account: account})
	defer a.Stop()
	b, _ := New(t.Context(), Limits{Cost: 4, Account: account})
	defer b.Stop()
	for i, step := range []struct {
		who          *Budget
		cost         USD
		wantA, wantB error
	}{{a, 3, nil, nil}, {a, 1, ErrCost, nil}, {b, 2, ErrCost, nil}, {b, 1, ErrCost, ErrRunCost}} {
		step.who.Charge(costing(step.cost))
		if gotA, gotB := a.Reserve(), b.Reserve(); !errors.Is(gotA, step.wantA) || !errors.Is(gotB, step.wantB) {
			t.Errorf("step %d: got %v and %v", i, gotA, gotB)
		}
	}
}

func TestAnUnknownCostReachesAnyLimit(t *testing.T) {
	t.Parallel()
	for want, limits := range map[error]Limits{
		nil: {Account: NewAccount(0, 0)}, ErrCost: {Cost: Dollar}, ErrRunCost: {Account: NewAccount(Dollar, 0)},
	} {
		b, _ := New(t.Context(), limits)
		b.Charge(Usage{InputTokens: 1})
		if err := b.CheckLimits(); !errors.Is(err, want) {
			t.Errorf("want %v, got %v", want, err)
		}
		b.Stop()
	}
}
