package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
)

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run --harness H [--harness H]... --tasks DIR --out DIR",
		Short: "Run an agent on tasks under each harness, and grade it",
		Long: `Run an agent on tasks under each harness, and grade it.

Each flag can also be set as CAVESSON_FLAG_NAME, or under its name in cavesson.yaml.
Keys come from OPENAI_API_KEY, ANTHROPIC_API_KEY and the like, and never enter the fence.`,
		Example: `  cavesson run --harness none --harness examples/harnesses/second-look \
      --tasks examples/tasks --model openai/gpt-6-luna --reps 3 --out first-run
  cavesson run --config matrix.yaml --dry-run --estimate-from first-run
  cavesson run --config matrix.yaml --share-replies --out second-run --resume`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.resolve(cmd)
			if err != nil {
				return err
			}
			secrets = options.Secrets()
			if flags.DryRun {
				return preview(options, flags.EstimateFrom, flags.json)
			}
			return flags.cluster.coordinate(cmd.Context(), &options, func(members func() []cluster.Member) error {
				plan, err := run.NewPlan(cmd.Context(), options)
				if err != nil {
					return err
				}
				defer plan.Close()
				return executePlan(cmd.Context(), plan, members, flags.json)
			})
		},
	}
	flags.register(cmd)
	return cmd
}

func executePlan(ctx context.Context, plan *run.Plan, members func() []cluster.Member, asJSON bool) error {
	r, err := plan.Create()
	if err != nil {
		return err
	}
	progress := startProgress(os.Stderr, plan, r.Done(), members)
	summary, err := r.Execute(ctx, progress.done)
	progress.stop()
	if err = errors.Join(err, r.Close()); asJSON {
		err = cmp.Or(err, printJSON(summary))
	} else {
		printSummary(summary)
	}
	return failed(cmp.Or(err, unfinished(plan, summary)))
}

// unfinished says why some trials have no reward.
func unfinished(plan *run.Plan, s *run.Summary) (err error) {
	if s.Stopped != "" && s.Left > 0 {
		err = fmt.Errorf("%s\nThe run has stopped, with %d of %s not started; go on with --resume", s.Stopped, s.Left, plural(s.Planned, "trial"))
	} else if n := s.Errors(); n > 0 {
		err = fmt.Errorf("%s ended in error, with no reward; --resume tries again. The first: %s", plural(n, "trial"), s.FirstError)
	}
	if s.MaxCostReached && s.Left+s.Errors() > 0 {
		err = errors.Join(err, fmt.Errorf("the run reached its --max-cost of %v, with %d of %s not started; "+
			"go on with --resume and a higher --max-cost", plan.MaxCost, s.Left, plural(s.Planned, "trial")))
	}
	return err
}
