package price

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const (
	maxFile    = 64 << 20 // LiteLLM's table is 6 MB, and growing
	maxYAML    = 1 << 20
	formatHint = "write lines like `openai/NAME: {input: 1.25, output: 10}`, in dollars for a million tokens"
)

var (
	rateKeys  = []string{"input", "output", "cache_read", "cache_write", "cache_write_1h"}
	traitKeys = []string{"max_input", "max_output", "reasoning", "efforts", "thinks_by_default", "no_temperature", "retires"}
)

// Load reads a table from a file.
func Load(path string) (Table, error) {
	data, err := text.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the text of a table, which is either in cavesson's format (YAML or JSON) or in LiteLLM's.
func Parse(data []byte) (Table, error) {
	switch {
	case isLiteLLM(data):
		return ParseLiteLLM(data, time.Now())
	case len(data) > maxYAML:
		return nil, errors.New("it is larger than 1 MiB, and is not LiteLLM's table; check that it is the right file")
	}
	return parseYAML(data)
}

// parseYAML reads a table in cavesson's format. It works on YAML nodes, so that no price is rounded by passing through a float.
func parseYAML(data []byte) (Table, error) {
	var doc yaml.Node
	dec := yaml.NewDecoder(bytes.NewReader(data))
	err := dec.Decode(&doc)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it holds no prices; " + formatHint)
	}
	if err != nil {
		return nil, fmt.Errorf("%s; %s", text.EscapeLine(strings.TrimPrefix(err.Error(), "yaml: ")), formatHint)
	}
	if !errors.Is(dec.Decode(new(yaml.Node)), io.EOF) {
		return nil, errors.New("there is text after the first document; put all prices in one")
	}
	t := Table{}
	err = eachEntry(doc.Content[0], func(key, value *yaml.Node) (err error) {
		provider, name, _ := strings.Cut(key.Value, "/")
		if key.Value != "scripted" && (provider == "" || name == "" || provider == "scripted") {
			return errorAt(key, "%q is not a model; write PROVIDER/NAME as for --model, or scripted alone for any script", key.Value)
		}
		t[key.Value], err = parseEntry(value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func parseEntry(n *yaml.Node) (e Entry, err error) {
	given, err := knownFields(n, slices.Concat(rateKeys, []string{"long"}, traitKeys))
	if err != nil {
		return Entry{}, err
	}
	traits := 0
	for _, key := range traitKeys {
		if given[key] == nil {
			continue
		}
		if err := e.set(key, given[key]); err != nil {
			return Entry{}, errorAt(given[key], "%s %v", key, err)
		}
		traits++
	}
	if traits > 0 && traits == len(given) {
		return e, nil
	}
	rates, err := parseRates(n, given)
	if err != nil {
		return Entry{}, err
	}
	e.Price = &Price{Rates: rates}
	if given["long"] != nil {
		e.Long, err = parseTier(given["long"])
	}
	return e, err
}

func parseTier(n *yaml.Node) (*Tier, error) {
	given, err := knownFields(n, append(slices.Clone(rateKeys), "above"))
	if err != nil {
		return nil, err
	}
	rates, err := parseRates(n, given)
	if err != nil {
		return nil, err
	}
	above := cmp.Or(given["above"], n)
	tokens, err := parseTokens(above.Value)
	if err != nil {
		return nil, errorAt(above, "long needs above: a whole number of input tokens, like 200000")
	}
	return &Tier{tokens, rates}, nil
}

// parseRates reads the prices in given, the fields of the mapping n. Cache rates default to input, and cache_write_1h to cache_write.
func parseRates(n *yaml.Node, given map[string]*yaml.Node) (Rates, error) {
	rates := map[string]budget.USD{}
	defaults := map[string]string{"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"}
	for _, key := range rateKeys {
		value := given[key]
		switch {
		case value != nil:
			rate, err := parseRate(value.Value)
			if err != nil {
				return Rates{}, errorAt(value, "%s is %q; %v", key, value.Value, err)
			}
			rates[key] = rate
		case defaults[key] != "":
			rates[key] = rates[defaults[key]]
		default:
			return Rates{}, errorAt(n, "%s is missing; give its price, or 0 if it is free", key)
		}
	}
	return Rates{
		Input: rates["input"], Output: rates["output"],
		CacheRead: rates["cache_read"], CacheWrite: rates["cache_write"], CacheWrite1h: rates["cache_write_1h"],
	}, nil
}

// parseRate reads the price of a million tokens. It refuses a price so low that it must be for a single token, as other tables list
// prices, since a limit on cost would then never be reached.
func parseRate(text string) (budget.USD, error) {
	rate, err := budget.ParseUSD(text)
	if rate > 0 && rate < budget.Dollar/1000 {
		return 0, errors.New("that looks like the price of one token; give it for a million tokens, at 0.001 or more, or as 0")
	}
	return rate, err
}

func parseTokens(text string) (int64, error) {
	tokens, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0"), 10, 64)
	if err != nil || tokens < 1 {
		return 0, errors.New("takes a whole number of tokens, like 32000")
	}
	return tokens, nil
}

// set reads the value of one of traitKeys into t. Its error is worded to follow the key's name, as in "takes true or false".
func (t *Traits) set(key string, value *yaml.Node) (err error) {
	switch key {
	case "max_input":
		t.MaxInput, err = parseTokens(value.Value)
	case "max_output":
		t.MaxOutput, err = parseTokens(value.Value)
	case "reasoning":
		t.Reasoning = Reasoning(value.Value)
		if !slices.Contains([]Reasoning{NoReasoning, ByLevel, ByBudget, Adaptive}, t.Reasoning) {
			return errors.New("takes none, level, budget or adaptive")
		}
	case "efforts":
		t.Efforts, err = parseEfforts(value)
	case "thinks_by_default":
		t.ThinksByDefault, err = parseBool(value)
	case "no_temperature":
		t.NoTemperature, err = parseBool(value)
	case "retires":
		t.Retires = value.Value
		if !isDay(t.Retires) {
			return errors.New("takes a day, like 2027-04-01")
		}
	}
	return err
}

func parseEfforts(n *yaml.Node) ([]string, error) {
	var given []string
	err := n.Decode(&given)
	levels := slices.DeleteFunc(slices.Clone(EffortLevels), func(level string) bool { return !slices.Contains(given, level) })
	if err != nil || len(levels) == 0 || len(levels) != len(given) {
		return nil, fmt.Errorf("takes a list with some of [%s]", strings.Join(EffortLevels, ", "))
	}
	return levels, nil
}

func parseBool(n *yaml.Node) (bool, error) {
	b, err := strconv.ParseBool(n.Value)
	if err != nil {
		return false, errors.New("takes true or false")
	}
	return b, nil
}

func isDay(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

// knownFields returns the values of a mapping by key, and refuses any key that is not among keys.
func knownFields(n *yaml.Node, keys []string) (map[string]*yaml.Node, error) {
	given := map[string]*yaml.Node{}
	err := eachEntry(n, func(key, value *yaml.Node) error {
		if !slices.Contains(keys, key.Value) {
			return errorAt(key, "unknown key %q; the keys here are %s", key.Value, strings.Join(keys, ", "))
		}
		given[key.Value] = value
		return nil
	})
	return given, err
}

// eachEntry calls visit on each entry of a mapping, with YAML's aliases resolved. It refuses a repeated key.
func eachEntry(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode {
		return errorAt(n, "expected keys and values; %s", formatHint)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := cmp.Or(pair[0].Alias, pair[0]), cmp.Or(pair[1].Alias, pair[1])
		if seen[key.Value] {
			return errorAt(key, "%q is there twice; keep one", key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
}
