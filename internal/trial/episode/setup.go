package episode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const stepDir = "/run/cavesson/step"

// setUpFailure is a task's own preparation going wrong.
type setUpFailure string

func (s setUpFailure) Error() string { return string(s) }

// entrypointWait is how long an entrypoint that does not end holds the agent back.
const entrypointWait = 5 * time.Second

// settle gives an entrypoint's services a second, if it has started any. Tasks count on Docker being that slow.
const settle = `for p in /proc/[0-9]*; do case ${p#/proc/} in 1|$$|$PPID) ;; *) sleep 1; break;; esac; done; :`

// A Check is a shell command that is tried until it passes, or has failed Retries times after StartPeriod.
type Check struct {
	Command                    string
	Interval, Timeout          time.Duration
	Retries                    int
	StartPeriod, StartInterval time.Duration
}

// setUp does all that a task wants done before its agent starts.
func (e *episode) setUp() error {
	for _, part := range []func() error{e.enter, e.await(e.Task.Ready), e.addFiles, e.await(e.Task.SetUpDone)} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

// enter runs the image's entrypoint. Most start their services and then become the command that they are given.
func (e *episode) enter() error {
	img := e.Task.Site.Image
	if img == nil || len(img.Entrypoint) == 0 {
		return nil
	}
	ended := make(chan error, 1)
	go func() {
		ended <- e.prepareWith(e.ctx, "the image's entrypoint", slices.Concat(img.Entrypoint, []string{"sh", "-c", settle})...)
	}()
	waiting, stop := e.fence.WithTimeoutCause(context.Background(), entrypointWait, nil)
	defer stop()
	select {
	case err := <-ended:
		if errors.As(err, new(setUpFailure)) && e.Task.Before.Entries != nil { // it may not expect to find its own work
			return nil
		}
		return err
	case <-waiting.Done(): // it is itself the service, and ends with the episode
		return nil
	}
}

// addFiles puts a step's files into the working folder, and runs its setup.sh.
func (e *episode) addFiles() error {
	if e.Task.Files == nil {
		return nil
	}
	line, shell := "cp -Rp "+stepDir+"/. .", e.Task.Site.Shell()
	if e.Task.Setup {
		line += ` && "$0" setup.sh`
	}
	return e.prepareWith(e.ctx, "the step's set-up", shell, "-c", line, shell)
}

func (e *episode) await(c *Check) func() error {
	return func() error {
		if c == nil {
			return nil
		}
		for begun, failures := awake.Now(), 0; ; {
			starting, pause := awake.Since(begun) < c.StartPeriod, c.StartInterval
			ctx, cancel := e.fence.WithTimeoutCause(e.ctx, c.Timeout, setUpFailure(fmt.Sprintf("the health check ran for more than %v", c.Timeout)))
			err := e.prepareWith(ctx, "the health check", e.Task.Site.Shell(), "-c", c.Command)
			cancel()
			if !starting {
				failures, pause = failures+1, c.Interval
			}
			if !errors.As(err, new(setUpFailure)) || !starting && failures >= c.Retries {
				return err
			}
			select {
			case <-time.After(pause):
			case <-e.ctx.Done():
				return context.Cause(e.ctx)
			}
		}
	}
}

// prepareWith runs a command that must succeed.
func (e *episode) prepareWith(ctx context.Context, what string, args ...string) error {
	output := e.Secrets.Log(4096)
	exit, err := e.fence.Run(ctx, fence.Command{Args: args, Env: e.env(), Stdout: output, Stderr: output})
	if err != nil || exit == 0 {
		return err
	}
	log := strings.TrimSpace(output.String())
	return setUpFailure(strings.TrimSuffix(fmt.Sprintf("%s ended with status %d: %s", what, exit, e.excerpt(log[strings.LastIndexByte(log, '\n')+1:])), ": "))
}
