package episode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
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

// The agent's logs in a trial's folder. An agent that prints an event stream has EventsFile in place of StdoutFile.
const (
	StdoutFile = "agent.stdout"
	StderrFile = "agent.stderr"
	EventsFile = "agent.events.jsonl"
)

// mounts returns the agent's read-only inputs. Those that lie in the folder inputs, each at its path inside the fence,
// are filled after the start hook, which needs the fence and may change the task and the tools.
func (e *episode) mounts(inputs string) ([]fence.Mount, error) {
	mounts := append(e.Agent.Mounts(), fence.Mount{Source: inputs + agent.InstructionFile, Target: agent.InstructionFile})
	if err := writeFile(inputs+agent.InstructionFile, ""); err != nil {
		return nil, err
	}
	for _, dir := range e.Agent.ConfigDirs() {
		if err := os.MkdirAll(inputs+dir, 0o755); err != nil {
			return nil, err
		}
		mounts = append(mounts, fence.Mount{Source: inputs + dir, Target: dir})
	}
	if e.Task.Files != nil {
		if err := e.Task.Files(inputs + stepDir); err != nil {
			return nil, err
		}
		mounts = append(mounts, fence.Mount{Source: inputs + stepDir, Target: stepDir})
	}
	mounts = append(mounts, e.Inputs...)
	if e.Guest != nil {
		mounts = append(mounts, e.Guest.Mounts()...)
	}
	return mounts, fence.Give(inputs)
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// work fires the start hook, and runs the agent.
func (e *episode) work(inputs string) error {
	if err := e.setUp(); err != nil {
		return err
	}
	e.phase = PhaseStart
	instruction, err := e.start()
	if err != nil {
		return err
	}
	e.phase = PhaseAgent
	command, files := e.Agent.Launch(e.Model, adapter.Setup{Task: instruction, Token: e.token, Workdir: e.Task.Site.Workdir, HarnessTools: e.gateway.Tools()})
	if err := e.place(inputs, files); err != nil {
		return err
	}
	command.Env, command.Stdout, command.Stderr = append(e.env(), command.Env...), e.stdout, e.stderr
	if !e.Agent.PrintsEvents() {
		return e.run(command)
	}
	file, err := os.Create(filepath.Join(e.out, EventsFile))
	if err != nil {
		return err
	}
	events := e.Secrets.Writer(file)
	command.Stdout = events
	cause := e.run(command)
	if err := errors.Join(events.Close(), file.Close()); err != nil {
		return err
	}
	return cause
}

func (e *episode) run(command fence.Command) error {
	exit, err := e.fence.Run(e.ctx, command)
	if err != nil {
		return err
	}
	if exit == fence.ExitKilled {
		e.fence.NoteKilled()
	}
	return agentExit(exit)
}

// place writes the agent's files. The writable folders exist only inside the fence.
func (e *episode) place(inputs string, files map[string]string) error {
	const write = `mkdir -p "${1%/*}" && rm -rf "$1" && cat >"$1"`
	for _, path := range slices.Sorted(maps.Keys(files)) {
		target := path
		if below, ok := strings.CutPrefix(path, fence.Home+"/"); ok {
			target = e.copy.Home() + "/" + below
		} else if !strings.HasPrefix(path, fence.State+"/") {
			if err := writeFile(inputs+path, files[path]); err != nil {
				return err
			}
			continue
		}
		var complaint bytes.Buffer
		err := e.run(fence.Command{Args: []string{"/bin/sh", "-c", write, "sh", target}, Env: e.env(), Stdin: strings.NewReader(files[path]), Stderr: &complaint})
		if !errors.Is(err, agentExit(0)) {
			_, _ = fmt.Fprintf(e.stderr, "writing %s: %s\n", path, text.EscapeLine(complaint.String()))
			return err
		}
	}
	return fence.Give(inputs)
}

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
