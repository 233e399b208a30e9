package gateway

import (
	"io"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model"
)

// Stalled says whether an episode that ran out of time lost it to the provider: whether one request went without
// a byte of its answer for more than half of the time allowed. Otherwise it returns nil.
func (g *Gateway) Stalled() *Outage {
	limit := g.cfg.Budget.Limits().Time
	m, longest := g.silences.longest()
	if limit <= 0 || longest <= limit/2 {
		return nil
	}
	return outage(m, 0, "%s sent nothing for %v, of the episode's %v; check the provider, or allow more time",
		m.Where(), longest.Round(time.Millisecond), limit)
}

// silences keeps the longest waits for a provider.
type silences struct {
	mu    sync.Mutex
	open  map[*silence]bool
	worst silence // among tries that are over
}

// silence times one try's waits. Time spent writing to the agent is not among them, or it could feign a stall.
type silence struct {
	all     *silences
	model   *model.Model
	since   time.Time // zero unless waiting
	longest time.Duration
}

// watch starts to wait.
func (all *silences) watch(m *model.Model) *silence {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := &silence{all: all, model: m, since: time.Now()}
	if all.open == nil {
		all.open = map[*silence]bool{}
	}
	all.open[s] = true
	return s
}

func (all *silences) longest() (*model.Model, time.Duration) {
	all.mu.Lock()
	defer all.mu.Unlock()
	m, longest := all.worst.model, all.worst.longest
	for s := range all.open {
		if d := s.sofar(); d > longest {
			m, longest = s.model, d
		}
	}
	return m, longest
}

func (s *silence) sofar() time.Duration {
	if s.since.IsZero() {
		return s.longest
	}
	return max(s.longest, time.Since(s.since))
}

func (s *silence) waiting(waiting bool) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	if !waiting {
		s.longest, s.since = s.sofar(), time.Time{}
	} else if s.since.IsZero() {
		s.since = time.Now()
	}
}

func (s *silence) done(counts bool) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	delete(s.all.open, s)
	if d := s.sofar(); counts && d > s.all.worst.longest {
		s.all.worst = silence{model: s.model, longest: d}
	}
}

func (s *silence) reader(r io.Reader) io.Reader { return &watched{r, s} }

type watched struct {
	r       io.Reader
	silence *silence
}

func (w *watched) Read(p []byte) (int, error) {
	w.silence.waiting(true)
	defer w.silence.waiting(false)
	return w.r.Read(p)
}
