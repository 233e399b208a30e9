package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/scaffold"
)

func examplesCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "examples",
		Short: "Write the example harnesses, tasks and scripted models, in a new folder",
		Example: `  cavesson examples
  cavesson run --harness none --harness examples/python/second-look --tasks examples/tasks \
      --model scripted/examples/demo-model.yaml --out first-run`,
		Args: exactArgs(0),
		RunE: func(*cobra.Command, []string) error {
			if err := scaffold.WriteExamples(dir); err != nil {
				return failed(err)
			}
			fmt.Printf("Wrote %s.\n", text.EscapeLine(dir))
			return nil
		},
	}
	cmd.Flags().StringVarP(&dir, "out", "o", "examples", "a new or empty `folder`")
	return cmd
}
