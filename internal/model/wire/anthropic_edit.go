package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

func (f anthropic) Rewrite(r *Request, e Edit) string {
	body := editTools(r.Body, r, &e, f.encodeTool)
	if e.changesSystem() {
		body = setOrRemove(body, "system", editSystem(r.top["system"], &e))
	}
	messages, changed := e.messagesAfter(r)
	if changed {
		messages = keepBreakpoint(r, messages)
		if len(e.Once) > 0 {
			body, messages = endCacheAt(body, messages)
		}
		body = set(body, "messages", array(placeSystem(slices.Concat(messages, e.Once))))
	}
	if !changed && e.Params == (abi.ModelParams{}) {
		return body
	}
	return f.disableThinkingMidTurn(applyParams(body, e.Params, e.Target, f.setParams))
}

// placeSystem repairs the position of system messages after an edit. The API allows only one at a time, after a user turn and before an
// assistant turn. So a system message moves after the user's messages or, where that is not enough, becomes a user message.
func placeSystem(messages []string) []string {
	placed := make([]string, 0, len(messages))
	var waiting []string
	afterUser := false
	flush := func() {
		for i, raw := range waiting {
			if i < len(waiting)-1 || i == 0 && !afterUser {
				raw = set(raw, "role", `"user"`)
			}
			placed = append(placed, raw)
		}
		waiting = nil
	}
	for _, raw := range messages {
		switch role := gjson.Get(raw, "role").Str; {
		case role == "assistant":
			flush()
			placed, afterUser = append(placed, raw), false
		case role != "system":
			placed, afterUser = append(placed, raw), true
		case isSet(gjson.Get(raw, "content")):
			waiting = append(waiting, raw)
		default: // a system message without content only sets a parameter, and may stand anywhere
			placed = append(placed, raw)
		}
	}
	flush()
	return placed
}

func (f anthropic) Compose(d Draft) string {
	body := set(d.baseBody(), "max_tokens", strconv.FormatInt(d.Target.defaultCap(), 10))
	body = d.withTools(body, f.encodeTool)
	if !blank(d.System) {
		body = set(body, "system", "["+textPart(d.System)+"]")
		if d.Cache {
			body = set(body, "system.0.cache_control", cacheMarker)
		}
	}
	if last := len(d.Messages) - 1; d.Cache && last >= 0 {
		d.Messages = slices.Clone(d.Messages)
		d.Messages[last] = markLastBlock(d.Messages[last], cacheMarker)
	}
	body = set(body, "messages", array(d.Messages))
	return f.disableThinkingMidTurn(applyParams(body, d.Params, d.Target, f.setParams))
}

func (anthropic) forbidCalls(body string) string {
	return set(body, "tool_choice", `{"type":"none"}`)
}

func (anthropic) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"name":%s,"description":%s,"input_schema":%s}`, Quote(t.Name), Quote(t.Description), t.Schema)
}

// defaultCap returns a default for max_tokens, which Anthropic's API requires. The other formats need no limit on output.
func (t *Target) defaultCap() int64 {
	const most = 128_000 // a longer reply means that the model is looping, and is not worth paying for
	switch {
	case t.MaxOutput > 0 && t.MaxInput > 0 && !t.Claude: // a server for other models may count max_tokens against the context
		return max(min(t.MaxOutput, t.MaxInput/4, most), 1)
	case t.MaxOutput > 0:
		return min(t.MaxOutput, most)
	case t.Claude: // the model is too new for the price table
		return 64_000
	case t.MaxInput > 0:
		return max(min(t.MaxInput/4, 16_384), 1)
	}
	return 16_384
}

// minThinkingBudget is the smallest thinking budget that the API accepts. max_tokens must be above the budget.
const minThinkingBudget = 1024

func (f anthropic) setParams(t *paramEditor) {
	if t.changesModel() {
		t.set("model", Quote(t.asked.Model))
	}
	t.setCap("max_tokens", 1)
	f.setThinking(t)
	kind := t.get("thinking.type").Str
	t.setTemperature(kind == "enabled" || kind == "adaptive" || kind == "" && t.ThinksByDefault)
}

// setThinking writes the reasoning effort as a budget of tokens or as a named level, whichever the model accepts.
func (f anthropic) setThinking(t *paramEditor) {
	const effortPath = "output_config.effort"
	kind, level := t.get("thinking.type").Str, t.effortToSet(t.get(effortPath).Str)
	asked := t.asked.Effort != abi.EffortUnspecified
	if t.changesModel() && (t.Reasoning == price.NoReasoning || t.Reasoning == price.ByBudget) {
		t.remove(effortPath)
	}
	switch {
	case t.Reasoning == price.NoReasoning:
		if t.changesModel() {
			t.body = f.disableThinking(t.body)
		}
		return
	case t.Reasoning == price.Adaptive && (asked && kind == "" || t.changesModel() && kind == "enabled"):
		t.set("thinking", `{"type":"adaptive"}`)
	case t.changesModel() && kind == "disabled" && t.ThinksByDefault: // a model that thinks by default may refuse "disabled"
		t.remove("thinking")
	case kind == "enabled",
		t.Reasoning == price.ByBudget && asked,
		t.changesModel() && kind == "adaptive" && t.reasons() && t.Reasoning != price.Adaptive:
		f.setBudget(t, level)
		return
	}
	if level != "" {
		t.set(effortPath, Quote(level))
	}
}

// setBudget sets the thinking budget for an effort level. It turns thinking off if max_tokens is too low or a tool call is forced.
func (f anthropic) setBudget(t *paramEditor, level string) {
	limit := t.get("max_tokens").Int()
	forcesTool := slices.Contains([]string{"any", "tool"}, t.get("tool_choice.type").Str)
	if limit <= minThinkingBudget || forcesTool {
		t.body = f.disableThinking(t.body)
		return
	}
	budgets := map[string]int64{"low": 2048, "medium": 8192, "high": 32768}
	tokens := cmp.Or(budgets[level], t.get("thinking.budget_tokens").Int(), budgets["high"])
	if tokens >= limit {
		tokens = max(limit*3/4, minThinkingBudget)
	}
	if t.get("thinking.type").Str != "enabled" {
		t.set("thinking", `{"type":"enabled"}`)
	}
	t.set("thinking.budget_tokens", strconv.FormatInt(tokens, 10))
}

// disableThinking removes the thinking field, and any clear_thinking context edit, which the API accepts only with thinking on.
func (anthropic) disableThinking(body string) string {
	edits := gjson.Get(body, "context_management.edits").Array()
	for i := range slices.Backward(edits) {
		if strings.HasPrefix(edits[i].Get("type").Str, "clear_thinking") {
			body = remove(body, "context_management.edits."+strconv.Itoa(i))
		}
	}
	return remove(body, "thinking")
}

// disableThinkingMidTurn turns off thinking with a token budget if the unfinished turn of tool calls did not begin with a thinking
// block, which the API requires. That happens when an edit has removed the block, or has only just enabled thinking.
func (f anthropic) disableThinkingMidTurn(body string) string {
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
		return f.disableThinking(body)
	}
	return body
}

func isThinking(block gjson.Result) bool {
	kind := block.Get("type").Str
	return kind == "thinking" || kind == "redacted_thinking"
}
