package budget

import (
	"context"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

// now is a variable so that a test can simulate time.
var now = awake.Now

// clock is the time that the process has been awake, less the spans lost to the provider.
type clock struct {
	start   time.Time
	stopped time.Time
	// excluded holds the spans that do not count, in order and apart. paused is their sum.
	excluded []span
	paused   time.Duration
	added    time.Duration // for shared replies, which take no time here
	// starved is the latest reading of [Limits.Starved].
	starved time.Duration

	pauses int // under way
	holds  int
	timer  *time.Timer
}

type span struct{ from, to time.Time }

// exclude takes the time from since on off the clock. Spans that overlap count once.
func (c *clock) exclude(since time.Time) {
	to := c.stopped
	if to.IsZero() {
		to = now()
	}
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

// extendPause extends a pause that is under way to the present.
func (c *clock) extendPause() {
	if c.pauses > 0 {
		c.exclude(c.excluded[len(c.excluded)-1].to)
	}
}

func (c *clock) elapsed() time.Duration {
	c.extendPause()
	end := c.stopped
	if end.IsZero() {
		end = now()
	}
	return max(end.Sub(c.start)-c.paused-c.starved+c.added, 0)
}

// Elapsed returns the time that counts against the episode. It steps back when a failed try is forgiven.
func (b *Budget) Elapsed() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clock.elapsed()
}

// Paused returns the time that has been taken off the clock by [Budget.Pause].
func (b *Budget) Paused() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clock.extendPause()
	return b.clock.paused
}

// Pause gives back the time from since on, and stops the clock until resume is called. since is a result of [awake.Now].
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

// Hold lets the clock run past its limit without ending the episode, until release is called. It is for a wait that may
// yet turn out to be the provider's failure, and so be given back.
func (b *Budget) Hold() (release func()) {
	return b.changeClocksUntil(func(c *clock) { c.holds++ }, func(c *clock) { c.holds-- })
}

// changeClocksUntil applies begin to the clocks of b and of the budgets around it, and returns what applies end to them, once.
func (b *Budget) changeClocksUntil(begin, end func(*clock)) func() {
	b.changeClocks(begin)
	return sync.OnceFunc(func() { b.changeClocks(end) })
}

func (b *Budget) changeClocks(change func(*clock)) {
	for ; b != nil; b = b.limits.Within {
		b.mu.Lock()
		change(&b.clock)
		b.resetTimer()
		b.mu.Unlock()
	}
}

// CheckTime ends the episode if its time is up, even during a hold. Call it when a wait has proved to be no failure.
func (b *Budget) CheckTime() {
	for ; b != nil; b = b.limits.Within {
		b.mu.Lock()
		if b.limits.Time > 0 && b.timeLeft() <= 0 {
			b.cancel(ErrTime)
		}
		b.mu.Unlock()
	}
}

// Borrow stops the clock while an episode waits for another's reply. done then charges as long as that reply took, which
// may end the episode.
func (b *Budget) Borrow() (done func(took time.Duration)) {
	resume := b.Pause(now())
	return func(took time.Duration) {
		b.changeClocks(func(c *clock) { c.added += took })
		resume()
	}
}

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

// maxStarved bounds the time that a busy machine adds, as a multiple of the limit.
const maxStarved = 9

// timeLeft asks how long the machine has starved the episode only when that decides whether time is up.
func (b *Budget) timeLeft() time.Duration {
	if b.clock.elapsed() >= b.limits.Time && b.limits.Starved != nil {
		b.clock.starved = min(b.limits.Starved(), maxStarved*b.limits.Time)
	}
	return b.limits.Time - b.clock.elapsed()
}

// resetTimer sets the timer for the earliest moment at which time can be up, and looks again then.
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
