package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// A singleValue is a flag's value that can be set only once. pflag would let the last of several values win, hiding a mistake.
type singleValue struct {
	pflag.Value
	set bool
}

func (v *singleValue) Set(value string) error {
	if v.set {
		return errors.New("the flag takes one value and was given twice")
	}
	v.set = true
	return v.Value.Set(value)
}

// refuseRepeats makes it an error to give a flag twice, unless it takes a list, in cmd and all the commands under it.
func refuseRepeats(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false // the help lists flags in the order of their declarations
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, list := f.Value.(pflag.SliceValue); !list {
			f.Value = &singleValue{Value: f.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		refuseRepeats(sub)
	}
}

// explainFlag adds advice to an error in the flags: the name that was probably meant, or else where the help is.
func explainFlag(cmd *cobra.Command, err error) error {
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: --"); ok {
		var known []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		if near := text.Nearest(name, known); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// exactArgs is [cobra.ExactArgs], with the command's usage line as the error.
func exactArgs(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return usageError(cmd)
		}
		return nil
	}
}

func usageError(cmd *cobra.Command) error { return fmt.Errorf("usage: %s", cmd.UseLine()) }

// requireFlags returns an error for the first of the named flags that is missing or empty.
func requireFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flags().Lookup(name); !f.Changed || f.Value.String() == "" {
			return fmt.Errorf("--%s is required; see `%s --help`", name, cmd.CommandPath())
		}
	}
	return nil
}

// commandGroup returns a command that only holds subcommands. Unlike cobra's default, it fails on a missing or unknown subcommand.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("name a command; see `%s --help`", cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// finishHelp gives every command examples, and every flag its shell completions. Call it once all commands have been added.
func finishHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  cavesson help run"
		case "completion":
			for _, shell := range cmd.Commands() {
				shell.Example = "  cavesson completion " + shell.Name() + " > cavesson." + shell.Name()
			}
		}
	}
	completeHelp(root, flagChoices())
}

// flagChoices maps a flag's name, in any command, to the values that shell completion offers. Other flags complete file names.
func flagChoices() map[string][]string {
	choices := map[string][]string{"proposer": agent.Names(), "format": {"table", "markdown", "csv"}, "lang": language.Names()}
	for _, s := range new(settings.Run).List() {
		choices[s.Name] = s.Choices
	}
	return choices
}

// completeHelp registers flag completions for cmd and its subcommands, and gives a command without examples those of its subcommands.
func completeHelp(cmd *cobra.Command, choices map[string][]string) {
	var examples []string
	for _, sub := range cmd.Commands() {
		completeHelp(sub, choices)
		examples = append(examples, sub.Example)
	}
	if cmd.Example == "" {
		cmd.Example = strings.Join(examples, "\n")
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.DefValue == "0s" {
			// pflag leaves a zero default out of the help, but does not recognise "0s" as zero inside a [singleValue].
			f.DefValue = "0"
		}
		if words := choices[f.Name]; words != nil {
			// This fails only for a flag that is unknown or already has completions.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveDefault))
		}
	})
}
