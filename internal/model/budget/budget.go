// Package budget counts what one episode spends: model calls, tokens, money and time.
package budget

import (
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// A LimitError says which limit an episode has reached.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// The limits that can end an episode.
const (
	ErrTime   LimitError = "the episode's time is up"
	ErrCalls  LimitError = "the episode has used all its model calls"
	ErrTokens LimitError = "the episode has used all its tokens"
	ErrCost   LimitError = "the episode has reached its limit on cost"
	// ErrRunCost means that the [Account] shared by the whole run is spent, and not one of the episode's own limits.
	ErrRunCost LimitError = "the run has reached its limit on cost (--max-cost)"
)

// These limits are the same for every episode.
const (
	// MaxAttempts is the most attempts that a harness may make in one episode. Each attempt keeps a change set on disk.
	MaxAttempts = 16
	// MaxMemoryBytes is the most learnt data that a harness may keep between episodes. Every trace holds a copy, for replay.
	MaxMemoryBytes = 1 << 20
)

// Limits is what an episode may spend. A field that is zero sets no limit. Only the numeric limits are encoded in JSON.
type Limits struct {
	ModelCalls int
	// Tokens limits input plus output tokens. A call's usage is known only when it ends, so calls in flight may overshoot the limit.
	Tokens int64
	// Cost limits this episode's cost, and Account that of all the episodes that share it. Calls in flight may overshoot either.
	Cost    USD
	Account *Account `json:"-"`
	Time    time.Duration
	// Starved, if set, returns how long the episode has waited for CPUs that other programs used. That wait does not count against Time.
	Starved func() time.Duration `json:"-"`
	// Journal, if set, is called with [Budget.Usage] and [Budget.Paid] each time tokens are paid for. It must not call the budget.
	Journal func(usage, paid Usage) `json:"-"`
	// Gate, if set, is called before each model call that the limits allow. It may refuse the call, or block with the clock paused.
	Gate func() error `json:"-"`
	// Parent, if set, is also charged whatever this budget spends, and its limits apply too.
	Parent *Budget `json:"-"`
}

// After returns the limits for an episode that takes the place of some that were given up. Its Journal also counts what those paid.
func (l Limits) After(earlier Usage) Limits {
	if journal := l.Journal; journal != nil {
		l.Journal = func(usage, paid Usage) {
			paid.Add(earlier)
			journal(usage, paid)
		}
	}
	return l
}

// A Budget tracks what one episode has spent and has left. It is safe for concurrent use.
type Budget struct {
	limits Limits
	cancel context.CancelCauseFunc

	mu    sync.Mutex
	usage Usage
	paid  Usage
	clock clock
}

// New returns a budget whose clock is running, and a context that is cancelled with the cause [ErrTime] when time is up.
// Call [Budget.Stop] when the episode ends.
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

// Usage returns what counts against the episode's limits so far. Its ModelCalls includes the calls in flight.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usage
}

// Paid returns what the provider bills for: Usage, less the replies that other episodes paid for, plus any [Budget.ChargeOverhead].
func (b *Budget) Paid() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid
}

// Reserve counts one model call before it is made. At a limit, or if [Limits.Gate] refuses, it returns that error and counts nothing.
func (b *Budget) Reserve() error {
	outermost := b
	for outermost.limits.Parent != nil {
		outermost = outermost.limits.Parent
	}
	if gate := outermost.limits.Gate; gate != nil && b.CheckLimits() == nil {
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
	if err := b.checkLimits(); err != nil {
		return err
	}
	if parent := b.limits.Parent; parent != nil {
		if err := parent.reserve(); err != nil {
			return err
		}
	}
	b.usage.ModelCalls++
	b.paid.ModelCalls++
	return nil
}

// CheckLimits returns the error for the limit that would stop another model call, or nil if there is none.
func (b *Budget) CheckLimits() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.checkLimits()
}

func (b *Budget) checkLimits() error {
	switch {
	case b.limits.ModelCalls > 0 && b.usage.ModelCalls >= b.limits.ModelCalls:
		return ErrCalls
	case b.limits.Tokens > 0 && b.usage.Tokens() >= b.limits.Tokens:
		return ErrTokens
	case b.usage.reaches(b.limits.Cost):
		return ErrCost
	case b.limits.Account.LimitReached(): // checked after the episode's own limits, so that an episode that was over anyway is still graded
		return ErrRunCost
	case b.limits.Parent != nil:
		return b.limits.Parent.CheckLimits()
	}
	return nil
}

