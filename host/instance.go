package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/engine"
)

// An Instance is one copy of a harness, with state of its own. It is safe for concurrent use; calls run one at a time.
type Instance struct {
	module  *Module
	turn    chan struct{} // a semaphore that lets one call run at a time
	session *session
	hook    engine.Func

	mu           sync.Mutex // never held while the guest runs
	busy, closed bool
	interrupt    context.CancelCauseFunc
}

// A Result is the outcome of a call. After an error it has no decision.
type Result struct {
	// Decision has passed the checks that need no knowledge of the agent. The caller must check the rest.
	Decision *abi.Decision
	// Fuel is the call's work, at about one unit per instruction. The same calls take the same fuel, on every machine and engine.
	Fuel int64
	// Log is what the harness printed during the call.
	Log string
}

// Call fires the event's hook. A hook that the module did not declare gets an empty decision.
//
// If the harness is to blame, the error is a [*Fault]. It may also be ctx's cause, an effect's error or [ErrClosed].
// After any of these the instance is closed, with one exception: if ctx ends before the call has its turn, Call returns
// the cause at once, and the instance stays usable.
func (in *Instance) Call(ctx context.Context, e *abi.Event) (Result, error) {
	if !payloadMatches(e) {
		return Result{}, fmt.Errorf("host: an event for the hook %v must set that hook's field", e.Hook)
	}
	if ctx.Value(inEffect{in.session}) != nil {
		return Result{}, errors.New("host: an effect cannot fire a hook on the instance that called it")
	}
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	if !in.enter(interrupt) {
		return Result{}, ErrClosed
	}
	failed := true // stays true if an effect panics, so that the instance is closed
	defer func() { in.leave(failed) }()
	r, err := in.call(ctx, e)
	failed = err != nil
	return r, err
}

func (in *Instance) call(ctx context.Context, e *abi.Event) (Result, error) {
	if !slices.Contains(in.module.manifest.Hooks, e.Hook) {
		return Result{Decision: new(abi.Decision)}, nil
	}
	return in.session.fire(ctx, in.hook, e)
}

// Close frees the instance. If a call is running, Close interrupts it, and the instance is freed when that call returns.
func (in *Instance) Close() error {
	in.shut()
	return nil
}

func (in *Instance) shut() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return
	}
	in.closed = true
	if !in.busy {
		in.free()
	} else if in.interrupt != nil {
		in.interrupt(ErrClosed)
	}
}

func (in *Instance) enter(interrupt context.CancelCauseFunc) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.busy, in.interrupt = !in.closed, interrupt
	return in.busy
}

func (in *Instance) leave(failed bool) (closed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.busy, in.interrupt, in.closed = false, nil, in.closed || failed
	if in.closed {
		in.free()
	}
	return in.closed
}

func (in *Instance) free() {
	if in.session != nil {
		in.session.machine.Close()
	}
	in.module.release(in)
}

func payloadMatches(e *abi.Event) bool {
	switch e.Hook {
	case abi.HookStart:
		return e.Start != nil
	case abi.HookBeforeModel:
		return e.BeforeModel != nil
	case abi.HookAfterModel:
		return e.AfterModel != nil
	case abi.HookBeforeTool:
		return e.BeforeTool != nil
	case abi.HookAfterTool:
		return e.AfterTool != nil
	case abi.HookStop:
		return e.Stop != nil
	case abi.HookLearn:
		return e.Learn != nil
	}
	return false
}
