package price

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const sample = `
p/tiered: {input: 2, cache_read: 0.2, cache_write: 3, cache_write_1h: 4, output: 10, long: {above: 1_000, input: 5, output: 20}}
p/tiny: &tiny {input: 1.5E-03, output: "$0"}
p/tiny-20260101: {input: 9000000000, output: 9000000000}
q/same: *tiny
`

func parsed(t *testing.T, text string) Table {
	t.Helper()
	table, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestCost(t *testing.T) {
	t.Parallel()
	table := parsed(t, sample)
	for name, c := range map[string]struct {
		model string
		usage budget.Usage
		want  budget.USD
	}{
		"each kind": {
			"p/tiered", budget.Usage{InputTokens: 1000, CachedTokens: 600, CacheWriteTokens: 300, CacheWrite1hTokens: 50, OutputTokens: 7},
			100*2000 + 600*200 + 250*3000 + 50*4000 + 7*10_000,
		},
		"a long call, whose cache has no rate of its own": {"p/tiered", budget.Usage{InputTokens: 1001, CachedTokens: 900, OutputTokens: 7}, 1001*5000 + 7*20_000},
		"more cached than sent":                           {"p/tiered", budget.Usage{InputTokens: 10, CachedTokens: 1 << 40}, 10 * 200},
		"rounded up":                                      {"q/same", budget.Usage{InputTokens: 1}, 2},
		"too much to count":                               {"p/tiny-20260101", budget.Usage{InputTokens: 1 << 40, OutputTokens: 1 << 40}, math.MaxInt64},
	} {
		if got := table[c.model].Cost(c.usage); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestFind(t *testing.T) {
	t.Parallel()
	table := parsed(t, sample)
	for name, want := range map[string]string{
		"p/tiny": "p/tiny", "p/tiny-2026-01-31": "p/tiny", "p/tiny-20260131": "p/tiny", "p/tiny-20260101": "p/tiny-20260101",
		"p/tiny-pro": "", "p/tiny-5": "", "p/tiny-pro-20260131": "", "p/tiny-20269999": "", "p/tin": "", "q/tiny": "",
	} {
		if got := table.Find(name).Price; got != table[want].Price {
			t.Errorf("%s: got %+v, want that of %q", name, got, want)
		}
	}
}

// Every vendor's rates for cache reads, input and output stand in the same order, so a typo in the table is likely to break it.
func TestBuiltinRatesAreInOrder(t *testing.T) {
	t.Parallel()
	ordered := func(r Rates) bool {
		return 0 < r.CacheRead && r.CacheRead <= r.Input && r.Input <= r.CacheWrite && r.CacheWrite <= r.CacheWrite1h && r.CacheWrite1h < r.Output
	}
	for name, p := range parsed(t, builtin) {
		if !ordered(p.Rates) || p.Long != nil && (!ordered(p.Long.Rates) || p.Long.Input <= p.Input || p.Long.Output <= p.Output) {
			t.Errorf("%s: %+v, %+v", name, p.Rates, p.Long)
		}
	}
}

func TestRecordedPricesLoadAgain(t *testing.T) {
	t.Parallel()
	want := parsed(t, builtin)
	data, _ := json.MarshalIndent(want, "", "\t")
	path := filepath.Join(t.TempDir(), "prices.json")
	if err := os.WriteFile(path, []byte("\xef\xbb\xbf"+strings.ReplaceAll(string(data), "\n", "\r\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	got, err := Load(path)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	const ok = "{input: 1, output: 1}"
	for text, want := range map[string]string{
		"# nothing":                                    "holds no prices",
		"- p/m":                                        "line 1: expected keys and values",
		"p/m: {":                                       "write lines like",
		"gpt: " + ok:                                   "write PROVIDER/NAME",
		"scripted/a.yaml: " + ok:                       "scripted alone",
		"p/m: " + ok + "\np/m: " + ok:                  `line 2: "p/m" is there twice`,
		"p/m: " + ok + "\n---\np/n: " + ok:             "after the first document",
		"p/m: {input: 1}":                              "output is missing",
		"p/m: {input: , output: 1}":                    `input is ""`,
		"p/m: {input: -1, output: 1}":                  `input is "-1"`,
		"p/m: {input: 2.5e-06, output: 1}":             "price of one token",
		"p/m: {input: 1,25, output: 1}":                `unknown key "25"`,
		"p/m:\n  input: 1,25\n  output: 1":             "with a point",
		"p/m: {input: 1, output: 1, cached: 0}":        "cache_read",
		"p/m: {input: 1, output: 1, long: " + ok + "}": "long needs above",
		"p/m: &m {input: 1, output: 1, long: *m}":      `unknown key "long"`,
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
