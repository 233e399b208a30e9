package model

import (
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// Health is what a process has learnt of a model by calling it. A [Catalog] keeps one for each provider, name and
// address, and all copies of a [Model] share it. It is safe for concurrent use.
type Health struct {
	mu             sync.Mutex
	answered       bool
	answeredAgent  bool
	refusesStreams bool
	needsResponses bool
	refusesEffort  bool
	slowestStart   time.Duration
	// reported sums the calls whose cost the provider gave.
	reported budget.Usage
}

// HasAnswered reports whether m is known to have worked at its address. A failure is then taken for an outage, and
// until then for a mistake in the set-up.
func (m *Model) HasAnswered() bool {
	m.Health.mu.Lock()
	defer m.Health.mu.Unlock()
	return m.Scripted || m.Health.answered
}

// HasAnsweredAnAgent reports whether m has also taken a request as large as an agent's.
func (m *Model) HasAnsweredAnAgent() bool {
	m.Health.mu.Lock()
	defer m.Health.mu.Unlock()
	return m.Scripted || m.Health.answeredAgent
}

// NoteAnswer records that the model has answered an agent.
func (h *Health) NoteAnswer() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered, h.answeredAgent = true, true
}

// NoteSmallAnswer records that the model has answered some other request, which may have been tiny.
func (h *Health) NoteSmallAnswer() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered = true
}

// NoteRefusesStreams records that the server rejects requests for a stream.
func (h *Health) NoteRefusesStreams() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusesStreams = true
}

// RefusesStreams reports whether that has been recorded.
func (h *Health) RefusesStreams() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refusesStreams
}

// NoteNeedsResponses records that the server takes tools only in the Responses format.
func (h *Health) NoteNeedsResponses() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.needsResponses = true
}

// NeedsResponses reports whether that has been recorded.
func (h *Health) NeedsResponses() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.needsResponses
}

// NoteRefusesEffort records that the server rejects requests that set an effort.
func (h *Health) NoteRefusesEffort() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusesEffort = true
}

// RefusesEffort reports whether that has been recorded.
func (h *Health) RefusesEffort() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refusesEffort
}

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

// EstimateCost prices tokens at the mean of the reported costs, if there are any.
func (h *Health) EstimateCost(tokens int64) (cost budget.USD, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reported.Tokens() == 0 {
		return 0, false
	}
	return budget.USD(float64(h.reported.Priced.Cost) / float64(h.reported.Tokens()) * float64(tokens)), true
}
