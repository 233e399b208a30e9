package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/plain"
	"github.com/cavesson-dev/cavesson/internal/scaffold"
)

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
			fmt.Printf("Wrote %s. Edit it, then try it with:\n\n  cavesson check %s\n", plain.Line(main), plain.Line(args[0]))
			return nil
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "go", "the `language`: "+strings.Join(scaffold.Languages, " or "))
	return cmd
}
