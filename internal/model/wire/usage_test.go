package wire

import (
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

func chatSpending(usage string) answer      { return chatAnswer(`"finish_reason":"stop"`, usage) }
func responsesSpending(usage string) answer { return responsesAnswer("completed", "null", usage) }
func anthropicSpending(usage string) answer { return anthropicAnswer(`"end_turn"`, usage) }
func geminiSpending(usage string) answer    { return geminiAnswer(`"STOP"`, usage) }

func TestCountsTokensInEveryDialect(t *testing.T) {
	t.Parallel()
	tokens := func(input, cached, written, output int64) budget.Usage {
		return budget.Usage{InputTokens: input, CachedTokens: cached, CacheWriteTokens: written, OutputTokens: output}
	}
	const chat = `{"prompt_tokens":1000,"completion_tokens":100,`
	groq := chatSpending(chat + `"total_tokens":1100}`)
	groq.events[2] = `{"choices":[],"x_groq":{"usage":` + chat + `"total_tokens":1100}}}`
	for name, c := range map[string]struct {
		answer
		want budget.Usage
	}{
		"reasoning within the output": {chatSpending(chat + `"total_tokens":1100,"completion_tokens_details":{"reasoning_tokens":60}}`), tokens(1000, 0, 0, 100)},
		"reasoning only in the total": {chatSpending(chat + `"total_tokens":6100}`), tokens(1000, 0, 0, 5100)},
		"reasoning beside the output": {chatSpending(chat + `"total_tokens":6100,"completion_tokens_details":{"reasoning_tokens":5000}}`), tokens(1000, 0, 0, 5100)},
		"reasoning in no sum":         {chatSpending(chat + `"reasoning_tokens":5000}`), tokens(1000, 0, 0, 5100)},
		"the same in Responses":       {responsesSpending(`{"input_tokens":1000,"output_tokens":100,"total_tokens":6100}`), tokens(1000, 0, 0, 5100)},
		"DeepSeek's cache":            {chatSpending(chat + `"prompt_cache_hit_tokens":900}`), tokens(1000, 900, 0, 100)},
		"Mistral's cache":             {chatSpending(chat + `"num_cached_tokens":900}`), tokens(1000, 900, 0, 100)},
		"Moonshot's cache":            {chatSpending(chat + `"cached_tokens":900}`), tokens(1000, 900, 0, 100)},
		"Claude's cache at a proxy":   {chatSpending(chat + `"cache_read_input_tokens":600,"cache_creation_input_tokens":300}`), tokens(1000, 600, 300, 100)},
		"a cache counted apart":       {chatSpending(chat + `"total_tokens":1700,"cache_read_input_tokens":600}`), tokens(1600, 600, 0, 100)},
		"a cache above the input":     {chatSpending(chat + `"total_tokens":1100,"cache_read_input_tokens":9000}`), tokens(10000, 9000, 0, 100)},
		"writes counted apart":        {chatSpending(chat + `"cache_read_input_tokens":900,"cache_creation_input_tokens":300}`), tokens(1300, 900, 300, 100)},
		"written and read at once":    {chatSpending(chat + `"prompt_tokens_details":{"cached_tokens":990,"cache_write_tokens":990}}`), tokens(1000, 990, 10, 100)},
		"Groq's stream":               {groq, tokens(1000, 0, 0, 100)},
		"negative counts":             {chatSpending(`{"prompt_tokens":-1000000,"completion_tokens":-5}`), tokens(0, 0, 0, 0)},
		"impossible counts":           {chatSpending(`{"prompt_tokens":4611686018427387904,"completion_tokens":1e300}`), tokens(0, 0, 0, 0)},
		"Anthropic's iterations": {anthropicSpending(`{"input_tokens":220,"output_tokens":9,"iterations":[` +
			`{"type":"compaction","input_tokens":100,"cache_creation_input_tokens":55000,"output_tokens":96},` +
			`{"type":"message","input_tokens":220,"output_tokens":9}]}`), tokens(55320, 0, 55000, 105)},
		"Gemini's last count": {geminiSpending(`{"promptTokenCount":1000,"cachedContentTokenCount":900,"candidatesTokenCount":100,` +
			`"thoughtsTokenCount":50,"totalTokenCount":1150}`), tokens(1000, 900, 0, 150)},
		"Gemini without a total":          {geminiSpending(`{"promptTokenCount":1000,"candidatesTokenCount":100}`), tokens(1000, 0, 0, 100)},
		"Gemini's thoughts in the total":  {geminiSpending(`{"promptTokenCount":1000,"candidatesTokenCount":100,"totalTokenCount":1150}`), tokens(1000, 0, 0, 150)},
		"Gemini's thoughts in the output": {geminiSpending(`{"promptTokenCount":1000,"candidatesTokenCount":100,"thoughtsTokenCount":50,"totalTokenCount":1100}`), tokens(1000, 0, 0, 100)},
	} {
		c.each(t, func(how string, r *Reply) {
			if r.Usage != c.want {
				t.Errorf("%s (%s): got %+v, want %+v", name, how, r.Usage, c.want)
			}
		})
	}
}

func TestTakesAReportedCostOnlyInAKnownUnit(t *testing.T) {
	t.Parallel()
	for usage, want := range map[string]string{
		`{"cost":0.0145,"is_byok":false,"cost_details":{"upstream_inference_cost":0.0145}}`: "0.0145",
		`{"cost":1.13e-5,"cost_details":{"upstream_inference_cost":null}}`:                  "0.0000113",
		`{"cost":0,"is_byok":false}`: "0",
		`{"cost":0.01,"is_byok":true,"cost_details":{"upstream_inference_cost":0.2}}`: "0.21",
		`{"cost":0,"is_byok":true,"cost_details":{"upstream_inference_cost":null}}`:   "none",
		`{"cost_in_usd_ticks":4468500}`:                                               "0.00044685",
		`{"cost":{"input_tokens_cost":0.001,"total_cost":0.006}}`:                     "0.006",
		`{"cost":12}`:                   "none",
		`{"cost":{"usd":1}}`:            "none",
		`{"cost":-1,"is_byok":false}`:   "none",
		`{"cost":1e30,"is_byok":false}`: "none",
		`{}`:                            "none",
	} {
		for _, a := range []answer{chatSpending(usage), responsesSpending(usage), anthropicSpending(usage)} {
			a.each(t, func(how string, r *Reply) {
				got := "none"
				if r.Cost != nil {
					got = r.Cost.Decimal()
				}
				if got != want {
					t.Errorf("%s: %s costs %s, want %s", how, usage, got, want)
				}
			})
		}
	}
}
