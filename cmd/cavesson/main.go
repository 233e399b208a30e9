// Command cavesson runs untrusted agent harnesses and says which one is better. The same binary also serves as several helper
// processes, which roles.go lists.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/base/version"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	exitFailed      = 1 // the command ran, but something was refused, differed or ended in an error
	exitUsage       = 2 // wrong usage or a failed preflight, with nothing run
	exitInterrupted = 130
)

// An exitError carries the exit status. If its cause is nil, no message is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.cause) }

// failed makes err exit with status 1, for a command that has begun its work. An unmarked error, or a missing harness, exits with 2.
func failed(err error) error {
	if err == nil || errors.Is(err, build.ErrMissing) {
		return err
	}
	return &exitError{exitFailed, err}
}

// secrets are redacted from printed errors and notes. A command that handles secrets sets this before it starts work.
var secrets secret.Set

var errInterrupted = errors.New("interrupted")

// main runs the command line. A process that was started in one of the roles in roles.go never gets here.
func main() { os.Exit(execute()) }

// execute runs the command that the arguments name, and returns the exit status.
func execute() int {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		time.AfterFunc(signalEcho(), func() { signal.Stop(signals) }) // A second signal ends the process at once, and its fences with it.
		files.CutRemovalsShort()
		interrupt(errInterrupted)
		exitIfStillWorking()
	}()

	err := rootCommand().ExecuteContext(ctx)
	status := exitUsage
	if exit, ok := errors.AsType[*exitError](err); ok {
		err, status = exit.cause, exit.status
	} else if err == nil {
		status = 0
	}
	if status != 0 && ctx.Err() != nil {
		err, status = errInterrupted, exitInterrupted
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cavesson:", text.EscapeBlock(secrets.Redact(err.Error())))
	}
	return status
}

// exitIfStillWorking ends the process if work that does not watch its context, such as hashing a large task, goes on long
// after an interrupt. Everything stored survives that, as it survives kill -9. The allowance is in CPU time, so that a busy
// machine does not cut an orderly shutdown short.
func exitIfStillWorking() {
	const allowance = 3 * time.Second
	for end := limit.OwnCPUTime() + allowance; limit.OwnCPUTime() < end; {
		time.Sleep(50 * time.Millisecond)
	}
	fmt.Fprintln(os.Stderr, "cavesson:", errInterrupted)
	os.Exit(exitInterrupted)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "cavesson",
		Short: "Run untrusted agent harnesses and say which one is better",
		Example: `  cavesson new guard --lang python
  cavesson examples
  cavesson run --harness none --harness guard --tasks examples/tasks --model scripted/examples/demo-model.yaml --out first-run
  cavesson compare first-run`,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(newCommand(), buildCommand(), checkCommand(), runCommand(), evalCommand(), evolveCommand(),
		compareCommand(), reportCommand(), replayCommand(), tasksCommand(), fenceCommand(), cacheCommand(), doctorCommand(),
		workerCommand(), clusterCommand(), examplesCommand(), sdkCommand(), testServerCommand(), versionCommand())
	finishHelp(root)
	refuseRepeats(root)
	return root
}
