package gateway

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// DefaultOutage is the default of [RetryPolicy.Outage].
const DefaultOutage = 30 * time.Minute

// RetryPolicy says how long one model call waits for its provider. A field that is zero has its default.
type RetryPolicy struct {
	// First is the first wait, which doubles with each try. The default is 250 ms.
	First time.Duration
	// Down is how long a model that has never answered may fail, and the longest wait between tries. The default is 15 s.
	Down time.Duration
	// Outage is how long a model that has answered may fail.
	Outage time.Duration
	// Silent is the shortest deadline on a provider's silence; the others are multiples of it. The default is 30 s.
	Silent time.Duration
	// Quiet is the longest that an agent which asked for a stream hears nothing. The default is 15 s.
	Quiet time.Duration
	// Outages, unless nil, is told of the waits.
	Outages *Outages `json:"-"`
}

func (p RetryPolicy) withDefaults() RetryPolicy {
	p.First = cmp.Or(p.First, 250*time.Millisecond)
	p.Down = cmp.Or(p.Down, 15*time.Second)
	p.Outage = cmp.Or(p.Outage, DefaultOutage)
	p.Silent = cmp.Or(p.Silent, 30*time.Second)
	p.Quiet = cmp.Or(p.Quiet, 15*time.Second)
	return p
}

const (
	// minTries holds even when one slow failure has used up the time that a call may wait.
	minTries = 3
	// A wait of up to this length that the provider asks for is always granted, since most rate limits count by the minute.
	alwaysGranted = 65 * time.Second
)

// maxWaiting bounds all the waits of one episode, since a harness can bring rate limits on itself and work meanwhile.
func (p RetryPolicy) maxWaiting() time.Duration { return 4 * max(p.Outage, DefaultOutage) }

// patience is what one model call has lost to its provider so far.
type patience struct {
	policy RetryPolicy
	tries  int
	stalls int
	lost   time.Duration
	// alone counts the failures in a row after which a tiny request was answered.
	alone int
	// answers is the run's count of them when it was last looked at.
	answers int64
}

// next returns the wait before another try, unless the call has lost as much time as is allowed. It never waits less
// than the provider asked.
func (p *patience) next(allowed, asked time.Duration) (wait time.Duration, ok bool) {
	left := allowed - p.lost
	if left <= 0 && p.tries >= minTries || asked > max(left, alwaysGranted) {
		return 0, false
	}
	step := min(p.policy.First<<min(p.tries-1, 16), p.policy.Down)
	wait = max(min(step/2+rand.N(step/2+1), left), 0)
	return max(wait, asked+rand.N(min(asked/8, time.Second)+1)), true // jitter, so that episodes do not all return at once
}

// persist tries c until the provider replies or rejects it, and returns the last try. Failed tries and the waits after
// them are taken off the episode's clock. The error is an [*Outage], or the reason why the episode is over.
func (g *Gateway) persist(c *call) (*try, error) {
	p := &patience{policy: g.cfg.Retry, answers: g.cfg.Pace.answers()}
	for {
		release := g.cfg.Budget.Hold()
		t := g.try(g.ctx, c, g.silenceAllowed(c, p.stalls))
		g.cfg.Pace.note(t)
		if t.err == nil {
			c.noteAnswer()
			g.cfg.Retry.Outages.over(c.model)
			release()
			return t, nil
		}
		t.cutOff = g.ctx.Err() != nil
		resume := func() {}
		if !t.cutOff {
			resume = g.cfg.Budget.Pause(t.began) // before the hold ends, or time could run out between the two
		}
		release()
		again, err := g.afterFailure(c, t, p)
		resume()
		if g.ctx.Err() != nil {
			again, err = false, context.Cause(g.ctx)
		}
		// A reply that was flowing when the episode ended is no failure of the provider's.
		silent := t.silentFor >= p.policy.Silent
		if err != nil && c.number != 0 && (!t.cutOff || !t.progressed || silent) {
			g.abandoned.add(c, p.tries > 0 || silent)
		}
		if !again {
			return t, err
		}
		g.countRetry()
	}
}

