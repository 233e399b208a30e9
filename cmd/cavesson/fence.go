package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/fence"
)

const exitTimeout = 124

func fenceCommand() *cobra.Command {
	var workspace, backend string
	var inputs []string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "fence [--workspace DIR] [--ro PATH]... [--timeout D] -- COMMAND...",
		Short: "Run a command in the sandbox that agents get",
		Long: `Run a command in the sandbox that agents get: the system folders, no network, and none of your files or
environment. The exit status is the command's, or 124 after a timeout.`,
		Example: "  cavesson fence --workspace . -- sh -c 'id; ls /app /home'",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || timeout < 0:
				return fmt.Errorf("usage: %s", cmd.UseLine())
			case backend != "native":
				return fmt.Errorf("unknown back end %q; use native", backend)
			case cmd.Flags().Changed("workspace") && workspace == "":
				return errors.New("--workspace is empty; name a folder, or leave the flag out")
			}
			spec, err := fenceSpec(workspace, inputs)
			if err != nil {
				return err
			}
			return runFenced(cmd.Context(), spec, timeout, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&workspace, "workspace", "", "a `folder` to work in, writable, at /app; by default the command starts in an empty home")
	flags.StringArrayVar(&inputs, "ro", nil, "a `path` to show read-only, under its own name; repeatable")
	flags.DurationVar(&timeout, "timeout", 0, "end the command after this long")
	flags.StringVar(&backend, "backend", "native", "what builds the fence: native")
	return cmd
}

func fenceSpec(workspace string, inputs []string) (spec fence.Spec, err error) {
	if workspace != "" {
		if workspace, err = realPath(workspace); err != nil {
			return spec, fmt.Errorf("--workspace: %w", err)
		}
		spec.Dir, spec.Mounts = "/app", []fence.Mount{{Source: workspace, Target: "/app", Writable: true}}
	}
	for _, input := range inputs {
		source, err := realPath(input)
		if err != nil {
			return spec, fmt.Errorf("--ro: %w", err)
		}
		target, _ := filepath.Abs(input) // realPath has done this
		spec.Mounts = append(spec.Mounts, fence.Mount{Source: source, Target: target})
		// An input inside the workspace has a second name, which must not be writable either.
		if inside, err := filepath.Rel(workspace, source); workspace != "" && err == nil && filepath.IsLocal(inside) {
			spec.Mounts = append(spec.Mounts, fence.Mount{Source: source, Target: filepath.Join(spec.Dir, inside)})
		}
	}
	return spec, nil
}

func realPath(path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

func runFenced(ctx context.Context, spec fence.Spec, timeout time.Duration, args []string) error {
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
	status, err := f.Run(ctx, fence.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &exitError{exitTimeout, fmt.Errorf("the command was ended after %v", timeout)}
	case err != nil:
		return failed(err)
	}
	return &exitError{status: status}
}
