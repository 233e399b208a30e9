// Package awake is a clock that stands still while this process is suspended: after Ctrl-Z or SIGSTOP, or in a frozen
// container or a paused virtual machine. Use it for every deadline that can cost a trial its reward.
package awake

import (
	"context"
	"sync"
	"time"
)

const (
	// heartbeat is how often a goroutine reads the clock, so that a much longer gap between two readings shows a suspension.
	heartbeat = 200 * time.Millisecond
	// longestGap is the longest time between two clock readings that counts as ordinary scheduling, and not as a suspension.
	longestGap = time.Second
)

var (
	startHeartbeat sync.Once

	mu        sync.Mutex
	lastRead  time.Time
	suspended time.Duration
)

// Now returns the current time minus the total length of all suspensions so far. Compare it only with other results of Now.
func Now() time.Time {
	startHeartbeat.Do(func() {
		go func() {
			for range time.Tick(heartbeat) {
				Now()
			}
		}()
	})
	mu.Lock()
	defer mu.Unlock()
	now := time.Now()
	if gap := now.Sub(lastRead); !lastRead.IsZero() && gap > longestGap {
		suspended += gap - heartbeat
	}
	lastRead = now
	return now.Add(-suspended)
}

// Since returns how long the process has been awake since t, which is a result of [Now].
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// A Timer calls a function once the process has been awake for long enough. It is safe for concurrent use.
type Timer struct {
	mu    sync.Mutex
	due   time.Time // when the timer fires, on the clock of Now; zero once it has fired or been stopped
	timer *time.Timer
}

// AfterFunc calls f in its own goroutine once d has passed, not counting suspensions.
func AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{due: Now().Add(d)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(d, func() {
		if t.expire() {
			f()
		}
	})
	return t
}

// expire reports whether the timer is due. If a suspension made the underlying time.Timer fire early, expire restarts it.
func (t *Timer) expire() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.due.IsZero() {
		return false
	}
	if left := t.due.Sub(Now()); left > 0 {
		t.timer.Reset(left)
		return false
	}
	t.due = time.Time{}
	return true
}

// Reset makes the timer fire after d from now, even if it has already fired or been stopped.
func (t *Timer) Reset(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due = Now().Add(d)
	t.timer.Reset(d)
}

// Stop keeps the timer from firing. It does not wait for a function that has already started.
func (t *Timer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due = time.Time{}
	t.timer.Stop()
}

// WithTimeoutCause is like [context.WithTimeoutCause], but suspensions do not count. The context's Err is always
// [context.Canceled], so use [context.Cause] to recognise a timeout.
func WithTimeoutCause(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := AfterFunc(d, func() { cancel(cause) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
