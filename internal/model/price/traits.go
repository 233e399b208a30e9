package price

import (
	"cmp"
	"time"
)

// Traits are what a table knows of a model, apart from its price. The zero value of each field means unknown, and
// a request for such a model is best sent as it was written.
type Traits struct {
	// MaxInput is the size of the context, and MaxOutput the highest cap on a reply. Both are in tokens.
	MaxInput  int64 `json:"max_input,omitempty"`
	MaxOutput int64 `json:"max_output,omitempty"`
	// Reasoning is the way in which the model takes an effort.
	Reasoning Reasoning `json:"reasoning,omitempty"`
	// Efforts are the named levels that it takes, in the order of [EffortLevels].
	Efforts []string `json:"efforts,omitempty"`
	// ThinksByDefault is true if it reasons even when the request does not ask for that.
	ThinksByDefault bool `json:"thinks_by_default,omitempty"`
	// NoTemperature is true if it never takes a temperature. Other Claude and OpenAI models take one only
	// while they do not reason.
	NoTemperature bool `json:"no_temperature,omitempty"`
	// Retires is the day on which its vendor stops serving it, as YYYY-MM-DD.
	Retires string `json:"retires,omitempty"`
}

// Reasoning is a way to tell a model how hard to think.
type Reasoning string

// The values of [Reasoning]. The empty string is for a model that the table does not know.
const (
	// NoReasoning is for a model that refuses an effort in any form.
	NoReasoning Reasoning = "none"
	// ByLevel is for one that takes a named level: OpenAI's reasoning effort, Gemini's thinkingLevel, or
	// Anthropic's output_config.effort without adaptive thinking.
	ByLevel Reasoning = "level"
	// ByBudget is for one that takes only a number of thinking tokens.
	ByBudget Reasoning = "budget"
	// Adaptive is for a Claude model that takes thinking of the type "adaptive", and a level in output_config.effort.
	Adaptive Reasoning = "adaptive"
)

// EffortLevels are the vendors' names for efforts, from the least to the most.
var EffortLevels = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Retired reports whether the model's last day has come by now.
func (t Traits) Retired(now time.Time) bool {
	return t.Retires != "" && t.Retires <= now.UTC().Format(time.DateOnly)
}

// Over returns t, with the values of base wherever t's are unknown.
func (t Traits) Over(base Traits) Traits {
	t.MaxInput = cmp.Or(t.MaxInput, base.MaxInput)
	t.MaxOutput = cmp.Or(t.MaxOutput, base.MaxOutput)
	t.Reasoning = cmp.Or(t.Reasoning, base.Reasoning)
	if t.Efforts == nil && t.Reasoning == base.Reasoning {
		t.Efforts = base.Efforts
	}
	t.ThinksByDefault = t.ThinksByDefault || base.ThinksByDefault
	t.NoTemperature = t.NoTemperature || base.NoTemperature
	t.Retires = cmp.Or(t.Retires, base.Retires)
	return t
}
