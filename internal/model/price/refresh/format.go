package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/model/price"
)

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

// rateFields leaves out the rates that equal their defaults.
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
