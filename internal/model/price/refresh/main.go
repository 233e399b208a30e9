// Refresh rewrites the built-in table of prices from the one in a wheel of LiteLLM. `make prices` runs it.
package main

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

const tableInWheel = "litellm/model_prices_and_context_window_backup.json"

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: refresh WHEEL YYYY-MM-DD TABLE")
		os.Exit(2)
	}
	if err := refresh(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "refresh:", err)
		os.Exit(1)
	}
}

// refresh updates the table at path with the prices that apply on the given day.
func refresh(wheel, day, path string) error {
	now, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return err
	}
	ours, err := price.Load(path)
	if err != nil {
		return err
	}
	theirs, err := readWheel(wheel, now)
	if err != nil {
		return err
	}
	correct(theirs, now)
	_, rest, _ := strings.Cut(filepath.Base(wheel), "-")
	release, _, _ := strings.Cut(rest, "-")
	return files.Save(path, []byte(format(merge(ours, theirs, now), release, day)))
}

func readWheel(wheel string, now time.Time) (price.Table, error) {
	archive, err := zip.OpenReader(wheel)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", wheel, err)
	}
	defer func() { _ = archive.Close() }()
	data, err := fs.ReadFile(archive, tableInWheel)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", wheel, err)
	}
	return price.ParseLiteLLM(data, now)
}

// correct applies the price changes that vendors have announced and LiteLLM's table lacks, wherever t still has the old figure.
func correct(t price.Table, now time.Time) {
	// Google's introductory price for these Flash models was half the standard one, and ended with 2026.
	introductory := price.Rates{Input: 0.75e9, CacheRead: 0.075e9, CacheWrite: 0.75e9, CacheWrite1h: 0.75e9, Output: 3.75e9}
	standard := price.Rates{Input: 1.5e9, CacheRead: 0.15e9, CacheWrite: 1.5e9, CacheWrite1h: 1.5e9, Output: 7.5e9}
	for _, name := range []string{"gemini/gemini-3.6-flash", "gemini/gemini-3.7-flash", "gemini/gemini-3.8-flash"} {
		if p := t[name].Price; p != nil && p.Rates == introductory && now.Year() >= 2027 {
			p.Rates = standard
		}
	}
}

var (
	wanted = text.LazyRegexp(`^(openai/(gpt-|o\d)|anthropic/|gemini/gemini-|openrouter/)`)
	// unwanted matches the models that an agent cannot use, and aliases such as "latest" that move from one model to the next.
	unwanted = text.LazyRegexp(`audio|search|tts|omni|robotics|-exp|latest|gemma`)
)

// merge returns our table updated from LiteLLM's, with the current models that ours lacks. It removes no model: a retired model may
// still be served by a proxy, or be named in a run that someone resumes.
func merge(ours, theirs price.Table, now time.Time) price.Table {
	merged := maps.Clone(ours)
	for name, e := range theirs {
		if e.Price == nil || e.Input == 0 {
			continue
		}
		_, listed := ours[name]
		useful := !e.Retired(now)
		if undated, ok := theirs[price.Undated(name)]; ok && price.Undated(name) != name {
			// A lookup falls back on the name without a date, so a dated snapshot needs an entry only if its price differs.
			useful = !reflect.DeepEqual(e.Price, undated.Price)
		}
		isNew := useful && wanted().MatchString(name) && !unwanted().MatchString(name)
		if !listed && !isNew {
			continue
		}
		if provider, model, _ := strings.Cut(name, "/"); provider == "openrouter" {
			e.Traits = e.Over(vendorTraits(theirs, model))
		}
		merged[name] = e
	}
	return merged
}

// vendorTraits returns the traits in the vendor's own entry for the model that OpenRouter calls VENDOR/NAME.
func vendorTraits(t price.Table, model string) price.Traits {
	model = strings.Replace(model, "google/", "gemini/", 1)
	return t.Find(model, strings.ReplaceAll(model, ".", "-")).Traits
}

const header = `# Written by make prices. Rates are US dollars for a million tokens, at the standard tier, on %s.
# The facts come from the table that the contributors to LiteLLM keep (MIT licence), as of its release %s,
# with the corrections in refresh/main.go. Each model must stay on one line.

`

// format writes a table as a file that --prices could read.
func format(t price.Table, release, day string) string {
	var b strings.Builder
	fmt.Fprintf(&b, header, day, release)
	for _, name := range slices.Sorted(maps.Keys(t)) {
		e := t[name]
		fields := rateFields(e.Rates)
		if e.Long != nil {
			fields = append(fields, fmt.Sprintf("long: {above: %d, %s}", e.Long.Above, strings.Join(rateFields(e.Long.Rates), ", ")))
		}
		fmt.Fprintf(&b, "%s: {%s}\n", name, strings.Join(append(fields, traitFields(e.Traits)...), ", "))
	}
	return b.String()
}

// rateFields returns the YAML fields for r, without the cache rates that equal their defaults.
func rateFields(r price.Rates) []string {
	fields := []string{"input: " + r.Input.Decimal()}
	if r.CacheRead != r.Input {
		fields = append(fields, "cache_read: "+r.CacheRead.Decimal())
	}
	if r.CacheWrite != r.Input {
		fields = append(fields, "cache_write: "+r.CacheWrite.Decimal())
	}
	if r.CacheWrite1h != r.CacheWrite {
		fields = append(fields, "cache_write_1h: "+r.CacheWrite1h.Decimal())
	}
	return append(fields, "output: "+r.Output.Decimal())
}

func traitFields(t price.Traits) []string {
	var fields []string
	add := func(known bool, key string, value any) {
		if known {
			fields = append(fields, fmt.Sprintf("%s: %v", key, value))
		}
	}
	add(t.MaxInput > 0, "max_input", t.MaxInput)
	add(t.MaxOutput > 0, "max_output", t.MaxOutput)
	add(t.Reasoning != "", "reasoning", t.Reasoning)
	add(len(t.Efforts) > 0, "efforts", "["+strings.Join(t.Efforts, ", ")+"]")
	add(t.ThinksByDefault, "thinks_by_default", true)
	add(t.NoTemperature, "no_temperature", true)
	add(t.Retires != "", "retires", t.Retires)
	return fields
}
