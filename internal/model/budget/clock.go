package budget

import (
	"context"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

// now reads the clock that budgets use. It is a variable so that a test can simulate time.
var now = awake.Now

// A clock measures an episode's time: how long the process has been awake, less the time lost to a failing provider or a busy machine.
type clock struct {
	start, stopped time.Time
	excluded       []span        // the spans that do not count, in order and without overlap
	paused         time.Duration // the total length of the excluded spans
	added          time.Duration // see [Budget.Advance]
	starved        time.Duration // the latest result of [Limits.Starved]

	pauses, holds int // how many calls to Pause and Hold have not ended yet
	timer         *time.Timer
}

type span struct{ from, to time.Time }

// end returns the time at which the clock was stopped, or the present if it is still running.
func (c *clock) end() time.Time {
	if c.stopped.IsZero() {
		return now()
	}
	return c.stopped
}

// exclude takes the time between since and now off the clock. Spans that overlap count once.
func (c *clock) exclude(since time.Time) {
	to := c.end()
	for n := len(c.excluded); n > 0 && !c.excluded[n-1].to.Before(since); n-- {
		last := c.excluded[n-1]
		if last.from.Before(since) {
			since = last.from
		}
		c.paused -= last.to.Sub(last.from)
		c.excluded = c.excluded[:n-1]
	}
	if since.After(to) {
		since = to
	}
	c.excluded = append(c.excluded, span{since, to})
	c.paused += to.Sub(since)
}

// extendPause brings the last excluded span up to the present, if the clock is paused.
func (c *clock) extendPause() {
	if c.pauses > 0 {
		c.exclude(c.excluded[len(c.excluded)-1].to)
	}
}

func (c *clock) elapsed() time.Duration {
	c.extendPause()
	return max(c.end().Sub(c.start)-c.paused-c.starved+c.added, 0)
}

// Elapsed returns the time that counts against the episode. It can decrease, since [Budget.Pause] gives time back.
func (b *Budget) Elapsed() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clock.elapsed()
}

// Paused returns the total time that [Budget.Pause] has excluded from the episode's elapsed time.
func (b *Budget) Paused() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clock.extendPause()
	return b.clock.paused
}

// Pause excludes from the episode's elapsed time everything from since, a result of [awake.Now], until resume is called.
func (b *Budget) Pause(since time.Time) (resume func()) {
	return b.changeClocksUntil(func(c *clock) {
		c.extendPause()
		c.exclude(since)
		c.pauses++
	}, func(c *clock) {
		c.extendPause()
		c.pauses--
	})
}

// Hold lets the clock run past its limit without ending the episode, until release is called. Use it while waiting for a
// provider: if the call fails, [Budget.Pause] will give that time back.
func (b *Budget) Hold() (release func()) {
	return b.changeClocksUntil(func(c *clock) { c.holds++ }, func(c *clock) { c.holds-- })
}

// changeClocksUntil applies begin to the clocks of b and its parents. The function that it returns applies end to them, at most once.
func (b *Budget) changeClocksUntil(begin, end func(*clock)) func() {
	b.changeClocks(begin)
	return sync.OnceFunc(func() { b.changeClocks(end) })
}

func (b *Budget) changeClocks(change func(*clock)) {
	for ; b != nil; b = b.limits.Parent {
		b.mu.Lock()
		change(&b.clock)
		b.resetTimer()
		b.mu.Unlock()
	}
}

// CheckTime ends the episode if its time is up, even during a [Budget.Hold]. Call it once a provider answers, so the wait counts.
func (b *Budget) CheckTime() {
	for ; b != nil; b = b.limits.Parent {
		b.mu.Lock()
		if b.limits.Time > 0 && b.timeLeft() <= 0 {
			b.cancel(ErrTime)
		}
		b.mu.Unlock()
	}
}

// Advance adds d, which may be negative, to the clock. It is for time that passed in another episode, whose work this one shares. It
// may end the episode.
func (b *Budget) Advance(d time.Duration) { b.changeClocks(func(c *clock) { c.added += d }) }

// Stop stops the clock for good and cancels the context. Usage can still be charged.
func (b *Budget) Stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.clock.stopped.IsZero() {
		b.clock.stopped = now()
	}
	b.resetTimer()
	b.cancel(context.Canceled)
}

// maxStarved is the most waiting for CPUs that is excluded from an episode's time, as a multiple of its time limit.
const maxStarved = 9

// timeLeft returns the time until the limit. It calls [Limits.Starved] only when time would otherwise be up.
func (b *Budget) timeLeft() time.Duration {
	if b.clock.elapsed() >= b.limits.Time && b.limits.Starved != nil {
		b.clock.starved = min(b.limits.Starved(), maxStarved*b.limits.Time)
	}
	return b.limits.Time - b.clock.elapsed()
}

// resetTimer ends the episode if its time is up, and otherwise sets a timer to check again when the remaining time has passed. It
// does neither while the clock is stopped, paused, or under [Budget.Hold]. The caller holds b.mu.
func (b *Budget) resetTimer() {
	c := &b.clock
	if c.timer != nil {
		c.timer.Stop()
	}
	if b.limits.Time <= 0 || !c.stopped.IsZero() || c.pauses > 0 || c.holds > 0 {
		return
	}
	left := b.timeLeft()
	if left <= 0 {
		b.cancel(ErrTime)
		return
	}
	c.timer = time.AfterFunc(left, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.resetTimer()
	})
}
