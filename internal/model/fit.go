package model

import (
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Fit returns e so that its effort, cap and temperature are written as m takes them, or left out.
func (m *Model) Fit(e wire.Edit) wire.Edit {
	e.Target = m.Target()
	return e
}

// FitDraft is [Model.Fit] for a request that we write ourselves and send straight to m.
func (m *Model) FitDraft(d wire.Draft) wire.Draft {
	d.Target, d.AskUsage = m.Target(), true
	return d
}

// oldCapModels matches the models whose makers' own servers reject or ignore max_completion_tokens.
var oldCapModels = text.LazyRegexp(`deepseek|[a-z]stral|mixtral|\bglm-`)

// Target returns what the formats need to know of m.
func (m *Model) Target() wire.Target {
	if m.Scripted {
		return wire.Target{}
	}
	name := strings.ToLower(m.Name)
	t := wire.Target{
		Traits:     m.Traits,
		Claude:     strings.Contains(name, "claude") || m.Traits.Reasoning == price.Adaptive,
		Gemini:     strings.Contains(name, "gemini"),
		OldCapName: m.provider.name == "ollama" || oldCapModels().MatchString(name),
	}
	t.AskToCache = t.Claude && (m.provider.name == "openrouter" || m.base.Hostname() == "openrouter.ai")
	return t
}
