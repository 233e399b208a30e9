package model

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Health is what this process has learnt about a model by calling it. A [Catalog] keeps one for each provider, model name and
// address, and all copies of a [Model] share it. It is safe for concurrent use.
type Health struct {
	answered, answeredAgent                       atomic.Bool
	refusesStreams, needsResponses, refusesEffort atomic.Bool

	mu           sync.Mutex
	slowestStart time.Duration
	reported     budget.Usage // the sum of the calls whose cost the provider has reported
}

// HasAnswered reports whether m has answered any request at its address. From then on a failure is treated as an outage,
// and until then as a mistake in the set-up.
func (m *Model) HasAnswered() bool { return m.Scripted || m.Health.answered.Load() }

// HasAnsweredAnAgent reports whether m has answered an agent's request, which shows that its context is large enough for one.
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

// NoteStart records how long a stream took to begin.
func (h *Health) NoteStart(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.slowestStart = max(h.slowestStart, took)
}

// SlowestStart returns the longest that a stream has taken to begin.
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
