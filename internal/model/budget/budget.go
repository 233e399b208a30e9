// Package budget counts what one episode spends: model calls, tokens, money and time.
package budget

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// The ways in which a budget runs out.
var (
	ErrTime   = errors.New("the episode's time is up")
	ErrCalls  = errors.New("the episode has used all its model calls")
	ErrTokens = errors.New("the episode has used all its tokens")
	ErrCost   = errors.New("the episode has reached its limit on cost")
	// ErrRunCost is not the episode's doing: its [Account] is spent.
	ErrRunCost = errors.New("the run has reached its limit on cost (--max-cost)")
)

// These limits are the same for every episode.
const (
	// MaxAttempts bounds an episode's attempts, each of which keeps a change set on the disk.
	MaxAttempts = 16
	// MaxMemoryBytes bounds what a harness has learnt. Every trace holds that, so that the episode can be replayed.
	MaxMemoryBytes = 1 << 20
)

// Limits is what an episode may spend. A field that is zero sets no limit.
type Limits struct {
	ModelCalls int
	// Tokens counts input and output. A call's cost is known only afterwards, so calls under way may pass it.
	Tokens int64
	// Cost and Account can be passed in the same way.
	Cost    USD
	Account *Account
	Time    time.Duration
	// Starved, if set, tells how long other programs have kept the episode from a CPU. That does not count as its time.
	Starved func() time.Duration
	// Journal, if set, is told the usage and the paid part of it each time that tokens are paid for.
	Journal func(usage, paid Usage)
	// Gate, if set, may hold back or refuse each call that the limits allow. The clock stands still meanwhile.
	Gate func() error
	// Within, if set, is a budget that all this one spends comes out of too.
	Within *Budget
}

// Budget is what one episode has spent and has left. It is safe for concurrent use.
type Budget struct {
	limits Limits
	cancel context.CancelCauseFunc

	mu    sync.Mutex
	usage Usage
	paid  Usage
	clock clock
}

// New starts the clock. The context is cancelled with the cause [ErrTime] when time is up. Call Stop when done.
func New(ctx context.Context, limits Limits) (*Budget, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	b := &Budget{limits: limits, cancel: cancel, clock: clock{start: now()}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resetTimer()
	return b, ctx
}

// Limits returns the limits that b was made with.
func (b *Budget) Limits() Limits { return b.limits }

// Usage returns what has been spent so far, calls under way included.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usage
}

// Paid returns what the provider was asked for: the usage without shared replies, and with any overhead.
func (b *Budget) Paid() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid
}

// Reserve counts one model call, or says which limit is reached and counts nothing.
func (b *Budget) Reserve() error {
	outermost := b
	for outermost.limits.Within != nil {
		outermost = outermost.limits.Within
	}
	if gate := outermost.limits.Gate; gate != nil && b.Spent() == nil {
		resume := b.Pause(now())
		err := gate()
		resume()
		if err != nil {
			return err
		}
	}
	return b.reserve()
}

func (b *Budget) reserve() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.spent()
	if outer := b.limits.Within; err == nil && outer != nil {
		err = outer.reserve()
	}
	if err == nil {
		b.usage.ModelCalls++
		b.paid.ModelCalls++
	}
	return err
}

// Spent returns the error that Reserve would.
func (b *Budget) Spent() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent()
}

func (b *Budget) spent() error {
	switch {
	case b.limits.ModelCalls > 0 && b.usage.ModelCalls >= b.limits.ModelCalls:
		return ErrCalls
	case b.limits.Tokens > 0 && b.usage.Tokens() >= b.limits.Tokens:
		return ErrTokens
	case b.usage.reaches(b.limits.Cost):
		return ErrCost
	case b.limits.Account.Reached(): // last, so that an episode that was over anyway is graded
		return ErrRunCost
	case b.limits.Within != nil:
		return b.limits.Within.Spent()
	}
	return nil
}

// Release takes back a reserved call that no provider took on.
func (b *Budget) Release() { b.Charge(Usage{ModelCalls: -1}) }

// Charge records tokens, their cost and retries.
func (b *Budget) Charge(u Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outer(func(o *Budget) { o.Charge(u) })
	b.usage.Add(u)
	b.paid.Add(u)
	b.limits.Account.Charge(u)
	if u.Tokens() > 0 && b.limits.Journal != nil {
		b.limits.Journal(b.usage, b.paid)
	}
}

// ChargeOverhead records what was paid for a failed try or a control. It counts against the account, and against
// none of the episode's own limits.
func (b *Budget) ChargeOverhead(u Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outer(func(o *Budget) { o.ChargeOverhead(u) })
	b.paid.Add(u)
	b.limits.Account.Charge(u)
	if u.Tokens() > 0 && b.limits.Journal != nil {
		b.limits.Journal(b.usage, b.paid)
	}
}

// ChargeShared records a reserved call that another episode paid for. It counts against every limit but the account.
func (b *Budget) ChargeShared(u Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outer(func(o *Budget) { o.ChargeShared(u) })
	u.SharedCalls = 1
	b.usage.Add(u)
	b.paid.ModelCalls--
}

// Count records what kind a call was.
func (b *Budget) Count(u Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outer(func(o *Budget) { o.Count(u) })
	b.usage.Add(u)
}

func (b *Budget) outer(do func(*Budget)) {
	if b.limits.Within != nil {
		do(b.limits.Within)
	}
}

// Left returns what may still be spent. Where there is no limit, it is a number that no episode reaches.
func (b *Budget) Left() abi.Budget {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := abi.Budget{
		ModelCalls: uint32(left(int64(b.limits.ModelCalls), int64(b.usage.ModelCalls), math.MaxInt32)),
		Tokens:     uint64(left(b.limits.Tokens, b.usage.Tokens(), 1<<53-1)),
		TimeMS:     uint64(left(int64(b.limits.Time), int64(b.clock.elapsed()), math.MaxInt64) / int64(time.Millisecond)),
	}
	b.outer(func(o *Budget) {
		all := o.Left()
		own = abi.Budget{ModelCalls: min(own.ModelCalls, all.ModelCalls), Tokens: min(own.Tokens, all.Tokens), TimeMS: min(own.TimeMS, all.TimeMS)}
	})
	return own
}

func left(limit, used, most int64) int64 {
	if limit <= 0 {
		return most
	}
	return min(max(limit-used, 0), most)
}
