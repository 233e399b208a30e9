package limit

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
)

func TestStarvationPutsATimeoutOffButNotForEver(t *testing.T) {
	t.Parallel()
	const timeout = 20 * time.Millisecond
	late := errors.New("late")
	for share, least := range map[float64]time.Duration{0: timeout, 0.75: 3 * timeout, 1: MaxStretch * timeout} {
		began := awake.Now()
		ctx, cancel := WithStretchedTimeout(t.Context(), timeout, late, func() time.Duration {
			return time.Duration(share * float64(awake.Since(began)))
		})
		<-ctx.Done()
		if took := awake.Since(began); took < least || !errors.Is(context.Cause(ctx), late) {
			t.Errorf("starved for %v of the time, it ended after %v with %v", share, took, context.Cause(ctx))
		}
		cancel()
	}
}
