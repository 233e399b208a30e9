package episode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// The agent's logs in an episode's folder. An agent that prints an event stream has EventsFile in place of StdoutFile.
const (
	StdoutFile = "agent.stdout"
	StderrFile = "agent.stderr"
	EventsFile = "agent.events.jsonl"
)

// earlyDir is the subfolder that holds the change set while tests run in the agent's fence.
const earlyDir = "before-tests"

// AttemptDirs returns the folders of all the attempts (inner episodes that the harness ran) in an episode's folder, in order.
func AttemptDirs(dir string) (dirs []string) {
	for n := 1; ; n++ {
		if _, err := os.Stat(branch.AttemptDir(dir, n)); err != nil {
			return dirs
		}
		dirs = append(dirs, branch.AttemptDir(dir, n))
	}
}

// A Part is one of a trial's episodes: a step's main episode, or an attempt, which is an inner episode that the harness ran.
type Part struct {
	Dir string
	// Step counts from 1, and is 0 in a trial of one step. Attempt is 0 for the step's own episode.
	Step, Attempt int
}

// Parts lists the main episode of each step, each followed by the inner episodes (attempts) that its harness ran.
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

// String returns a label such as "step 2, attempt 1". It is empty for the main episode of a trial with one step.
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

func (e *episode) beginTrace() (err error) {
	if e.trace, err = trace.Create(filepath.Join(e.out, trace.File)); err != nil {
		return err
	}
	e.trace.Usage = func() budget.Usage {
		if e.budget == nil { // the episode has ended before its clock started
			return budget.Usage{}
		}
		return e.budget.Usage()
	}
	e.trace.Wrote = e.chargeRoom
	_ = e.trace.Write(trace.Record{Type: trace.TypeHeader, Header: trace.NewHeader(e.Harness)}) // Close reports a failed write
	return nil
}

// saveLogs stores the agent's output and the list of the fence's connections, without secrets.
func (e *episode) saveLogs() error {
	save := func(name, text string) error {
		return os.WriteFile(filepath.Join(e.out, name), []byte(e.Secrets.Redact(text)), 0o644)
	}
	err := save(StderrFile, e.stderr.String())
	if !e.Agent.PrintsEvents() {
		err = errors.Join(err, save(StdoutFile, e.stdout.String()))
	}
	if e.fence != nil && e.fence.Proxy != nil {
		err = errors.Join(err, e.fence.Proxy.Save(e.out, e.Secrets.Redact))
	}
	return err
}

// captureGrace is how long storing a change set may go on after an interrupt. That is usually enough to save the episode's cost.
const captureGrace = 500 * time.Millisecond

// storeChanges stores the change set: that of the inner episode which the harness adopted, one taken before the tests, or a new one.
func (e *episode) storeChanges(ctx context.Context, o Outcome) error {
	if o.Adopted != 0 {
		return workspace.Move(branch.AttemptDir(e.out, o.Adopted), e.out, o.FinalText)
	}
	if e.earlyCapture == nil {
		return e.captureWith(ctx, workspace.Options{FinalText: o.FinalText, Consume: true}, e.out) // the fence has ended for good
	}
	early := filepath.Join(e.out, earlyDir)
	err := *e.earlyCapture
	if err == nil {
		err = workspace.Move(early, e.out, o.FinalText)
	}
	if errors.Is(err, workspace.ErrTooLarge) { // the episode is still scored, without a change set
		return errors.Join(err, files.RemoveAll(early))
	}
	if err != nil {
		return err
	}
	return os.Remove(early)
}

// capture stores the workspace's present state as a change set in out.
func (e *episode) capture(ctx context.Context, finalText, out string) error {
	return e.captureWith(ctx, workspace.Options{FinalText: finalText}, out)
}

func (e *episode) captureWith(ctx context.Context, options workspace.Options, out string) error {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(captureGrace, func() { cancel(context.Cause(ctx)) }) })
	defer stop()
	options.Secrets, options.DiskBytes = e.fenceSecrets, e.Sandbox.Limits.WithDefaults().DiskBytes
	return e.root.Capture(lasting, options, out)
}

// runTests hands the fence to the episode's [Tester].
func (e *episode) runTests(ctx context.Context) {
	store := func() (workspace.Changes, error) {
		early := filepath.Join(e.out, earlyDir)
		e.earlyCapture = new(e.capture(ctx, "", early))
		if *e.earlyCapture != nil {
			return workspace.Changes{}, *e.earlyCapture
		}
		return workspace.Load(early)
	}
	cause := context.Cause(e.ctx)
	if end, _ := errors.AsType[harnessEnd](cause); end.adopted != 0 {
		store = nil
	}
	final, _ := e.finalText(cause)
	e.Tester.Test(ctx, e.fence, final, store)
}
