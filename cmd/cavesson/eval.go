package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// notForEval are run's flags that mean nothing for one candidate. A settings file that run shares may still hold them.
var notForEval = []string{"harness", "resume", "race"}

func evalCommand() *cobra.Command {
	var flags runFlags
	var o eval.Options
	cmd := &cobra.Command{
		Use:   "eval HARNESS --tasks DIR --out DIR",
		Short: "Score one candidate, as JSON with feedback, for an evolution loop",
		Long: `Score one candidate, and print one JSON object: score, status, feedback and trials.

A candidate that does not build, is refused or faults is a result, with exit status 0. Any other status is our own failure.
Many calls can use one --out at once. They share one --max-cost, and with --share-replies the model's replies.`,
		Example: `  cavesson eval candidate.go --tasks examples/tasks --split train \
      --model openai/gpt-6-luna --share-replies --max-cost 50 --out evals`,
		Args: arguments(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if i := slices.IndexFunc(notForEval, cmd.Flags().Changed); i >= 0 {
				return fmt.Errorf("--%s is for run; eval scores its one argument, anew each time", notForEval[i])
			}
			for i, value := range []string{args[0], "false", "false"} {
				err = cmp.Or(err, cmd.Flags().Set(notForEval[i], value))
			}
			if err == nil {
				o.Options, err = flags.resolve(cmd)
			}
			if secrets = o.Secrets(); err != nil {
				return err
			} else if flags.DryRun {
				o.Out = ""
				return preview(o.Options, flags.EstimateFrom, true)
			}
			return flags.cluster.coordinate(cmd.Context(), &o.Options, func(func() []cluster.Member) error {
				result, err := eval.Candidate(cmd.Context(), o)
				if result == nil {
					return err
				}
				return failed(cmp.Or(printJSON(result), err))
			})
		},
	}
	flags.register(cmd, settings.Setting{Name: "release-oracle-output", Value: &o.ReleaseOracleOutput,
		Help: "put what the tests printed, which can give answers away, into the feedback"})
	cmd.Flags().Lookup("out").Usage = "the `folder` that all calls share"
	cmd.Flags().Lookup("max-cost").Usage = "US dollars for all calls in --out together"
	for _, name := range append(notForEval, "json") {
		cmd.Flags().Lookup(name).Hidden = true
	}
	return cmd
}
