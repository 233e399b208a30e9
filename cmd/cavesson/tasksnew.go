package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task"
)

func newTaskCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "new NAME",
		Short:   "Write a task to start from, in a new folder",
		Example: "  cavesson tasks new my-tasks/first && cavesson tasks check my-tasks",
		Args:    arguments(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := task.New(args[0]); err != nil {
				return failed(err)
			}
			fmt.Printf("Wrote %s. Edit its instruction, files, tests and solution, then try it with:\n\n  cavesson tasks check %[1]s\n", text.EscapeLine(args[0]))
			return nil
		},
	}
}
