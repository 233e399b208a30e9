package price

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// isLiteLLM reports whether data is meant as LiteLLM's model_prices_and_context_window.json, or as a part of it.
func isLiteLLM(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) &&
		(bytes.Contains(data, []byte(`"litellm_provider"`)) || bytes.Contains(data, []byte(`"input_cost_per_token"`)))
}

// A row holds the fields of one entry of LiteLLM's table.
type row map[string]gjson.Result

// ParseLiteLLM reads the chat models of LiteLLM's table, with the prices that apply at the time now. That table has thousands
// of entries from many contributors, so an entry with invalid rates is left without a price instead of failing the whole table.
func ParseLiteLLM(data []byte, now time.Time) (Table, error) {
	if err := checkJSON(data); err != nil {
		return nil, err
	}
	rows := gjson.ParseBytes(data).Map()
	t := Table{}
	for key, value := range rows {
		r := row(value.Map())
		if target := r["alias_of"]; target.Exists() {
			r = rows[target.Str].Map()
		}
		if mode := r["mode"].Str; mode != "" && mode != "chat" && mode != "responses" {
			continue
		}
		name := r.name(key)
		if _, hasOwnRow := rows[name]; name == "" || hasOwnRow && name != key { // a row keyed PROVIDER/NAME wins over a bare NAME
			continue
		}
		r.applySchedule(now)
		t[name] = Entry{r.price(), r.traits(name)}
	}
	for _, e := range t {
		if e.Price != nil {
			return t, nil
		}
	}
	return nil, errors.New("it looks like LiteLLM's table, but no chat model in it has a litellm_provider, and numbers for input_cost_per_token and output_cost_per_token")
}

func checkJSON(data []byte) error {
	if json.Valid(data) {
		return nil
	}
	err := json.Unmarshal(data, new(any))
	line := 1
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line += bytes.Count(data[:syntax.Offset], []byte("\n"))
	}
	return fmt.Errorf("line %d: %s; it looks like LiteLLM's table, which must be whole and valid JSON", line, text.EscapeLine(err.Error()))
}

// name returns PROVIDER/NAME for the row, given its key in LiteLLM's table, or "" if the row names no provider.
func (r row) name(key string) string {
	provider := r["litellm_provider"].Str
	switch {
	case provider == "" && strings.Contains(key, "/"):
		return key
	case provider == "":
		return ""
	case provider == "bedrock_converse":
		provider = "bedrock"
	case strings.HasPrefix(provider, "vertex_ai"):
		provider = "vertex_ai"
	}
	return provider + "/" + strings.TrimPrefix(key, provider+"/")
}

// applySchedule overwrites the row's fields with each announced change of price that has taken effect by now.
func (r row) applySchedule(now time.Time) {
	changes := r["scheduled_pricing"].Array()
	start := func(change gjson.Result) time.Time { return change.Get("effective_at").Time() }
	slices.SortStableFunc(changes, func(a, b gjson.Result) int { return start(a).Compare(start(b)) })
	for _, change := range changes {
		if from := start(change); !from.IsZero() && !from.After(now) {
			maps.Copy(r, change.Map())
		}
	}
}

var longInput = text.LazyRegexp(`^input_cost_per_token(_above_(\d{1,6})k_tokens)$`)

// price returns the row's price, or nil if it has no valid one. A Price has at most two tiers, so if the row has more, all input
// above the first tier is charged at the last tier's rates.
func (r row) price() *Price {
	if tiers := r["tiered_pricing"].Array(); len(tiers) > 0 {
		first, last := row(tiers[0].Map()), row(tiers[len(tiers)-1].Map())
		return twoTiers(first.rates(""), tiers[0].Get("range.1").Int(), last.rates(""))
	}
	suffixes := map[int64]string{}
	for field := range r {
		if !strings.HasSuffix(field, "k_tokens") { // a quick test that spares most fields the regexp
			continue
		}
		if m := longInput().FindStringSubmatch(field); m != nil {
			thousands, _ := strconv.ParseInt(m[2], 10, 64) // this cannot fail, since the pattern matched only digits
			suffixes[thousands*1000] = m[1]
		}
	}
	if len(suffixes) == 0 {
		return twoTiers(r.rates(""), 0, nil)
	}
	bounds := slices.Sorted(maps.Keys(suffixes))
	return twoTiers(r.rates(""), bounds[0], r.rates(suffixes[bounds[len(bounds)-1]]))
}

