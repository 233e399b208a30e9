package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/harness/scaffold"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// finishHelp follows the adding of all commands.
func finishHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.Example = "  cavesson help run"
		} else if cmd.Name() == "completion" {
			for _, shell := range cmd.Commands() {
				shell.Example = "  cavesson completion " + shell.Name() + " > cavesson." + shell.Name()
			}
		}
	}
	describeCommand(root, flagChoices())
}

// flagChoices returns what a shell offers for a flag of each name, in any command. For other flags it offers files.
func flagChoices() map[string][]string {
	choices := map[string][]string{"proposer": agent.Names(), "format": {"table", "markdown", "csv"}, "lang": scaffold.Languages}
	for _, s := range new(settings.Run).List() {
		choices[s.Name] = s.Choices
	}
	return choices
}

// describeCommand gives a group that has no examples those of its commands.
func describeCommand(cmd *cobra.Command, choices map[string][]string) {
	var examples []string
	for _, sub := range cmd.Commands() {
		describeCommand(sub, choices)
		examples = append(examples, sub.Example)
	}
	if cmd.Example == "" {
		cmd.Example = strings.Join(examples, "\n")
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.DefValue == "0s" {
			f.DefValue = "0" // or the help shows it: pflag does not know a wrapped duration's zero
		}
		if words := choices[f.Name]; words != nil {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveDefault)) // each flag comes once
		}
	})
}
