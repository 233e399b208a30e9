package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEachHelpHasExamplesThatParse(t *testing.T) {
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		script, err := syntax.NewParser().Parse(strings.NewReader(cmd.Example), "")
		if err != nil || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Fatalf("%s has the example %q (%v)", cmd.CommandPath(), cmd.Example, err)
		}
		for node := range syntax.Preorder(script) {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "cavesson" {
				words, _ := expand.Fields(nil, call.Args[1:]...)
				if err := parses(words); err != nil {
					t.Errorf("cavesson %s: %v", strings.Join(words, " "), err)
				}
			}
		}
	})
}

func parses(words []string) error {
	cmd, rest, err := rootCommand().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
