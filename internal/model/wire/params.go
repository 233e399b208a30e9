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

// A Target describes the model that a request goes to. With the zero value, parameters are sent exactly as they are given.
type Target struct {
	price.Traits
	// Claude and Gemini are true for a model of that family, whose rules for parameters hold in any format and through any proxy.
	Claude bool `json:"claude,omitempty"`
	Gemini bool `json:"gemini,omitempty"`
	// OldCapName is true if Chat Completions requests must use max_tokens, since the server may not know max_completion_tokens.
	OldCapName bool `json:"old_cap_name,omitempty"`
	// AskToCache is true if the server caches a prompt in OpenAI's formats only when the request has a cache_control field.
	AskToCache bool `json:"ask_to_cache,omitempty"`
}

// reasons reports whether the model is known to accept a reasoning effort in some form.
func (t *Target) reasons() bool { return t.Reasoning != "" && t.Reasoning != price.NoReasoning }

// nearestEffort returns the effort level nearest to want that the model accepts, or "" if it accepts no effort at all.
// A tie goes to the higher level, and "none" is chosen only on request, so that "low" never turns reasoning off.
func (t *Target) nearestEffort(want string) string {
	if t.Reasoning == price.NoReasoning {
		return ""
	}
	at := slices.Index(price.EffortLevels, want)
	if at < 0 {
		return want
	}
	best, distance := want, len(price.EffortLevels)
	for i, level := range price.EffortLevels {
		d := max(i-at, at-i)
		if d <= distance && slices.Contains(t.Efforts, level) && (level != "none" || want == "none") {
			best, distance = level, d
		}
	}
	return best
}

// fitCap lowers a cap on output tokens to the model's maximum, and to the room that body leaves in the context window.
// Many servers reject a request whose input and cap together exceed the window.
func (t *Target) fitCap(tokens int64, body string) int64 {
	if t.MaxOutput > 0 {
		tokens = min(tokens, t.MaxOutput)
	}
	if t.MaxInput > 0 && !t.Claude { // Claude accepts any cap, and stops where its context window ends
		const least = 4096 // the lowest limit to set, since len(body)/3 overestimates the input, above all with images
		tokens = min(tokens, max(t.MaxInput-int64(len(body))/3, least))
	}
	return tokens
}

// refusesSampling reports whether the model rejects a temperature. Claude and OpenAI's models reject it while they reason.
func (t *Target) refusesSampling(reasoning bool) bool {
	return t.NoTemperature || reasoning && (t.Claude || t.reasons() && !t.Gemini)
}

// A paramEditor sets the model, effort, output cap and temperature in a request body that is otherwise finished, in the form
// that the target accepts. The agent's own values stay, unless the harness's parameters or choice of model make them invalid.
type paramEditor struct {
	Target
	asked abi.ModelParams // the harness's parameters
	body  string
}

// applyParams returns body after a format's setParams has written p into it. Without parameters, body stays as it is.
func applyParams(body string, p abi.ModelParams, target Target, setParams func(*paramEditor)) string {
	if p == (abi.ModelParams{}) {
		return body
	}
	t := &paramEditor{target, p, body}
	setParams(t)
	return t.body
}

func (t *paramEditor) get(path string) gjson.Result { return gjson.Get(t.body, path) }

func (t *paramEditor) remove(paths ...string) { t.body = remove(t.body, paths...) }

// set writes raw JSON at path. It first makes the parent an object, since SDKs write null for an unused object.
func (t *paramEditor) set(path, raw string) {
	if parent, _, nested := strings.Cut(path, "."); nested && !t.get(parent).IsObject() {
		t.body = set(t.body, parent, "{}")
	}
	t.body = set(t.body, path, raw)
}

// changesModel reports whether the parameters name a model. If so, the request may have been written for a different model.
func (t *paramEditor) changesModel() bool { return t.asked.Model != "" }

// effortToSet returns the reasoning effort to write, or "" for no change. It is the harness's level or, if the model changes, the
// agent's level own, in either case adjusted to a level that the model accepts.
func (t *paramEditor) effortToSet(own string) string {
	if t.asked.Effort != abi.EffortUnspecified {
		return t.nearestEffort(t.asked.Effort.String())
	}
	if t.changesModel() {
		return t.nearestEffort(own)
	}
	return ""
}

// setCap writes the limit on output tokens at path, if the harness has set a limit or the model changes. It is never below least.
func (t *paramEditor) setCap(path string, least int64) {
	tokens := int64(t.asked.MaxOutputTokens)
	if t.changesModel() {
		tokens = cmp.Or(tokens, t.get(path).Int())
	}
	if tokens > 0 {
		t.set(path, strconv.FormatInt(max(t.fitCap(tokens, t.body), least), 10))
	}
}

// setTemperature writes the top-level temperature, or removes the sampling parameters if the model would reject them.
// reasoning says whether the model will reason on this request.
func (t *paramEditor) setTemperature(reasoning bool) {
	switch asked := t.asked.Temperature; {
	case t.refusesSampling(reasoning):
		if t.changesModel() || t.asked.Effort != abi.EffortUnspecified {
			t.remove("temperature", "top_p", "top_k")
		}
	case asked != nil && t.Claude:
		t.remove("top_p") // Claude accepts temperature or top_p, but not both
		t.set("temperature", formatFloat(min(*asked, 1)))
	case asked != nil:
		t.set("temperature", formatFloat(*asked))
	}
}

func formatFloat(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }

// setOpenAIParams sets the model, effort and temperature, which Chat Completions and Responses write alike.
func (t *paramEditor) setOpenAIParams(effortPath string) {
	if t.changesModel() {
		t.set("model", Quote(t.asked.Model))
		if !t.AskToCache {
			t.remove("cache_control")
		}
		if t.Reasoning == price.NoReasoning {
			t.remove("reasoning_effort", "reasoning")
		}
	}
	own := t.get(effortPath).Str
	level := t.effortToSet(own)
	if level != "" {
		t.set(effortPath, Quote(level))
	}
	level = cmp.Or(level, own)
	t.setTemperature(level != "none" && (level != "" || t.ThinksByDefault))
}

// cacheMarker is the value of cache_control. It asks Claude to cache the prompt up to the marked block or, at the top level, all of it.
const cacheMarker = `{"type":"ephemeral"}`

// BindsThinking reports whether the model is expected to reject a thinking block once anything before that block has changed. The
// Claude models that think by default do so; older ones, which take a token budget for thinking, need the blocks kept. For a Claude
// model that the price tables do not know, it is true unless r sets such a budget.
func (t *Target) BindsThinking(r *Request) bool {
	if t.Reasoning != "" {
		return t.Claude && t.ThinksByDefault
	}
	return t.Claude && r.top["thinking"].Get("type").Str != "enabled"
}
