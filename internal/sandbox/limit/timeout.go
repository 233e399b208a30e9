package limit

import (
	"context"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

// MostStretch is how many times its own length a timeout may last on a busy machine. Starvation is an estimate, which
// the code in a fence can inflate, so it cannot put the end off for ever.
const MostStretch = 10

// WithStretchedTimeout is [awake.WithTimeoutCause], put off by as much as starved grows meanwhile, up to [MostStretch].
func WithStretchedTimeout(ctx context.Context, d time.Duration, cause error, starved func() time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	began, before := awake.Now(), starved()
	go func() {
		defer cancel(cause)
		for left := d; left > 0 && ctx.Err() == nil; {
			waiting, stop := awake.WithTimeoutCause(ctx, left, nil)
			<-waiting.Done()
			stop()
			elapsed := awake.Since(began)
			if elapsed/MostStretch >= d {
				return
			}
			left = d - (elapsed - (starved() - before))
			if left > 0 {
				// Starvation is known only from one look to the next, so a shorter wait would learn nothing.
				left = max(left, min(d/MostStretch, time.Second))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
