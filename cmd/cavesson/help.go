package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/harness/scaffold"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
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
	describeCommand(root)
}

// choices are what a shell offers for a flag. For any other it offers files.
var choices = map[string][]string{
	"agent": agent.Names(), "agents": agent.Names(), "proposer": agent.Names(), "backend": {fence.Native, fence.Bwrap}, "engine": {"wazero", "wasmtime"},
	"format": {"table", "markdown", "csv"}, "grant": {"exec", "model", "attempt"}, "lang": scaffold.Languages, "learn": {"episodes", "labels"},
	"network": {"none", "task"}, "split": {"train", "validation", "test"},
}

// describeCommand gives a group that has no examples those of its commands.
func describeCommand(cmd *cobra.Command) {
	var examples []string
	for _, sub := range cmd.Commands() {
		describeCommand(sub)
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
