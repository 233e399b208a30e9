package sandbox

import (
	"context"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

// Starved returns how long the fence has waited so far for processors that other programs were using. A fence that
// sleeps, or that loads the machine itself, is not starved.
func (f *Fence) Starved() time.Duration {
	return time.Duration(f.guard.Report().StarvedMS) * time.Millisecond
}

// WithTimeoutCause is like [context.WithTimeoutCause], for work in the fence. A suspension does not count, nor does the
// time for which the fence is starved, up to [limit.MostStretch].
func (f *Fence) WithTimeoutCause(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	return limit.WithStretchedTimeout(ctx, d, cause, f.Starved)
}
