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
		if content := editSystem(r.top["system"], &e); content == "" {
			body = remove(body, "system")
		} else {
			body = set(body, "system", content)
		}
	}
	if e.Messages != nil {
		body = set(body, "messages", array(placeSystem(keepBreakpoint(r, e.Messages))))
	}
	if e.Messages == nil && e.Params == (abi.ModelParams{}) {
		return body
	}
	return f.disableThinkingMidTurn(f.tune(body, e.Params, e.Target))
}

// keepBreakpoint gives the last message a cache breakpoint if an edit has removed the agent's last one. Otherwise a
// harness that rewrites each new message would have the whole history paid for in every turn.
func keepBreakpoint(r *Request, messages []string) []string {
	const markers = "content.#.cache_control|0"
	last := len(messages) - 1
	for _, own := range slices.Backward(r.Messages) {
		marker := gjson.Get(own.Raw, markers)
		if !marker.IsObject() {
			continue
		}
		if last < 0 || slices.Contains(messages, own.Raw) || breakpoints(messages) >= breakpoints(r.Raws()) {
			break
		}
		return append(slices.Clone(messages[:last]), markLastBlock(messages[last], marker.Raw))
	}
	return messages
}

// breakpoints counts cache breakpoints, of which the API takes at most four.
func breakpoints(messages []string) (n int64) {
	for _, raw := range messages {
		n += gjson.Get(raw, "content.#.cache_control|#").Int()
	}
	return n
}

func markLastBlock(raw, marker string) string {
	content := gjson.Get(raw, "content")
	blocks := content.Array()
	if !content.IsArray() || len(blocks) == 0 || isThinking(blocks[len(blocks)-1]) {
		return raw
	}
	return set(raw, "content."+strconv.Itoa(len(blocks)-1)+".cache_control", marker)
}

// placeSystem keeps the API's rule for a system message, which an edit around one would break: it stands alone between
// the user's turn and the assistant's. So it moves behind the user's messages, or else becomes one.
func placeSystem(messages []string) []string {
	placed := make([]string, 0, len(messages))
	var waiting []string
	afterUser := false
	settle := func() {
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
			settle()
			placed, afterUser = append(placed, raw), false
		case role != "system":
			placed, afterUser = append(placed, raw), true
		case isSet(gjson.Get(raw, "content")):
			waiting = append(waiting, raw)
		default: // it only sets a parameter, and may stand anywhere
			placed = append(placed, raw)
		}
	}
	settle()
	return placed
}

func (f anthropic) Compose(d Draft) string {
	body := set(d.baseBody(), "model", Quote(d.Params.Model))
	body = set(body, "max_tokens", strconv.FormatInt(d.Target.defaultCap(), 10))
	if len(d.Tools) > 0 {
		body = set(body, "tools", array(encodeTools(d.Tools, f.encodeTool)))
	}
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
	return f.disableThinkingMidTurn(f.tune(set(body, "messages", array(d.Messages)), d.Params, d.Target))
}

func (anthropic) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"name":%s,"description":%s,"input_schema":%s}`, Quote(t.Name), Quote(t.Description), t.Schema)
}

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

// minThinkingBudget is the smallest budget for thinking that the API takes. The cap on the output must be above the budget.
const minThinkingBudget = 1024

var thinkingBudgets = map[string]int64{"low": 2048, "medium": 8192, "high": 32768}

func (f anthropic) tune(body string, p abi.ModelParams, target Target) string {
	if p == (abi.ModelParams{}) {
		return body
	}
	t := &paramEditor{target, p, body}
	if t.changesModel() {
		t.set("model", Quote(p.Model))
	}
	t.setCap("max_tokens", 1)
	f.setThinking(t)
	kind := t.get("thinking.type").Str
	t.setTemperature(kind == "enabled" || kind == "adaptive" || kind == "" && t.ThinksByDefault)
	return t.body
}

// setThinking sets the effort as a budget of tokens or as a level, whichever the model takes.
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
	case t.changesModel() && kind == "disabled" && t.ThinksByDefault: // such a model may not be able to stop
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

func (f anthropic) setBudget(t *paramEditor, level string) {
	limit := t.get("max_tokens").Int()
	forced := slices.Contains([]string{"any", "tool"}, t.get("tool_choice.type").Str)
	if limit <= minThinkingBudget || forced {
		t.body = f.disableThinking(t.body)
		return
	}
	tokens := cmp.Or(thinkingBudgets[level], t.get("thinking.budget_tokens").Int(), thinkingBudgets["high"])
	if tokens >= limit {
		tokens = max(limit*3/4, minThinkingBudget)
	}
	if t.get("thinking.type").Str != "enabled" {
		t.set("thinking", `{"type":"enabled"}`)
	}
	t.set("thinking.budget_tokens", strconv.FormatInt(tokens, 10))
}

// disableThinking also removes the request to clear old thinking, which the API takes only with thinking on.
func (anthropic) disableThinking(body string) string {
	edits := gjson.Get(body, "context_management.edits").Array()
	for i := range slices.Backward(edits) {
		if strings.HasPrefix(edits[i].Get("type").Str, "clear_thinking") {
			body = remove(body, "context_management.edits."+strconv.Itoa(i))
		}
	}
	return remove(body, "thinking")
}

// disableThinkingMidTurn keeps the rule for thinking with a budget: a turn of tool calls that is under way must have begun with
// thinking. If an edit has taken that away, or asks for thinking only now, the model goes without until its next turn.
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