// Release undoes a [Budget.Reserve], for a call that the provider never accepted.
func (b *Budget) Release() { b.Charge(Usage{ModelCalls: -1}) }

// Charge records a call's tokens, cost and retries against the episode's limits and the shared [Account].
func (b *Budget) Charge(u Usage) {
	b.update(func(b *Budget) {
		b.usage.Add(u)
		b.pay(u)
	})
}

// ChargeOverhead records what was paid for a failed try, or for a request that only tests the provider. It counts against
// the account, but not against the episode's own limits.
func (b *Budget) ChargeOverhead(u Usage) { b.update(func(b *Budget) { b.pay(u) }) }

// ChargeShared records a call, already reserved, whose reply another episode paid for. It counts against every limit but the [Account].
func (b *Budget) ChargeShared(u Usage) {
	u.SharedCalls = 1
	b.ChargePrepaid(u)
}

// ChargePrepaid is like [Budget.ChargeShared], for a reply that this same episode paid for before it was cut short.
func (b *Budget) ChargePrepaid(u Usage) {
	b.update(func(b *Budget) {
		b.usage.Add(u)
		b.paid.ModelCalls--
	})
}

// Count adds u to the episode's usage without billing it. It is for the counters that classify a call, such as SubAgentCalls,
// and for the calls of a shared attempt.
func (b *Budget) Count(u Usage) { b.update(func(b *Budget) { b.usage.Add(u) }) }

// update calls change on each of b's parents, outermost first, and then on b. It holds each budget's lock for the call.
func (b *Budget) update(change func(*Budget)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if parent := b.limits.Parent; parent != nil {
		parent.update(change)
	}
	change(b)
}

// pay records that the provider bills for u. The caller holds b.mu.
func (b *Budget) pay(u Usage) {
	b.paid.Add(u)
	b.limits.Account.Charge(u)
	if u.Tokens() > 0 && b.limits.Journal != nil {
		b.limits.Journal(b.usage, b.paid)
	}
}

// Left returns what may still be spent, within the parent's limits too. Where there is no limit, it gives a number that no episode reaches.
func (b *Budget) Left() abi.Budget {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := abi.Budget{
		ModelCalls: uint32(left(int64(b.limits.ModelCalls), int64(b.usage.ModelCalls), math.MaxInt32)),
		Tokens:     uint64(left(b.limits.Tokens, b.usage.Tokens(), 1<<53-1)),
		TimeMS:     uint64(left(int64(b.limits.Time), int64(b.clock.elapsed()), math.MaxInt64) / int64(time.Millisecond)),
	}
	if b.limits.Parent == nil {
		return own
	}
	all := b.limits.Parent.Left()
	return abi.Budget{
		ModelCalls: min(own.ModelCalls, all.ModelCalls), Tokens: min(own.Tokens, all.Tokens), TimeMS: min(own.TimeMS, all.TimeMS),
	}
}

func left(limit, used, most int64) int64 {
	if limit <= 0 {
		return most
	}
	return min(max(limit-used, 0), most)
}

// PerEpisode is the budget that the user's flags give each episode, as run.json records it. A field that is zero sets no limit.
type PerEpisode struct {
	MaxModelCalls int   `json:"max_model_calls"`
	MaxTokens     int64 `json:"max_tokens"`
	// Timeout, unless zero, replaces the task's own time limit.
	Timeout        Timeout `json:"timeout_ms,omitempty"`
	MaxEpisodeCost USD     `json:"max_episode_cost_usd,omitempty"`
}

// Limits returns the limits of one episode, whose cost is charged to account. account may be nil.
func (p PerEpisode) Limits(account *Account) Limits {
	return Limits{ModelCalls: p.MaxModelCalls, Tokens: p.MaxTokens, Time: time.Duration(p.Timeout), Cost: p.MaxEpisodeCost, Account: account}
}

// A Timeout is a duration that JSON holds in milliseconds.
type Timeout time.Duration

// Milliseconds returns the timeout in whole milliseconds.
func (t Timeout) Milliseconds() int64 { return time.Duration(t).Milliseconds() }

// MarshalJSON implements [json.Marshaler].
func (t Timeout) MarshalJSON() ([]byte, error) { return json.Marshal(t.Milliseconds()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Timeout) UnmarshalJSON(data []byte) error {
	var ms int64
	err := json.Unmarshal(data, &ms)
	*t = Timeout(time.Duration(ms) * time.Millisecond)
	return err
}
