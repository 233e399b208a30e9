// Package model turns a name such as "openai/gpt-6.1-terra" into a place to send requests. It alone holds the key.
package model

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

const scripted = "scripted"

// Model is a provider's model, or a script. It is safe for concurrent use.
type Model struct {
	// Ref is the model as the user named it.
	Ref string
	// Name is the model's name on the wire. For a script it is "scripted", so that no agent learns a host path.
	Name     string
	Scripted bool
	// Digest identifies a script's content. It is empty for other models.
	Digest string
	// Price is nil if it is unknown.
	Price *price.Price
	// PriceGiven is true if Price is the user's, and not a built-in one.
	PriceGiven bool
	// Traits are what the tables of prices know of the model. For an unknown model or a script they are zero.
	Traits price.Traits
	// Health is never nil.
	Health *Health

	format   wire.Format
	script   *script.Script
	provider *provider
	base     *url.URL
	// credentials is a pointer, so that printing a Model does not print them. It is nil for a script.
	credentials *credentials
	// formatByAddress is true while format is the one that goes with base, and nobody has chosen another.
	formatByAddress bool
}

// Format names the format of the calls that we write for m: the built-in agent's, and a harness's own.
func (m *Model) Format() string { return m.format.API().Name }

// Speaks reports whether m takes requests in the named format. A script takes them all.
func (m *Model) Speaks(format string) bool {
	return m.Scripted || slices.Contains(m.provider.formats, format)
}

// In returns m with another of the formats that it speaks as its own.
func (m *Model) In(f wire.Format) *Model {
	in := *m
	in.format, in.formatByAddress = f, false
	return &in
}

// Alongside returns m in a format that an alias speaks too, if m's own is only the default for its address.
func (m *Model) Alongside(alias *Model) *Model {
	if m.formatByAddress && !alias.Speaks(wire.Responses.API().Name) && alias.Speaks(wire.OpenAI.API().Name) {
		return m.In(wire.OpenAI)
	}
	return m
}

// Priced returns the usage of one call with its cost, which stays unknown if m has no price.
func (m *Model) Priced(u budget.Usage) budget.Usage {
	if m.Price == nil {
		return u
	}
	return u.Costing(m.Price.Cost(u))
}

// ReportsCost is true if m's provider states the cost of each call, so that a limit on cost needs no price.
func (m *Model) ReportsCost() bool { return !m.Scripted && m.provider.reportsCost }

// Handler returns a script as an HTTP provider, or nil if m is not a script.
func (m *Model) Handler() http.Handler {
	if m.script == nil {
		return nil
	}
	return m.script
}

// AgentEnv returns the variables that point the SDK of each format that m speaks at a gateway.
func (m *Model) AgentEnv(gatewayURL, token string) []string {
	var env []string
	for _, f := range wire.Formats {
		if api := f.API(); m.Speaks(api.Name) && !slices.Contains(env, api.KeyVar+"="+token) {
			env = append(env, api.BaseVar+"="+strings.TrimSuffix(gatewayURL, "/")+api.Base, api.KeyVar+"="+token)
		}
	}
	return env
}

// Silent returns a script that has nothing to say, for an episode that needs no model.
func Silent() *Model {
	return &Model{Ref: scripted, Name: scripted, Scripted: true, Health: new(Health), format: wire.OpenAI, script: new(script.Script)}
}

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

// Advice is the user's next step after the provider's error.
func (m *Model) Advice(f *wire.Fault) string {
	switch f.Kind() {
	case wire.Unpaid:
		return "add credit or raise the account's limit"
	case wire.OverTier:
		return "the request is larger than the account's tier allows in a minute, so raise the tier or use another account"
	case wire.RateLimited:
		return "lower --jobs or try later"
	case wire.BadKey:
		return m.KeyAdvice()
	case wire.NotFound:
		return "check the model's name, and that the base URL is one to which " + m.format.API().Endpoint + " can be added"
	case wire.Redirected:
		return "redirects are not followed, so give the final address as the base URL"
	case wire.WrongFormat:
		return "this model takes tools only in the Responses format, so use a provider and an agent that speak it"
	case wire.StaleThinking:
		return "the agent or cavesson has sent thinking that no longer fits the history, so report this with the trial's trace"
	case wire.TooLong:
		return "give the server a larger context, or choose a model that has one"
	case wire.Unavailable, wire.ServerError:
		return "check that the provider is up and that the base URL is right"
	}
	return "check the account, the server's settings and the model's name"
}

// KeyAdvice is the next step for when the provider refuses the key.
func (m *Model) KeyAdvice() string {
	if m.Scripted {
		return "check the script"
	}
	var variables []string
	for _, h := range m.provider.headers {
		variables = append(variables, h.variable)
	}
	headers := strings.Join(variables, " and ")
	switch {
	case m.provider.keyVar == "" && headers == "":
		return "it may want a key, so add key=VARIABLE to --provider " + m.provider.name
	case m.provider.keyVar == "":
		return "check the headers from " + headers
	case headers == "":
		return "check that " + m.provider.keyVar + " holds a key that may use this model"
	}
	return "check that " + m.provider.keyVar + " holds a key that may use this model, and the headers from " + headers
}
