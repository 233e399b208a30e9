package wire

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

// defaultCap fills max_tokens, which this API requires. The other formats get no cap, and so have the model's own.
func (t *Target) defaultCap() int64 {
	const most = 128_000 // a reply that is any longer has gone astray
	switch {
	case t.MaxOutput > 0 && t.MaxInput > 0 && !t.Claude: // its server may count the cap against the context
		return max(min(t.MaxOutput, t.MaxInput/4, most), 1)
	case t.MaxOutput > 0:
		return min(t.MaxOutput, most)
	case t.Claude: // one that is too new for the table
		return 64_000
	case t.MaxInput > 0:
		return max(min(t.MaxInput/4, 16_384), 1)
	}
	return 16_384
}

// leastBudget is the smallest budget for thinking that the API takes. The cap on the output must be above the budget.
const leastBudget = 1024

var thinkingBudgets = map[string]int64{"low": 2048, "medium": 8192, "high": 32768}

func (f anthropic) tune(body string, p abi.ModelParams, target Target) string {
	if p == (abi.ModelParams{}) {
		return body
	}
	t := &tuning{target, p, body}
	if t.newModel() {
		t.set("model", Quote(p.Model))
	}
	t.setCap("max_tokens", 1)
	f.tuneThinking(t)
	kind := t.get("thinking.type").Str
	t.setTemperature(kind == "enabled" || kind == "adaptive" || kind == "" && t.ThinksByDefault)
	return t.body
}

// tuneThinking sets the effort as a budget of tokens or as a level, whichever the model takes.
func (f anthropic) tuneThinking(t *tuning) {
	const effortPath = "output_config.effort"
	kind, level := t.get("thinking.type").Str, t.effort(t.get(effortPath).Str)
	asked := t.asked.Effort != abi.EffortUnspecified
	if t.newModel() && (t.Reasoning == price.NoReasoning || t.Reasoning == price.ByBudget) {
		t.remove(effortPath)
	}
	switch {
	case t.Reasoning == price.NoReasoning:
		if t.newModel() {
			t.body = f.thinkingOff(t.body)
		}
		return
	case t.Reasoning == price.Adaptive && (asked && kind == "" || t.newModel() && kind == "enabled"):
		t.set("thinking", `{"type":"adaptive"}`)
	case t.newModel() && kind == "disabled" && t.ThinksByDefault: // such a model may not be able to stop
		t.remove("thinking")
	case kind == "enabled",
		t.Reasoning == price.ByBudget && asked,
		t.newModel() && kind == "adaptive" && t.reasons() && t.Reasoning != price.Adaptive:
		f.setBudget(t, level)
		return
	}
	if level != "" {
		t.set(effortPath, Quote(level))
	}
}

func (f anthropic) setBudget(t *tuning, level string) {
	limit := t.get("max_tokens").Int()
	forced := slices.Contains([]string{"any", "tool"}, t.get("tool_choice.type").Str)
	if limit <= leastBudget || forced {
		t.body = f.thinkingOff(t.body)
		return
	}
	tokens := cmp.Or(thinkingBudgets[level], t.get("thinking.budget_tokens").Int(), thinkingBudgets["high"])
	if tokens >= limit {
		tokens = max(limit*3/4, leastBudget)
	}
	if t.get("thinking.type").Str != "enabled" {
		t.set("thinking", `{"type":"enabled"}`)
	}
	t.set("thinking.budget_tokens", strconv.FormatInt(tokens, 10))
}

// thinkingOff also removes the request to clear old thinking, which the API takes only with thinking on.
func (anthropic) thinkingOff(body string) string {
	edits := gjson.Get(body, "context_management.edits").Array()
	for i := range slices.Backward(edits) {
		if strings.HasPrefix(edits[i].Get("type").Str, "clear_thinking") {
			body = remove(body, "context_management.edits."+strconv.Itoa(i))
		}
	}
	return remove(body, "thinking")
}

// fitTurn keeps the rule for thinking with a budget: a turn of tool calls that is under way must have begun with
// thinking. If an edit has taken that away, or asks for thinking only now, the model goes without until its next turn.
func (f anthropic) fitTurn(body string) string {
	if gjson.Get(body, "thinking.type").Str != "enabled" {
		return body
	}
	underWay := false
	for _, m := range slices.Backward(gjson.Get(body, "messages").Array()) {
		role := m.Get("role").Str
		if role == "user" && !m.Get(`content.#(type=="tool_result")`).Exists() {
			break
		}
		if role == "assistant" {
			if isThinking(m.Get("content.0")) {
				return body
			}
			underWay = true
		}
	}
	if underWay {
		return f.thinkingOff(body)
	}
	return body
}

func isThinking(block gjson.Result) bool {
	kind := block.Get("type").Str
	return kind == "thinking" || kind == "redacted_thinking"
}
