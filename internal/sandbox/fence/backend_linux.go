package fence

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// fellBack is set once the host has denied our namespaces and allowed bubblewrap's.
var fellBack atomic.Bool

// Start builds a fence, which lasts until Close: ctx governs only the start.
func Start(ctx context.Context, spec Spec) (*Fence, error) {
	if err := CheckBackend(spec.Backend); err != nil {
		return nil, err
	}
	f, err := startOnEither(ctx, spec)
	switch {
	case err == nil:
		return f, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("cannot start the fence: %w", err)
}

func startOnEither(ctx context.Context, spec Spec) (*Fence, error) {
	switch {
	case spec.Backend != "":
		return startOn(ctx, spec.Backend, spec)
	case fellBack.Load():
		return startOn(ctx, Bwrap, spec)
	}
	f, err := startOn(ctx, Native, spec)
	if !errors.Is(err, ErrDenied) {
		return f, err
	}
	f, second := startOn(ctx, Bwrap, spec)
	switch {
	case second == nil:
		fellBack.Store(true)
		return f, nil
	case errors.Is(second, ErrDenied):
		return nil, fmt.Errorf("%w (bubblewrap is denied too)", err)
	}
	return nil, fmt.Errorf("%w (bubblewrap could not stand in: %v)", err, second)
}
