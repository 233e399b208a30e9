package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/scaffold"
)

const nextSteps = `Wrote %s. Edit it, then try it on sample events, and against the bare agent with a scripted model:

  cavesson check %[2]s
  cavesson examples
  cavesson run --harness none --harness %[2]s --tasks examples/tasks --model scripted/examples/demo-model.yaml --out first-run
  cavesson compare first-run
`

func newCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Write a harness to start from, in a new folder",
		Example: "  cavesson new guard --lang python && cavesson check guard",
		Args:    exactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := language.Named(lang); err != nil {
				return err
			}
			mainFile, err := scaffold.Write(args[0], lang)
			if err != nil {
				return failed(err)
			}
			quoted, _ := syntax.Quote(args[0], syntax.LangBash) // it fails only on a NUL, which no path has
			fmt.Printf(nextSteps, text.EscapeLine(mainFile), text.EscapeLine(quoted))
			return nil
		},
	}
	cmd.Flags().StringVar(&lang, "lang", language.Names()[0], "the `language`: "+strings.Join(language.Names(), " or "))
	return cmd
}
