package episode

import (
	"context"
	"path/filepath"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// earlyDir holds a change set that was captured before a guest's work, until the episode has ended.
const earlyDir = "before-tests"

// admitGuest lets the guest work. What tests write can give answers away, so it is no part of the change set. What an
// attempt's check writes is.
func (e *episode) admitGuest(ctx context.Context) {
	if e.attempts.own == 0 {
		e.signalAll(ctx, "STOP") // a service that writes would make the capture fail
		e.early = new(e.store(ctx, "", filepath.Join(e.out, earlyDir)))
		e.signalAll(ctx, "CONT")
	}
	final, _ := e.finalText(context.Cause(e.ctx))
	e.Guest.Test(ctx, e.fence, final)
}

// signalAll fails only where tests cannot run either: the fence has ended, or its shell is spoilt.
func (e *episode) signalAll(ctx context.Context, signal string) {
	ctx, cancel := e.fence.WithTimeoutCause(ctx, time.Minute, nil)
	defer cancel()
	_, _ = e.fence.Run(ctx, fence.Command{Args: []string{e.Task.Site.Shell(), "-c", "kill -s " + signal + " -- -1"}})
}
