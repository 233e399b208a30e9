package episode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const attemptsDir = "attempts"

// AttemptDir returns where an episode's folder holds an attempt, which is laid out like an episode.
func AttemptDir(dir string, number int) string {
	return filepath.Join(dir, attemptsDir, strconv.Itoa(number))
}

// AttemptDirs returns those of all the attempts in an episode's folder, in order.
func AttemptDirs(dir string) (dirs []string) {
	for n := 1; ; n++ {
		if _, err := os.Stat(AttemptDir(dir, n)); err != nil {
			return dirs
		}
		dirs = append(dirs, AttemptDir(dir, n))
	}
}

// A Part is one of the episodes that a trial holds: a step's own, or one of its attempts.
type Part struct {
	Dir string
	// Step counts from 1, and is 0 in a trial of one step. Attempt is 0 for the step's own episode.
	Step, Attempt int
}

// Parts returns each step's episode, and after it its attempts.
func Parts(stepDirs []string) (parts []Part) {
	for i, dir := range stepDirs {
		own := Part{Dir: dir}
		if len(stepDirs) > 1 {
			own.Step = i + 1
		}
		parts = append(parts, own)
		for n, dir := range AttemptDirs(dir) {
			parts = append(parts, Part{Dir: dir, Step: own.Step, Attempt: n + 1})
		}
	}
	return parts
}

// String is as in "step 2, attempt 1", and empty for the own episode of a trial of one step.
func (p Part) String() string {
	switch {
	case p.Step > 0 && p.Attempt > 0:
		return fmt.Sprintf("step %d, attempt %d", p.Step, p.Attempt)
	case p.Step > 0:
		return fmt.Sprint("step ", p.Step)
	case p.Attempt > 0:
		return fmt.Sprint("attempt ", p.Attempt)
	}
	return ""
}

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
