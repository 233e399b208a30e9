package price

import (
	_ "embed" // the built-in table
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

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

// vendors are the providers whose models have the same traits wherever they are served. Open models do not: each host sets its own limits.
var vendors = []string{"openai", "anthropic", "gemini"}

// Builtin returns the built-in table's entry for a provider's model. A vendor's model behind another provider or a proxy gets
// the vendor's traits, but not its price or its retirement date. At OpenRouter it gets the price too, since that charges the
// vendors' own prices.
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
