// Package model resolves a name such as "openai/gpt-6.1-terra" to a provider, a price and a wire format, and sends requests there.
// It is the only package that adds a provider's key to a request.
package model

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// scripted is the provider's part of a name such as "scripted/FILE", and also the name of every scripted model.
const scripted = "scripted"

// A Model is a provider's model, or a scripted model that plays replies from a file. It is safe for concurrent use.
type Model struct {
	// Ref is the model as the user named it, such as "openai/gpt-6.1-terra".
	Ref string
	// Name is the model's name in requests. For a scripted model it is "scripted", so that no agent learns a path on the host.
	Name     string
	Scripted bool
	// Digest identifies the content of a scripted model's file. It is empty for other models.
	Digest string
	// Price is nil if it is unknown. PriceGiven is true if it comes from the user's table, and not from the built-in one.
	Price      *price.Price
	PriceGiven bool
	// Traits are the limits and abilities that the price tables list for the model. They are zero for an unknown model.
	// A scripted model has only the context window that its file states.
	Traits price.Traits
	// Health records what this process has learnt by calling the model, such as whether it has answered. It is never nil.
	Health *Health

	format   wire.Format
	script   *script.Script
	provider *provider
	base     *url.URL
	// credentials is a pointer, so that printing a Model does not print the key. It is nil for a scripted model.
	credentials *credentials
	// formatByAddress is true if format was inferred from the base URL, and false once [Model.WithFormat] has chosen one.
	formatByAddress bool
}

// Format names the wire format of the requests that cavesson writes for m: the built-in agent's, and a harness's own.
func (m *Model) Format() string { return m.format.API().Name }

// Speaks reports whether m accepts requests in the named API format. A scripted model accepts every format.
func (m *Model) Speaks(format string) bool {
	return m.Scripted || slices.Contains(m.provider.formats, format)
}

// WithFormat returns a copy of m whose [Model.Format] is f, which must be one that m speaks.
func (m *Model) WithFormat(f wire.Format) *Model {
	in := *m
	in.format, in.formatByAddress = f, false
	return &in
}

// CompatibleWith returns m set to Chat Completions if alias, another model of the run, speaks that format but not Responses, so
// that a harness can redirect a request from m to alias. It changes m only if m's format was inferred from its base URL.
func (m *Model) CompatibleWith(alias *Model) *Model {
	if m.formatByAddress && !alias.Speaks(wire.Responses.API().Name) && alias.Speaks(wire.OpenAI.API().Name) {
		return m.WithFormat(wire.OpenAI)
	}
	return m
}

// Priced returns the usage of one call with its cost added. The cost stays unknown if m has no price.
func (m *Model) Priced(u budget.Usage) budget.Usage {
	if m.Price == nil {
		return u
	}
	return u.WithCost(m.Price.Cost(u))
}

// ContextWindow returns the most input tokens that m accepts, or 0 if that is not known.
func (m *Model) ContextWindow() uint64 { return uint64(max(m.Traits.MaxInput, 0)) }

// ReportsCost is true if m's provider states the cost of each call, so that a limit on cost needs no price.
func (m *Model) ReportsCost() bool { return !m.Scripted && m.provider.reportsCost }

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

// Silent returns a scripted model that answers every request with "Done.", for an episode that needs no model.
func Silent() *Model {
	return &Model{Ref: scripted, Name: scripted, Scripted: true, Health: new(Health), format: wire.OpenAI, script: new(script.Script)}
}

// Fit returns e with m as its target, so that its effort, output cap and temperature are written in a form that m accepts.
func (m *Model) Fit(e wire.Edit) wire.Edit {
	e.Target = m.Target()
	return e
}

// FitDraft returns d with m as its target, and asking for token counts. It is for a request that cavesson sends straight to m.
func (m *Model) FitDraft(d wire.Draft) wire.Draft {
	d.Target, d.AskUsage = m.Target(), true
	return d
}

