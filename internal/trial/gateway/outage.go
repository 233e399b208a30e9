package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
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

// tinyCall returns the smallest request that shows whether c's model works.
func tinyCall(c *call) *call {
	draft := wire.Draft{
		Messages: c.Format.Encode(abi.Message{Role: abi.RoleUser, Text: "Reply with OK."}),
		Params:   abi.ModelParams{Model: c.model.Name, MaxOutputTokens: 16},
		Stream:   c.Stream,
	}
	return &call{model: c.model, Call: model.Call{Format: c.Format, Body: c.Format.Compose(c.model.FitDraft(draft)), Stream: c.Stream}}
}

// probe reports whether c's model answers a tiny request. That tells a provider's failure on one request from an outage.
func (g *Gateway) probe(c *call) bool { return g.probeIn(g.ctx, c) }

func (g *Gateway) probeIn(ctx context.Context, c *call) bool {
	defer g.cfg.Budget.Pause(awake.Now())()
	tiny := tinyCall(c)
	t := g.try(ctx, tiny, silence{first: g.cfg.Retry.Silent, later: g.cfg.Retry.Silent})
	g.chargeOverhead(tiny, t)
	if t.err == nil {
		c.model.Health.NoteSmallAnswer()
	}
	return t.err == nil
}

// errHungUp ends a call that the provider has failed on, and that the agent no longer waits for. The episode goes on.
var errHungUp = errors.New("the agent has hung up")

// abandoned follows the agent's calls that never got an answer, since the agent hung up or the episode ended. Calls are
// numbered as they begin. One is forgotten once a later one has been answered, which shows that the agent asked again.
type abandoned struct {
	mu       sync.Mutex
	begun    int
	answered int   // the highest number that was answered
	troubled int   // the highest on which the provider had failed, or had long been silent
	last     *call // the one with the highest number of all
}

func (a *abandoned) begin() (number int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begun++
	return a.begun
}

func (a *abandoned) answer(c *call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answered = max(a.answered, c.number)
}

func (a *abandoned) add(c *call, troubled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if troubled {
		a.troubled = max(a.troubled, c.number)
	}
	if a.last == nil || c.number > a.last.number {
		a.last = c
	}
}

// Stalled says whether an episode that ended with a call unanswered was lost to the provider. Call it after Close. The
// error is an [*Outage] if so, or ctx's cause.
func (g *Gateway) Stalled(ctx context.Context) error {
	a := &g.abandoned
	if a.last == nil || a.last.number <= a.answered || a.last.model.Scripted {
		return nil
	}
	if a.troubled <= a.answered && g.probeIn(ctx, a.last) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m := a.last.model
	return outage(m, "the agent gave up on a call that %s had left unanswered; check the provider, or raise the agent's own timeout", m.Where())
}
