// Package price computes what a model call costs, and reads the tables that hold each model's rates, limits and abilities.
package price

import (
	"cmp"
	_ "embed" // the built-in table
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/text"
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

// A Price is one model's rates. Its JSON can be used as a model's entry in a --prices file.
type Price struct {
	Rates
	Long *Tier `json:"long,omitempty"`
}

// A Tier holds the rates for long prompts. They apply to the whole of a call whose input, cached or not, has more tokens than Above.
type Tier struct {
	Above int64 `json:"above"`
	Rates
}

// Cost returns what one call costs, rounded up to a whole [budget.USD]. Do not pass a sum of calls, which could fall in the wrong tier.
func (p *Price) Cost(u budget.Usage) budget.USD {
	r := p.Rates
	if p.Long != nil && u.InputTokens > p.Long.Above {
		r = p.Long.Rates
	}
	// A provider's counts may not add up, so they are clamped to keep every part from being negative.
	written := min(u.CacheWriteTokens, u.InputTokens)
	written1h := min(u.CacheWrite1hTokens, written)
	read := min(u.CachedTokens, u.InputTokens-written)
	var sum millionths
	sum.add(u.InputTokens-written-read, r.Input)
	sum.add(read, r.CacheRead)
	sum.add(written-written1h, r.CacheWrite)
	sum.add(written1h, r.CacheWrite1h)
	sum.add(u.OutputTokens, r.Output)
	return sum.roundUp()
}

// millionths is a sum in millionths of a [budget.USD]. It has 128 bits, since a count of tokens times a rate can overflow 64.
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

// Traits are a model's limits and abilities. A zero field means unknown, and the matching request parameter is then sent unchanged.
type Traits struct {
	// MaxInput is the size of the context window, and MaxOutput the highest output limit that a request may set. Both are in tokens.
	MaxInput  int64 `json:"max_input,omitempty"`
	MaxOutput int64 `json:"max_output,omitempty"`
	// Reasoning is the form in which the model accepts a reasoning effort.
	Reasoning Reasoning `json:"reasoning,omitempty"`
	// Efforts are the named effort levels that the model accepts, in the order of [EffortLevels].
	Efforts []string `json:"efforts,omitempty"`
	// ThinksByDefault is true if the model reasons even when the request does not ask for that.
	ThinksByDefault bool `json:"thinks_by_default,omitempty"`
	// NoTemperature is true if the model never accepts a temperature. Other Claude and OpenAI models accept one only when not reasoning.
	NoTemperature bool `json:"no_temperature,omitempty"`
	// Retires is the day on which the vendor stops serving the model, as YYYY-MM-DD.
	Retires string `json:"retires,omitempty"`
}

// Reasoning is a way to tell a model how hard to think.
type Reasoning string

// The values of [Reasoning]. The empty string is for a model that the table does not know.
const (
	// NoReasoning is for a model that refuses an effort in any form.
	NoReasoning Reasoning = "none"
	// ByLevel is for a model that takes a named level: OpenAI's reasoning effort, Gemini's thinkingLevel, or
	// Anthropic's output_config.effort without adaptive thinking.
	ByLevel Reasoning = "level"
	// ByBudget is for a model that takes only a number of thinking tokens.
	ByBudget Reasoning = "budget"
	// Adaptive is for a Claude model that takes thinking of the type "adaptive", and a level in output_config.effort.
	Adaptive Reasoning = "adaptive"
)

// EffortLevels are the vendors' names for reasoning efforts, from the least to the most.
var EffortLevels = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Retired reports whether the day in t.Retires has come at the time now.
func (t Traits) Retired(now time.Time) bool {
	return t.Retires != "" && t.Retires <= now.UTC().Format(time.DateOnly)
}

// Over returns t with each unknown field filled in from base.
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

// An Entry is what a table holds for one model.
type Entry struct {
	// Price is nil if the table has only traits for the model.
	*Price
	Traits
}

// A Table holds entries by PROVIDER/NAME. It must not be changed once it is in use.
type Table map[string]Entry

var dateSuffix = text.LazyRegexp(`-20\d\d(-[01]\d-[0-3]\d|[01]\d[0-3]\d)$`)

// Undated returns a model's name without the date at its end, if it has one.
func Undated(name string) string { return dateSuffix().ReplaceAllString(name, "") }

// Find returns the entry for the first of names that t has. Failing that, it tries each name without a date at its end, and then
// returns the zero Entry. It makes no looser match, because gpt-5.5-pro costs six times as much as gpt-5.5.
func (t Table) Find(names ...string) Entry {
	for _, name := range names {
		if e, ok := t[name]; ok {
			return e
		}
	}
	for _, name := range names {
		if e, ok := t[Undated(name)]; ok {
			return e
		}
	}
	return Entry{}
}

// builtin is the built-in table. It has one line for each model, so that a lookup parses only the line that it needs.
//
//go:embed prices.yaml
var builtin string

// vendors are the providers whose models have the same limits and abilities on any host, unlike open-weight models.
var vendors = []string{"openai", "anthropic", "gemini"}

// Builtin returns the built-in table's entry for a provider's model. An OpenAI, Anthropic or Gemini model behind another provider or a
// proxy gets its maker's [Traits], but no retirement date, and no price except at OpenRouter, which charges the makers' prices.
func Builtin(provider, name string) Entry {
	for _, ref := range []string{provider + "/" + name, provider + "/" + Undated(name)} {
		if e, ok := builtinEntry(func(key string) bool { return key == ref }); ok {
			return e
		}
	}
	bare := bareName(name)
	e, _ := builtinEntry(func(key string) bool {
		vendor, model, _ := strings.Cut(key, "/")
		return slices.Contains(vendors, vendor) && strings.ReplaceAll(model, ".", "-") == bare
	})
	e.Retires = ""
	// A variant such as :free or :nitro has a price of its own.
	if provider != "openrouter" || strings.Contains(name, ":") {
		e.Price = nil
	}
	return e
}

// builtinEntry returns the first entry whose PROVIDER/NAME matches.
func builtinEntry(matches func(key string) bool) (Entry, bool) {
	for line := range strings.Lines(builtin) {
		key, _, ok := strings.Cut(line, ": {")
		if !ok || !matches(key) {
			continue
		}
		t, err := parseYAML([]byte(line))
		if err != nil {
			panic(err) // this cannot happen, since a test parses every line of the built-in table
		}
		return t[key], true
	}
	return Entry{}, false
}

var (
	hostPrefix = text.LazyRegexp(`^(.*/)?(([a-z-]+\.)?(anthropic|openai)\.|databricks-)?`)
	hostSuffix = text.LazyRegexp(`(-v\d+)?([:@].*)?$`)
)

// bareName undoes what clouds and proxies do to a vendor's name for a model. Both anthropic/claude-haiku-4.5:nitro
// and us.anthropic.claude-haiku-4-5-20251001-v1:0 become claude-haiku-4-5.
func bareName(name string) string {
	name = hostPrefix().ReplaceAllString(strings.ToLower(name), "")
	name = hostSuffix().ReplaceAllString(name, "")
	return strings.ReplaceAll(Undated(name), ".", "-")
}
