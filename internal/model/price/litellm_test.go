package price

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// theirs is a table in LiteLLM's format, with a made-up model for each shape of row that the real table has.
const theirs = `{
	"sample_spec": {"litellm_provider": "one of many", "mode": "one of: chat, embedding", "input_cost_per_token": 0.0, "output_cost_per_token": 0.0},
	"fallback_generalizations": {"rules": []},
	"g": {
		"litellm_provider": "openai", "mode": "responses", "max_input_tokens": 9000, "max_output_tokens": 800.0, "deprecation_date": "2027-04-01",
		"input_cost_per_token": 1.25e-06, "cache_read_input_token_cost": 3.0000000000000004e-07, "output_cost_per_token": 1e-05,
		"input_cost_per_token_above_272k_tokens": 2.5e-06, "output_cost_per_token_above_272k_tokens": 1.5e-05,
		"input_cost_per_token_above_272k_tokens_priority": 1, "input_cost_per_token_batches": 1,
		"supports_reasoning": true, "supports_low_reasoning_effort": false, "supports_xhigh_reasoning_effort": true
	},
	"g-latest": {"alias_of": "g"},
	"c": {
		"litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": 2e-06, "output_cost_per_token": 1e-05,
		"cache_creation_input_token_cost": 2.5e-06, "cache_creation_input_token_cost_above_1hr": 4e-06,
		"supports_reasoning": true, "supports_adaptive_thinking": true, "thinking_always_on": true, "supports_sampling_params": false
	},
	"old": {"litellm_provider": "anthropic", "mode": "chat", "supports_reasoning": true},
	"m": {"litellm_provider": "gemini", "mode": "chat", "input_cost_per_token": 9e-06, "output_cost_per_token": 9e-06},
	"gemini/m": {"litellm_provider": "gemini", "mode": "chat", "input_cost_per_token": 1e-06, "output_cost_per_token": 2e-06, "cache_creation_input_token_cost": 1e-08},
	"us.anthropic.c": {"litellm_provider": "bedrock_converse", "mode": "chat", "input_cost_per_token": 0, "output_cost_per_token": 0},
	"vertex_ai/c": {
		"litellm_provider": "vertex_ai-anthropic_models", "mode": "chat", "input_cost_per_token": 1e-06, "output_cost_per_token": 1e-06,
		"scheduled_pricing": [
			{"effective_at": "2999-01-01T00:00:00Z", "input_cost_per_token": 7e-06},
			{"effective_at": "2026-06-01T00:00:00Z", "input_cost_per_token": 3e-06},
			{"effective_at": "2026-01-01T00:00:00Z", "input_cost_per_token": 2e-06}
		]
	},
	"q/tiers": {"litellm_provider": "q", "mode": "chat", "tiered_pricing": [
		{"range": [0, 32000.0], "input_cost_per_token": 1e-06, "output_cost_per_token": 1e-06},
		{"range": [32000.0, 64000.0], "input_cost_per_token": 2e-06, "output_cost_per_token": 2e-06},
		{"range": [64000.0, 128000.0], "input_cost_per_token": 3e-06, "output_cost_per_token": 3e-06}
	]},
	"q/odd": {"litellm_provider": "q", "mode": "chat", "max_output_tokens": 5, "input_cost_per_token": -1, "output_cost_per_token": "ask"},
	"e": {"litellm_provider": "openai", "mode": "embedding", "input_cost_per_token": 1e-07, "output_cost_per_token": 0}
}`

