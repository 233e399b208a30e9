package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// notForEval are the flags of run that mean nothing for a single candidate. They are refused on the command line, but
// ignored in a settings file, so that one file can serve both commands.
var notForEval = []string{"harness", "resume", "race"}

func evalCommand() *cobra.Command {
	var flags runFlags
	var o eval.Options
	cmd := &cobra.Command{
		Use:   "eval HARNESS --tasks DIR --out DIR",
		Short: "Score one candidate, as JSON with feedback, for an evolution loop",
		Long: `Score one candidate, and print one JSON object: score, status, feedback and trials.

A candidate that does not build, is refused or faults is a result, with exit status 0. Any other status is our own failure.
Many calls can use one --out at once. They share one --max-cost, and with --share-replies their episodes.`,
		Example: `  cavesson eval candidate.go --tasks examples/tasks --split train \
      --model openai/gpt-6-luna --share-replies --max-cost 50 --out evals`,
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if i := slices.IndexFunc(notForEval, cmd.Flags().Changed); i >= 0 {
				return fmt.Errorf("--%s is for run; eval scores its one argument, anew each time", notForEval[i])
			}
			// Set these flags now, so that the environment and the settings file cannot set them.
			for name, value := range map[string]string{"harness": args[0], "resume": "false", "race": "false"} {
				if err := cmd.Flags().Set(name, value); err != nil {
					return err
				}
			}
			var err error
			o.Options, err = flags.resolve(cmd)
			secrets = o.Secrets()
			if err != nil {
				return err
			}
			if flags.DryRun {
				o.Out = ""
				return dryRun(cmd.Context(), o.Options, flags.EstimateFrom, true)
			}
			return flags.cluster.coordinate(cmd.Context(), &o.Options, func(*cluster.Coordinator) error {
				return executeEval(cmd.Context(), o)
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

// executeEval scores the candidate. If trials may have run, the result is printed even when there is an error too.
func executeEval(ctx context.Context, o eval.Options) error {
	result, evalErr := eval.Candidate(ctx, o)
	if result == nil {
		return evalErr
	}
	if err := printJSON(result); err != nil {
		return failed(err)
	}
	return failed(evalErr)
}