// oldCapModels matches the models whose vendors' servers reject or ignore max_completion_tokens, and need max_tokens.
var oldCapModels = text.LazyRegexp(`deepseek|[a-z]stral|mixtral|\bglm-`)

// Target returns what package wire needs to know about m to write a request's parameters.
func (m *Model) Target() wire.Target {
	if m.Scripted {
		return wire.Target{}
	}
	name := strings.ToLower(m.Name)
	t := wire.Target{
		Traits:     m.Traits,
		Claude:     strings.Contains(name, "claude") || m.Traits.Reasoning == price.Adaptive,
		Gemini:     strings.Contains(name, "gemini"),
		OldCapName: m.provider.oldCapName || oldCapModels().MatchString(name),
	}
	t.AskToCache = t.Claude && (m.provider.askToCache || m.base.Hostname() == "openrouter.ai")
	return t
}

// Advice tells the user what to do about an error from m's provider.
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

// KeyAdvice tells the user what to do when the provider refuses the key.
func (m *Model) KeyAdvice() string {
	if m.Scripted {
		return "check the script"
	}
	headers := strings.Join(m.provider.headerVariables(), " and ")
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

// Health is what this process has learnt about a model by calling it. A [Catalog] keeps one for each provider, model name and
// address, and all copies of a [Model] share it. It is safe for concurrent use.
type Health struct {
	answered, answeredAgent                       atomic.Bool
	refusesStreams, needsResponses, refusesEffort atomic.Bool

	mu           sync.Mutex
	slowestStart time.Duration
	reported     budget.Usage // the sum of the calls whose cost the provider has reported
}

// HasAnswered reports whether m has answered any request. From then on a failure counts as an outage, not as a mistake in the set-up.
func (m *Model) HasAnswered() bool { return m.Scripted || m.Health.answered.Load() }

// HasAnsweredAnAgent reports whether m has answered an agent's request, which shows that its context window is large enough for agents.
func (m *Model) HasAnsweredAnAgent() bool { return m.Scripted || m.Health.answeredAgent.Load() }

// NoteAnswer records that the model has answered an agent's request.
func (h *Health) NoteAnswer() {
	h.answered.Store(true)
	h.answeredAgent.Store(true)
}

// NoteSmallAnswer records that the model has answered a request that was not an agent's, and may have been tiny.
func (h *Health) NoteSmallAnswer() { h.answered.Store(true) }

// NoteRefusesStreams records that the server rejects requests for a stream.
func (h *Health) NoteRefusesStreams() { h.refusesStreams.Store(true) }

// RefusesStreams reports whether the server is known to reject requests for a stream.
func (h *Health) RefusesStreams() bool { return h.refusesStreams.Load() }

// NoteNeedsResponses records that the server accepts tools only in the Responses format.
func (h *Health) NoteNeedsResponses() { h.needsResponses.Store(true) }

// NeedsResponses reports whether the server is known to accept tools only in the Responses format.
func (h *Health) NeedsResponses() bool { return h.needsResponses.Load() }

// NoteRefusesEffort records that the server rejects requests that set a reasoning effort.
func (h *Health) NoteRefusesEffort() { h.refusesEffort.Store(true) }

// RefusesEffort reports whether the server is known to reject requests that set a reasoning effort.
func (h *Health) RefusesEffort() bool { return h.refusesEffort.Load() }

// NoteStart records how long the model took to begin a streamed reply.
func (h *Health) NoteStart(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.slowestStart = max(h.slowestStart, took)
}

// SlowestStart returns the longest that the model has taken to begin a streamed reply.
func (h *Health) SlowestStart() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.slowestStart
}

// NoteCost records a call whose cost the provider has reported.
func (h *Health) NoteCost(u budget.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reported.Add(u)
}

// EstimateCost prices tokens at the mean cost per token of the calls given to NoteCost. known is false if there were none.
func (h *Health) EstimateCost(tokens int64) (cost budget.USD, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reported.Tokens() == 0 {
		return 0, false
	}
	return budget.USD(float64(h.reported.Priced.Cost) / float64(h.reported.Tokens()) * float64(tokens)), true
}
