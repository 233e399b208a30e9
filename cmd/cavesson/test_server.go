package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/harness/testserver"
)

func testServerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "test-server",
		Short:   "Drive harnesses for the Python package's cavesson.testing, over standard input and output",
		Example: "  cavesson test-server",
		Hidden:  true,
		Args:    exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			builder, err := newBuilder("")
			if err != nil {
				return err
			}
			return failed(testserver.Serve(cmd.Context(), &builder, os.Stdin, os.Stdout))
		},
	}
}
