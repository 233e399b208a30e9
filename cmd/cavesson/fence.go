package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/fence"
)

const exitTimeout = 124

func fenceCommand() *cobra.Command {
	var job fence.Job
	var backend string
	var variables []string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "fence [--workspace DIR] [--role ROLE] [--ro PATH]... [--env NAME[=VALUE]]... [--timeout D] -- COMMAND...",
		Short: "Run a command in the sandbox that agents get",
		Long: `Run a command in the sandbox that agents get: the system folders, no network, and none of your files or
environment. The exit status is the command's, or 124 after a timeout.`,
		Example: "  cavesson fence --workspace . -- sh -c 'id; ls /app /home'",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || timeout < 0:
				return fmt.Errorf("usage: %s", cmd.UseLine())
			case cmd.Flags().Changed("workspace") && job.Workspace == "":
				return errors.New("--workspace is empty; name a folder, or leave the flag out")
			}
			spec, specErr := job.Spec()
			env, envErr := fence.Forward(variables)
			if err := cmp.Or(specErr, envErr); err != nil {
				return err
			}
			spec.Backend = backend
			return runFenced(cmd.Context(), spec, timeout, fence.Command{Args: args, Env: env})
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&job.Workspace, "workspace", "", "a `folder` to work in, at /app and under its own name; by default the command starts in an empty home")
	flags.StringVar(&job.Role, "role", fence.Builder, "builder may write the workspace but not its .git; reader may only read it")
	flags.StringArrayVar(&job.Inputs, "ro", nil, "a `path` to show read-only, under its own name; repeatable")
	flags.StringArrayVar(&variables, "env", nil, "a variable to set, as `NAME=VALUE`, or NAME to pass yours on; repeatable")
	flags.DurationVar(&timeout, "timeout", 0, "end the command after this long")
	flags.StringVar(&backend, "backend", "", "what builds the fence: native or bwrap; by default native, or bwrap if the host denies that")
	return cmd
}

func runFenced(ctx context.Context, spec fence.Spec, timeout time.Duration, command fence.Command) error {
	f, err := fence.Start(ctx, spec)
	if err != nil {
		return err
	}
	defer f.Close()
	if timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	status, err := f.Run(ctx, command)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &exitError{exitTimeout, fmt.Errorf("the command was ended after %v", timeout)}
	case err != nil:
		return failed(err)
	}
	return &exitError{status: status}
}
