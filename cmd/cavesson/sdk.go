package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

func sdkCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "sdk",
		Short:   "Print the SDK's reference, for the prompt of a model that writes harnesses",
		Example: "  cavesson sdk > prompt.md",
		Args:    exactArgs(0),
		RunE: func(*cobra.Command, []string) error {
			lang, err := language.Named(name)
			if err != nil {
				return err
			}
			reference, err := files.ReadTree(sdk.Source, lang.Facts().Reference...)
			if err != nil {
				return failed(err)
			}
			for _, path := range slices.Sorted(maps.Keys(reference)) {
				if len(reference) > 1 {
					fmt.Printf("==> %s <==\n", path)
				}
				fmt.Printf("%s", reference[path])
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&name, "lang", "python", "the `language`: "+strings.Join(language.Names(), " or "))
	return cmd
}