func twoTiers(short *Rates, above int64, long *Rates) *Price {
	if short == nil {
		return nil
	}
	if long == nil || *long == *short || above < 1 {
		return &Price{Rates: *short}
	}
	return &Price{*short, &Tier{above, *long}}
}

// rates reads the row's fields whose names end in suffix, falling back on those without it. It returns nil if a rate is invalid.
func (r row) rates(suffix string) *Rates {
	const invalid = budget.USD(-1)
	rate := func(field string, otherwise budget.USD) budget.USD {
		value := r[field+suffix]
		if value.Type == gjson.Null {
			value = r[field]
		}
		switch {
		case value.Type == gjson.Null:
			return otherwise
		case value.Type != gjson.Number || value.Num < 0 || value.Num > 1:
			return invalid
		}
		return budget.USD(math.Round(value.Num * 1e6 * float64(budget.Dollar)))
	}
	rates := Rates{Input: rate("input_cost_per_token", invalid), Output: rate("output_cost_per_token", invalid)}
	rates.CacheRead = rate("cache_read_input_token_cost", rates.Input)
	// A cache write costs at least as much as input. A lower figure in the table is only the fee for storage.
	rates.CacheWrite = max(rate("cache_creation_input_token_cost", rates.Input), rates.Input)
	rates.CacheWrite1h = max(rate("cache_creation_input_token_cost_above_1hr", rates.CacheWrite), rates.CacheWrite)
	if min(rates.Input, rates.Output, rates.CacheRead) == invalid {
		return nil
	}
	return &rates
}

// traits reads a row's limits and retirement date. It reads abilities, such as reasoning, only from the rows of [vendors], since
// other providers' rows leave out too many fields for a missing field to mean "no".
func (r row) traits(name string) Traits {
	t := Traits{MaxInput: max(r["max_input_tokens"].Int(), 0), MaxOutput: max(r["max_output_tokens"].Int(), 0)}
	if day := r["deprecation_date"].Str; isDay(day) {
		t.Retires = day
	}
	vendor, model, _ := strings.Cut(name, "/")
	if !slices.Contains(vendors, vendor) {
		return t
	}
	switch {
	case !r["supports_reasoning"].Bool():
		t.Reasoning = NoReasoning
	case r["supports_adaptive_thinking"].Bool():
		t.Reasoning = Adaptive
	case vendor == "anthropic" && !r["supports_output_config"].Bool(), strings.HasPrefix(model, "gemini-2."):
		t.Reasoning = ByBudget
	default:
		t.Reasoning = ByLevel
	}
	if t.Reasoning == ByLevel || t.Reasoning == Adaptive {
		t.Efforts = r.efforts()
	}
	t.NoTemperature = r["supports_sampling_params"].Type == gjson.False
	if vendor == "anthropic" {
		t.ThinksByDefault = r["thinking_always_on"].Bool() || r["thinking_on_by_default"].Bool()
	} else {
		t.ThinksByDefault = t.Reasoning == ByLevel && r["default_reasoning_effort"].Str != "none"
	}
	if vendor == "openai" && t.ThinksByDefault {
		t.NoTemperature = true
	}
	return t
}

// efforts returns the reasoning effort levels that the row lists. Without a list, the levels are low, medium and high, with any
// level added or removed by its supports_LEVEL_reasoning_effort field.
func (r row) efforts() []string {
	listed := r["reasoning_effort_levels"].Array()
	return slices.DeleteFunc(slices.Clone(EffortLevels), func(level string) bool {
		if len(listed) > 0 {
			return !slices.ContainsFunc(listed, func(l gjson.Result) bool { return l.Str == level })
		}
		if flag := r["supports_"+level+"_reasoning_effort"]; flag.IsBool() {
			return !flag.Bool()
		}
		return level != "low" && level != "medium" && level != "high"
	})
}
