package budget

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// Package awake has one clock for the whole process, which cannot follow synctest's simulated time, so these tests bypass it.
func init() { now = time.Now }

func TestParallelCallsCannotPassTheLimit(t *testing.T) {
	t.Parallel()
	b, _ := New(t.Context(), Limits{ModelCalls: 5})
	defer b.Stop()
	var granted atomic.Int32
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			if b.Reserve() == nil {
				granted.Add(1)
			}
		})
	}
	wg.Wait()
	if err := b.Reserve(); granted.Load() != 5 || !errors.Is(err, ErrCalls) {
		t.Errorf("granted %d, then %v", granted.Load(), err)
	}
	b.Release()
	if err := b.Reserve(); err != nil {
		t.Errorf("after a release: %v", err)
	}
}

func TestTokens(t *testing.T) {
	t.Parallel()
	b, _ := New(t.Context(), Limits{Tokens: 100})
	defer b.Stop()
	b.Charge(Usage{InputTokens: 90, CachedTokens: 80, OutputTokens: 9})
	if err := b.Reserve(); err != nil || b.Left().Tokens != 1 {
		t.Errorf("under the limit: %v, %+v", err, b.Left())
	}
	b.Charge(Usage{OutputTokens: 50})
	if err := b.Reserve(); !errors.Is(err, ErrTokens) || b.Left().Tokens != 0 {
		t.Errorf("over the limit: %v, %+v", err, b.Left())
	}
}

// This test runs in simulated time, so it can compare durations exactly.
func TestClock(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lose func(*Budget)
		want time.Duration
	}{
		"no pause": {func(*Budget) {}, 0},
		"a failed try and its back-off": {func(b *Budget) {
			began := time.Now()
			time.Sleep(10 * time.Second)
			defer b.Pause(began)()
			time.Sleep(5 * time.Minute)
		}, 310 * time.Second},
		"overlapping pauses count once": {func(b *Budget) {
			began := time.Now()
			defer b.Pause(began)()
			time.Sleep(10 * time.Second)
			defer b.Pause(began)()
			time.Sleep(10 * time.Second)
		}, 20 * time.Second},
		"a long stall around a short failure": {func(b *Budget) {
			began := time.Now()
			time.Sleep(20 * time.Second)
			b.Pause(time.Now().Add(-time.Second))()
			time.Sleep(20 * time.Second)
			b.Pause(began)()
		}, 40 * time.Second},
		"a stall that outlasts the limit": {func(b *Budget) {
			began, release := time.Now(), b.Hold()
			time.Sleep(3 * time.Hour)
			resume := b.Pause(began)
			release()
			resume()
		}, 3 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				b, ctx := New(t.Context(), Limits{Time: time.Minute})
				defer b.Stop()
				c.lose(b)
				<-ctx.Done()
				if got := time.Since(start) - time.Minute; got != c.want || !errors.Is(context.Cause(ctx), ErrTime) || b.Elapsed() != time.Minute {
					t.Errorf("got back %v, want %v; cause %v, elapsed %v", got, c.want, context.Cause(ctx), b.Elapsed())
				}
			})
		})
	}
}

func TestStopFreezesTheClock(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b, ctx := New(t.Context(), Limits{ModelCalls: 2, Tokens: 3, Time: time.Minute})
		time.Sleep(time.Second)
		b.Stop()
		time.Sleep(time.Hour)
		if b.Left() != (abi.Budget{ModelCalls: 2, Tokens: 3, TimeMS: 59_000}) || !errors.Is(context.Cause(ctx), context.Canceled) {
			t.Errorf("left %+v, cause %v", b.Left(), context.Cause(ctx))
		}
	})
}

func TestAHeldClockRunsOutOnceTheWaitProvesSound(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		outer, ctx := New(t.Context(), Limits{Time: time.Minute})
		defer outer.Stop()
		inner, _ := New(ctx, Limits{Parent: outer})
		inner.Hold()
		time.Sleep(2 * time.Minute)
		if ctx.Err() != nil {
			t.Fatal("time ran out during a hold")
		}
		inner.CheckTime()
		if !errors.Is(context.Cause(ctx), ErrTime) {
			t.Errorf("the cause is %v", context.Cause(ctx))
		}
	})
}

func TestTimeThatTheMachineWithheldIsGivenBack(t *testing.T) {
	t.Parallel()
	for starved, want := range map[time.Duration]time.Duration{0: time.Minute, time.Second: 61 * time.Second, time.Hour: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			b, ctx := New(t.Context(), Limits{Time: time.Minute, Starved: func() time.Duration { return starved }})
			defer b.Stop()
			<-ctx.Done()
			if got := time.Since(start); got != want {
				t.Errorf("starved for %v, it ended after %v", starved, got)
			}
		})
	}
}