func TestLiteLLMsTable(t *testing.T) {
	t.Parallel()
	want := parsed(t, `
openai/g: &g {input: 1.25, cache_read: 0.3, output: 10, long: {above: 272000, input: 2.5, cache_read: 0.3, output: 15}, max_input: 9000, max_output: 800,
  reasoning: level, efforts: [xhigh, medium, high], thinks_by_default: true, no_temperature: true, retires: 2027-04-01}
openai/g-latest: *g
anthropic/c: {input: 2, cache_write: 2.5, cache_write_1h: 4, output: 10, reasoning: adaptive, efforts: [low, medium, high], thinks_by_default: true, no_temperature: true}
anthropic/old: {reasoning: budget}
gemini/m: {input: 1, output: 2, reasoning: none}
bedrock/us.anthropic.c: {input: 0, output: 0}
vertex_ai/c: {input: 3, output: 1}
q/tiers: {input: 1, output: 1, long: {above: 32000, input: 3, output: 3}}
q/odd: {max_output: 5}
`)
	path := filepath.Join(t.TempDir(), "model_prices_and_context_window.json")
	if err := os.WriteFile(path, []byte("\xef\xbb\xbf"+strings.ReplaceAll(theirs, "\n", "\r\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	got, err := Load(path)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestMistakesInTraitsAndInLiteLLMsTable(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		theirs[:strings.Index(theirs, `"g-latest"`)]:                         "line 11: unexpected end",
		`{"m": {"input_cost_per_token": 1e-6, "output_cost_per_token": 0}}`:  "litellm_provider",
		`{"m": {"litellm_provider": "p", "input_cost_per_token": "cheap"}}`:  "numbers for",
		"# " + strings.Repeat("x", maxYAML) + "\np/m: {input: 1, output: 1}": "right file",
		"p/m: {}":                         "input is missing",
		"p/m: {input: 1, max_output: 9}":  "output is missing",
		"p/m: {max_output: 8k}":           "max_output takes a whole number",
		"p/m: {reasoning: yes}":           "none, level, budget or adaptive",
		"p/m: {efforts: [low, hard]}":     "efforts takes a list",
		"p/m: {efforts: low}":             "efforts takes a list",
		"p/m: {no_temperature: maybe}":    "true or false",
		"p/m:\n  retires: the first week": "line 2: retires takes a day",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestAVendorsModelIsKnownBehindOtherNames(t *testing.T) {
	t.Parallel()
	table := parsed(t, builtin)
	for _, c := range []struct {
		ref, vendors string
		priced       bool
	}{
		{"anthropic/claude-haiku-4-5-20251001", "anthropic/claude-haiku-4-5", true},
		{"openrouter/anthropic/claude-sonnet-5.5", "anthropic/claude-sonnet-5-5", true},
		{"openrouter/google/gemini-3.8-flash", "gemini/gemini-3.8-flash", true},
		{"openrouter/openai/gpt-6.1-terra:nitro", "openai/gpt-6.1-terra", false},
		{"openai/claude-opus-5-5", "anthropic/claude-opus-5-5", false},
		{"bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "anthropic/claude-haiku-4-5", false},
		{"bedrock/openai.gpt-6-luna", "openai/gpt-6-luna", false},
		{"vertex/claude-haiku-4-5@20251001", "anthropic/claude-haiku-4-5", false},
		{"azure/GPT-6.2-Sol", "openai/gpt-6.2-sol", false},
		{"vllm/deepseek/deepseek-v4-pro", "", false}, // an open model's limits depend on its host
		{"openai/gpt-6", "", false},
	} {
		want := table[c.vendors]
		if !c.priced {
			want.Price = nil
		}
		provider, name, _ := strings.Cut(c.ref, "/")
		if diff := cmp.Diff(want, Builtin(provider, name)); diff != "" || c.vendors != "" && want.MaxOutput == 0 {
			t.Error(c.ref, diff)
		}
	}
}

func TestEachBuiltinModelIsFoundOnItsLine(t *testing.T) {
	t.Parallel()
	for ref, want := range parsed(t, builtin) {
		provider, name, _ := strings.Cut(ref, "/")
		if diff := cmp.Diff(want, Builtin(provider, name)); diff != "" {
			t.Error(ref, diff)
		}
	}
}

func TestRetirement(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	if !Builtin("openai", "gpt-5-mini").Retired(now) || Builtin("openai", "gpt-5.1").Retired(now) || Builtin("azure", "gpt-5-mini").Retired(now) {
		t.Error("only the vendor's own model retires, and only on its day")
	}
}

func BenchmarkBuiltin(b *testing.B) {
	for b.Loop() {
		Builtin("openrouter", "openai/gpt-6.1-terra")
	}
}
