package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	exitTimeout = 124
	exitKilled  = 137 // for passing a limit
)

func fenceCommand() *cobra.Command {
	var job fence.Job
	var backend string
	var allowed settings.Access
	var limits limit.Limits
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "fence [--workspace DIR] [--role ROLE] [--ro PATH]... [--env NAME[=VALUE]]... [--timeout D] -- COMMAND...",
		Short: "Run a command in the sandbox that agents get",
		Long: `Run a command in the sandbox that agents get: the system folders, no network, and none of your files or
environment. The exit status is the command's, or 124 after a timeout. Disk and output
are limited only if you ask.`,
		Example: "  cavesson fence --workspace . -- sh -c 'id; ls /app /home'",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || timeout < 0:
				return fmt.Errorf("usage: %s", cmd.UseLine())
			case cmd.Flags().Changed("workspace") && job.Workspace == "":
				return errors.New("--workspace is empty; name a folder, or leave the flag out")
			}
			spec, specErr := job.Spec()
			t, termsErr := allowed.Resolve(limits)
			if err := cmp.Or(specErr, termsErr); err != nil {
				return err
			}
			t.Backend, t.Personal = backend, true
			return runFenced(cmd.Context(), t, spec, timeout, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&job.Workspace, "workspace", "", "a `folder` to work in, at /app and under its own name; by default the command starts in an empty home")
	flags.StringVar(&job.Role, "role", fence.Builder, "builder may write the workspace but not its .git; reader may only read it")
	flags.StringArrayVar(&job.Inputs, "ro", nil, "a `path` to show read-only, under its own name; repeatable")
	flags.DurationVar(&timeout, "timeout", 0, "end the command after this long")
	allowed.List("allow-host", "env", "the command", nil).Register(flags)
	settings.Limits(&limits).Register(flags)
	settings.List{settings.Backend(&backend)}.Register(flags)
	return cmd
}

func runFenced(ctx context.Context, t sandbox.Config, spec fence.Spec, timeout time.Duration, args []string) error {
	f, err := t.Start(ctx, spec)
	if err != nil {
		return err
	}
	if timeout > 0 {
		var cancel func()
		ctx, cancel = awake.WithTimeoutCause(ctx, timeout, context.DeadlineExceeded)
		defer cancel()
	}
	status, err := f.Run(ctx, fence.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if status == fence.ExitKilled {
		f.NoteKilled()
	}
	held := f.Close()
	if held.OOMKills > 0 && held.Exceeded == "" {
		fmt.Fprintln(os.Stderr, "cavesson: a process was killed at the limit on memory; --max-memory raises it")
	}
	if f.Proxy != nil {
		for _, c := range f.Proxy.Connections() {
			fmt.Fprintf(os.Stderr, "cavesson: connection to %s port %d: %s\n", text.EscapeLine(c.Host), c.Port, cmp.Or(c.Error, "made to "+c.Address))
		}
	}
	switch {
	case held.Exceeded != "":
		return &exitError{exitKilled, errors.New(held.Exceeded)}
	case errors.Is(err, context.DeadlineExceeded):
		return &exitError{exitTimeout, fmt.Errorf("the command was ended after %v", timeout)}
	case err != nil:
		return failed(err)
	}
	return &exitError{status: status}
}
