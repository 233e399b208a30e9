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

// Target is what is known of the model that a request goes to. With the zero value, parameters are sent as they are given.
type Target struct {
	price.Traits
	// Claude and Gemini tell the model's family, whose rules hold in any format and through any proxy.
	Claude bool `json:"claude,omitempty"`
	Gemini bool `json:"gemini,omitempty"`
	// OldCapName is true if Chat Completions must say max_tokens, since the server may not know max_completion_tokens.
	OldCapName bool `json:"old_cap_name,omitempty"`
	// AskToCache is true if the server caches in OpenAI's formats only when the request has a cache_control.
	AskToCache bool `json:"ask_to_cache,omitempty"`
}

// reasons reports whether the model is known to take an effort in some form.
func (t *Target) reasons() bool { return t.Reasoning != "" && t.Reasoning != price.NoReasoning }

// nearestEffort returns the level of effort that the model takes and that is nearest to want, or "" if it takes none.
// Of two that are equally near it is the higher, so that "low" never turns reasoning off.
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

// fitCap lowers a cap on the output to the model's own, and to the room that the request leaves in its context: many
// servers reject a request whose input and cap together exceed that.
func (t *Target) fitCap(tokens int64, body string) int64 {
	if t.MaxOutput > 0 {
		tokens = min(tokens, t.MaxOutput)
	}
	if t.MaxInput > 0 && !t.Claude { // Claude stops by itself where its context ends
		const least = 4096 // the estimate is high on purpose, and far too high for images
		tokens = min(tokens, max(t.MaxInput-int64(len(body))/3, least))
	}
	return tokens
}

// refusesSampling reports whether the model rejects a temperature. Claude and OpenAI's models do while they reason.
func (t *Target) refusesSampling(reasoning bool) bool {
	return t.NoTemperature || reasoning && (t.Claude || t.reasons() && !t.Gemini)
}

// A paramEditor sets a request's parameters, in the way that the target takes them. It works on a body that is otherwise
// finished. What the agent has set stays, unless the harness's parameters or its choice of a model would make it invalid.
type paramEditor struct {
	Target
	asked abi.ModelParams
	body  string
}

func (t *paramEditor) get(path string) gjson.Result { return gjson.Get(t.body, path) }

func (t *paramEditor) remove(paths ...string) { t.body = remove(t.body, paths...) }

// set makes sure that the path leads through an object, since SDKs write null for an unused one.
func (t *paramEditor) set(path, raw string) {
	if parent, _, nested := strings.Cut(path, "."); nested && !t.get(parent).IsObject() {
		t.body = set(t.body, parent, "{}")
	}
	t.body = set(t.body, path, raw)
}

// changesModel reports whether the request was not written for this model.
func (t *paramEditor) changesModel() bool { return t.asked.Model != "" }

// effortToSet returns the level to set: the harness's or, for another model, the agent's own. It is "" if there is none to set.
func (t *paramEditor) effortToSet(own string) string {
	if t.asked.Effort != abi.EffortUnspecified {
		return t.nearestEffort(t.asked.Effort.String())
	}
	if t.changesModel() {
		return t.nearestEffort(own)
	}
	return ""
}

// setCap sets the cap on the output at path, if the harness has asked for one or for another model.
func (t *paramEditor) setCap(path string, least int64) {
	tokens := int64(t.asked.MaxOutputTokens)
	if t.changesModel() {
		tokens = cmp.Or(tokens, t.get(path).Int())
	}
	if tokens > 0 {
		t.set(path, strconv.FormatInt(max(t.fitCap(tokens, t.body), least), 10))
	}
}

// setTemperature is for the formats that have the temperature at the top level.
func (t *paramEditor) setTemperature(reasoning bool) {
	switch asked := t.asked.Temperature; {
	case t.refusesSampling(reasoning):
		if t.changesModel() || t.asked.Effort != abi.EffortUnspecified {
			t.remove("temperature", "top_p", "top_k")
		}
	case asked != nil && t.Claude:
		t.remove("top_p") // it takes only one of the two
		t.set("temperature", formatFloat(min(*asked, 1)))
	case asked != nil:
		t.set("temperature", formatFloat(*asked))
	}
}

func formatFloat(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }

// setOpenAIParams sets what Chat Completions and Responses have in common.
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

// cacheMarker asks Claude to keep the prompt up to the block that has it or, at the top level, all of it.
const cacheMarker = `{"type":"ephemeral"}`

// BindsThinking reports whether the model is expected to reject a thinking block once anything before that block has
// changed. Claude models do that since about the time that they think unasked. With a budget for thinking, as older ones
// take it, the blocks are needed.
func (t *Target) BindsThinking(r *Request) bool {
	if t.Reasoning != "" {
		return t.Claude && t.ThinksByDefault
	}
	return t.Claude && r.top["thinking"].Get("type").Str != "enabled"
}
