package wire

import (
	"math"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// maxCount and maxDollars are the most tokens and cost believed of one call. More is a server's mistake, and must not drain a budget.
const (
	maxCount   = 100_000_000
	maxDollars = 10_000
)

// tokenCount reads a number of tokens. It returns 0, as if nothing was reported, if the number is negative or impossibly large.
func tokenCount(v gjson.Result) int64 {
	n := v.Float() // Protocol Buffers may write a number as a string
	if n > 0 && n <= maxCount {
		return int64(n)
	}
	return 0
}

// firstTokenCount returns the first count above zero that v has at any of these paths.
func firstTokenCount(v gjson.Result, paths ...string) int64 {
	for _, path := range paths {
		if n := tokenCount(v.Get(path)); n > 0 {
			return n
		}
	}
	return 0
}

// openAIUsage reads the usage of Chat Completions or Responses, in the dialects of the servers that imitate them.
func openAIUsage(v gjson.Result) budget.Usage {
	u := budget.Usage{
		InputTokens:  firstTokenCount(v, "prompt_tokens", "input_tokens"),
		OutputTokens: firstTokenCount(v, "completion_tokens", "output_tokens"),
		CachedTokens: firstTokenCount(v, "prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens",
			"prompt_cache_hit_tokens", // DeepSeek
			"num_cached_tokens",       // Mistral
			"cached_tokens",           // Moonshot, Together
			"cache_read_input_tokens", // proxies for Claude
		),
		CacheWriteTokens: firstTokenCount(v, "prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens",
			"prompt_tokens_details.cache_creation_tokens",       // LiteLLM
			"prompt_tokens_details.cache_creation_input_tokens", // Alibaba
			"cache_creation_input_tokens",                       // proxies for Claude
		),
	}

	// InputTokens must include the cached tokens, but some proxies count those separately, as Anthropic does.
	total, cache := tokenCount(v.Get("total_tokens")), u.CachedTokens+u.CacheWriteTokens
	switch {
	case u.CachedTokens > u.InputTokens, total == u.Tokens()+cache:
		u.InputTokens += cache
	case cache > u.InputTokens && v.Get("cache_creation_input_tokens").Exists():
		u.InputTokens += u.CacheWriteTokens
	case cache > u.InputTokens: // OpenRouter counts the same tokens as written to Gemini's cache and as read from it
		u.CacheWriteTokens = u.InputTokens - u.CachedTokens
	}
	forAnHour := firstTokenCount(v, "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
		"cache_creation.ephemeral_1h_input_tokens")
	u.CacheWrite1hTokens = min(forAnHour, u.CacheWriteTokens)

	// OutputTokens must include the reasoning tokens, but some servers count those only in the total, or only in a field of their own.
	reasoning := firstTokenCount(v, "completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens", "reasoning_tokens")
	switch {
	case total > u.Tokens() && u.InputTokens == 0:
		u.InputTokens = total - u.OutputTokens
	case total > u.Tokens():
		u.OutputTokens = total - u.InputTokens
	case reasoning > u.OutputTokens:
		u.OutputTokens += reasoning
	}
	return u
}

// readCost sets r.Cost if the usage object states the call's cost in a known unit. A bare "cost" field is not enough:
// servers count it in credits and in other currencies, and LiteLLM writes 0 for a model that it has no price for.
func (r *Reply) readCost(usage gjson.Result) {
	dollars, ok := reportedDollars(usage)
	if ok && dollars <= maxDollars {
		r.Cost = new(budget.USD(math.Round(dollars * float64(budget.Dollar))))
	}
}

func reportedDollars(usage gjson.Result) (float64, bool) {
	amount := func(path string) (float64, bool) {
		v := usage.Get(path)
		return v.Num, v.Type == gjson.Number && v.Num >= 0
	}
	if ticks, ok := amount("cost_in_usd_ticks"); ok { // xAI
		return ticks / 1e10, true
	}
	if total, ok := amount("cost.total_cost"); ok && usage.Get("cost.input_tokens_cost").Exists() { // Perplexity
		return total, true
	}
	// The remaining fields are OpenRouter's. With the user's own key (BYOK), "cost" is only its fee, and the upstream provider bills the call.
	cost, ok := amount("cost")
	ownKey := usage.Get("is_byok")
	if ownKey.Type == gjson.True {
		upstream, known := amount("cost_details.upstream_inference_cost")
		return cost + upstream, ok && known
	}
	return cost, ok && (ownKey.Exists() || usage.Get("cost_details.upstream_inference_cost").Exists())
}

// EstimateTokens guesses how many tokens a text of this many bytes has, for providers that report no usage.
func EstimateTokens(bytes int) int64 { return int64(bytes+3) / 4 }
