package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/scaffold"
)

const nextSteps = `Wrote %s. Edit it, then try it on sample events, and against the bare agent with a scripted model:

  cavesson check %[2]s
  cavesson examples
  cavesson run --harness none --harness %[2]s --tasks examples/tasks --model scripted/examples/demo-model.yaml --out first-run
  cavesson compare first-run
`

func shellWord(text string) string {
	quoted, _ := syntax.Quote(text, syntax.LangBash) // only a NUL cannot be, and no path has one
	return quoted
}

func newCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Write a harness to start from, in a new folder",
		Example: "  cavesson new guard && cavesson check guard",
		Args:    arguments(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if !slices.Contains(scaffold.Languages, lang) {
				return fmt.Errorf("unknown language %q; use %s", lang, strings.Join(scaffold.Languages, " or "))
			}
			main, err := scaffold.Write(args[0], lang)
			if err != nil {
				return failed(err)
			}
			fmt.Printf(nextSteps, text.EscapeLine(main), text.EscapeLine(shellWord(args[0])))
			return nil
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "go", "the `language`: "+strings.Join(scaffold.Languages, " or "))
	return cmd
}

func examplesCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "examples",
		Short: "Write the example harnesses, tasks and scripted models, in a new folder",
		Example: `  cavesson examples
  cavesson run --harness none --harness examples/harnesses/second-look --tasks examples/tasks \
      --model scripted/examples/demo-model.yaml --out first-run`,
		Args: arguments(0),
		RunE: func(*cobra.Command, []string) error {
			err := scaffold.WriteExamples(dir)
			if err == nil {
				fmt.Printf("Wrote %s.\n", text.EscapeLine(dir))
			}
			return failed(err)
		},
	}
	cmd.Flags().StringVarP(&dir, "out", "o", "examples", "a new or empty `folder`")
	return cmd
}