// afterFailure waits until the next try is due. If there is to be none, the error says why, unless t is a rejection.
func (g *Gateway) afterFailure(c *call, t *try, p *patience) (again bool, err error) {
	if t.cutOff || t.isRejection() {
		return false, nil
	}
	g.chargeOverhead(c, t)
	t.reply = nil // it is paid for now
	if g.cfg.Budget.Limits().Account.Reached() {
		return false, budget.ErrRunCost
	}
	p.tries++
	p.lost += awake.Since(t.began)
	if t.stalled() {
		p.stalls++
		if !c.model.HasAnswered() && !g.probe(c) { // a dead server is not given the longer deadlines
			return false, g.gaveUp(c, t, p)
		}
	}
	if answers := g.cfg.Pace.answers(); answers != p.answers && t.limited() { // the provider is slow, and not down
		p.answers, p.lost = answers, 0
	} else {
		defer p.policy.Outages.cover(t.began)
	}
	allowed := p.policy.Down
	if c.model.HasAnswered() {
		allowed = p.policy.Outage
	}
	wait, ok := p.next(allowed, t.retryAfter)
	if !ok || g.cfg.Budget.Paused() > p.policy.maxWaiting() {
		return false, g.gaveUp(c, t, p)
	}
	waitBegan := awake.Now()
	if g.failsAlone(c, t, p) {
		return false, outage(c.model, "%s failed %d times on one request, though it answers others (last: %s); see the trial's trace for what it held",
			c.model.Where(), p.tries, g.describe(t.err))
	}
	g.announce(c, t, p, wait)
	select {
	case <-time.After(wait):
	case <-g.ctx.Done():
	case <-c.hungUp(): // an agent that asks again would otherwise use up its model calls on one outage
		return false, errHungUp
	}
	p.lost += awake.Since(waitBegan)
	return true, nil
}

// failsAlone reports whether the provider keeps failing on this request while it serves a tiny one. No wait mends that.
// A provider that says it is overloaded is taken at its word, since an overload may spare small requests.
func (g *Gateway) failsAlone(c *call, t *try, p *patience) bool {
	fault := t.fault()
	overloaded := t.answer.status == 0 && !t.stalled() || fault != nil && fault.Kind() != wire.ServerError
	if overloaded || p.lost < p.policy.Down || !c.model.HasAnswered() || !g.probe(c) {
		p.alone = 0
		return false
	}
	p.alone++
	return p.alone >= minTries
}

// noteAnswer records that c's model works, and whether for a request as large as an agent's.
func (c *call) noteAnswer() {
	if c.number != 0 {
		c.model.Health.NoteAnswer()
	} else {
		c.model.Health.NoteSmallAnswer()
	}
}

func (g *Gateway) countRetry() { g.cfg.Budget.Charge(budget.Usage{Retries: 1}) }

// retryAfter returns how long the provider's headers ask us to wait, or 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	const most = 24 * time.Hour
	number := func(name string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(h.Get(name), 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(unit), float64(most)))
		}
		return 0
	}
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil && h.Get("Retry-After-Ms") == "" {
		return min(max(date.Sub(now), 0), most)
	}
	return cmp.Or(number("Retry-After-Ms", time.Millisecond), number("Retry-After", time.Second))
}

// A Pace is what the gateways of a run tell each other, and the run, of rate limits. A nil one counts nothing.
type Pace struct{ limited, answered atomic.Int64 }

// Limited counts the tries that met a rate limit.
func (p *Pace) Limited() int64 { return p.limited.Load() }

func (p *Pace) answers() int64 {
	if p == nil {
		return 0
	}
	return p.answered.Load()
}

func (p *Pace) note(t *try) {
	switch {
	case p == nil:
	case t.err == nil:
		p.answered.Add(1)
	case t.limited():
		p.limited.Add(1)
	}
}
