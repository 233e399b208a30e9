package episode

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// captureGrace is how long a capture goes on after an interrupt. Most finish in that time, and their episodes then need
// not be paid for again.
const captureGrace = 500 * time.Millisecond

// capture stores the episode's change set.
func (e *episode) capture(ctx context.Context, o Outcome) error {
	if o.Adopted != 0 {
		return workspace.Move(AttemptDir(e.out, o.Adopted), e.out, o.FinalText)
	}
	if e.early == nil {
		return e.store(ctx, o.FinalText, e.out)
	}
	early, err := filepath.Join(e.out, earlyDir), *e.early
	if err == nil {
		err = workspace.Move(early, e.out, o.FinalText)
	}
	if errors.Is(err, workspace.ErrTooLarge) { // the episode counts, and has no change set
		return errors.Join(err, files.RemoveAll(early))
	}
	if err != nil {
		return err
	}
	return os.Remove(early)
}

// store captures the workspace as it is now.
func (e *episode) store(ctx context.Context, finalText, out string) error {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(captureGrace, func() { cancel(context.Cause(ctx)) })
	})
	defer stop()
	return e.copy.Capture(lasting, workspace.Options{FinalText: finalText, Secrets: e.masked, DiskBytes: e.Terms.Limits.WithDefaults().DiskBytes}, out)
}
