package gateway

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// Outage is a provider's failure, or a rejection that is not shown to be the episode's doing.
type Outage struct {
	// Model is the model as the user named it.
	Model string
	// Reason is one printable line: the cause and the next step.
	Reason string
	// Total says that the model has never answered, or does not now answer even a tiny request. Further trials would
	// only fail in the same way.
	Total bool
}

func (o *Outage) Error() string { return o.Model + ": " + o.Reason }

func outage(m *model.Model, format string, args ...any) *Outage {
	return &Outage{Model: m.Ref, Reason: fmt.Sprintf(format, args...)}
}

// rejected returns the error for a rejection that is not the episode's doing.
func (g *Gateway) rejected(c *call, f *wire.Fault) *Outage {
	o := outage(c.model, "%s answered %s; %s", c.model.Where(), g.describe(f), c.model.In(c.Format).Advice(f))
	o.Total = !c.model.HasAnswered() || !g.probe(c)
	return o
}

// gaveUp returns the error for a call that has waited for as long as it may.
func (g *Gateway) gaveUp(c *call, t *try, p *patience) *Outage {
	m, step := c.model, "check that it is up and that the base URL is right"
	switch {
	case t.limited():
		step = "its rate limit outlasts the wait, so lower --jobs or try later"
	case m.HasAnswered():
		step = "try later, or raise --max-outage"
	}
	o := outage(m, "%s kept failing for %v (last: %s); %s", m.Where(), p.lost.Round(time.Second/10), g.describe(t.err), step)
	o.Total = !m.HasAnswered() || !g.probe(c)
	return o
}

// describe scrubs an error too, since the transport's may quote what the provider sent.
func (g *Gateway) describe(err error) string {
	text := excerpt(string(g.cfg.Scrub([]byte(err.Error()))))
	if f, ok := errors.AsType[*wire.Fault](err); ok {
		return fmt.Sprintf("%d %s", f.Status, text)
	}
	return text
}

func excerpt(s string) string { return text.EscapeLine(fmt.Sprintf("%.400s", s)) }

// Outages follows the waits of all the episodes in a process. It is safe for concurrent use, and a nil one does nothing.
type Outages struct {
	// Note, unless nil, is given a line for the user when a wait grows long, when it is over, and when a model turns out
	// to take no effort.
	Note func(line string)

	mu        sync.Mutex
	announced map[string]time.Time // when the user was last told, by model
	ongoing   map[string]bool      // the models whose return the user is yet to be told of
	total     time.Duration
	upTo      time.Time // the end of the latest span in total
}

// Waited returns for how long at least one call was held up by a provider that was down.
func (o *Outages) Waited() time.Duration {
	if o == nil {
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

// cover adds the time from since to now, less what is already counted.
func (o *Outages) cover(since time.Time) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	now := awake.Now()
	o.total += min(now.Sub(since), now.Sub(o.upTo))
	o.upTo = now
}

// announce tells the user of a wait that is growing long.
func (g *Gateway) announce(c *call, t *try, p *patience, wait time.Duration) {
	if o := p.policy.Outages; o != nil && c.model.HasAnswered() && p.lost+wait >= p.policy.Down/5 {
		o.tell(c.model, fmt.Sprintf("%s is not answering (%s). Waiting for up to %v more, with the clocks stopped.",
			c.model.Ref, g.describe(t.err), max(p.policy.Outage-p.lost, wait).Round(time.Second)))
	}
}

func (o *Outages) say(line string) {
	if o != nil && o.Note != nil {
		o.Note(line)
	}
}

// tell speaks of each model at most once a minute.
func (o *Outages) tell(m *model.Model, line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.Note == nil || time.Since(o.announced[m.Ref]) < time.Minute {
		return
	}
	if o.announced == nil {
		o.announced, o.ongoing = map[string]time.Time{}, map[string]bool{}
	}
	o.announced[m.Ref], o.ongoing[m.Ref] = time.Now(), true
	o.Note(line)
}

func (o *Outages) over(m *model.Model) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ongoing[m.Ref] {
		delete(o.ongoing, m.Ref)
		o.Note(m.Ref + " is answering again.")
	}
}
