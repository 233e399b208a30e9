package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/scaffold"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// once is a flag's value that can be set only once. Letting the last one win would hide a mistake.
type once struct {
	pflag.Value
	set bool
}

func (o *once) Set(value string) error {
	if o.set {
		return errors.New("the flag takes one value and was given twice")
	}
	o.set = true
	return o.Value.Set(value)
}

func refuseRepeats(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !settings.IsList(f) {
			f.Value = &once{Value: f.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		refuseRepeats(sub)
	}
}

func flagNames(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

func explainFlag(cmd *cobra.Command, err error) error {
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: --"); ok {
		if near := text.Nearest(name, flagNames(cmd.Flags())); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// arguments is cobra.ExactArgs with the command's usage as its message.
func arguments(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func require(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flags().Lookup(name); !f.Changed || f.Value.String() == "" {
			return fmt.Errorf("--%s is required; see `%s --help`", name, cmd.CommandPath())
		}
	}
	return nil
}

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
