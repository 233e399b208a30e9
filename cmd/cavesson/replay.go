package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

func replayCommand() *cobra.Command {
	var with, memory, engine string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "replay TRIAL_DIR [--with HARNESS] | RUN --with HARNESS",
		Short: "Run hooks again on recorded episodes, to see where a harness would act; spends nothing",
		Long: `Run hooks again on recorded episodes, with no agent or model. It spends nothing, and runs no command.

With a trial's folder, it finds the first event at which a harness does not do what was recorded, and then exits with 1.
With the folder of a run, of eval's calls or of an evolution, it tells in how many episodes a harness would act, where and
how, and what a real run of it would cost. It exits with 1 if the harness faults.`,
		Example: `  cavesson replay first-run --with examples/python/clip
  cavesson replay first-run/trials/second-look/fix-script/1
  cavesson replay first-run/trials/none/noisy-build/1 --with examples/python/clip`,
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			builder, err := newBuilder(engine)
			if err != nil {
				return err
			}
			switch isRun := replay.HoldsRuns(args[0]); {
			case isRun && with == "":
				return errors.New("name the harness to replay on this run with --with, or name a trial's folder, such as RUN/trials/HARNESS/TASK/1")
			case isRun:
				return replayRuns(cmd.Context(), &builder, args[0], with, memory, asJSON)
			case memory != "":
				return errors.New("--memory is for a run's folder; a trial is replayed with the memory in its trace")
			}
			return replayTrial(cmd.Context(), &builder, args[0], with, asJSON)
		},
	}
	cmd.Flags().StringVar(&with, "with", "", "the `harness` to replay, or none; for a trial, in place of its own")
	cmd.Flags().StringVar(&memory, "memory", "", "for a run, a `file` that holds what the harness has learnt")
	settings.List{settings.Engine(&engine)}.Register(cmd.Flags())
	jsonFlag(cmd, &asJSON)
	return cmd
}

func replayTrial(ctx context.Context, builder *build.Builder, dir, with string, asJSON bool) error {
	r, err := replay.Trial(ctx, builder, dir, with)
	if errors.Is(err, replay.ErrNoTrial) {
		return err
	}
	if err != nil {
		return failed(err)
	}
	if err := printResult(r, asJSON, printReplay); err != nil {
		return failed(err)
	}
	if r.Difference != nil {
		return &exitError{status: exitFailed}
	}
	return nil
}

func printReplay(r replay.Report) {
	name := text.EscapeLine(r.Harness)
	if r.Attempt > 0 {
		name = fmt.Sprintf("%s, in attempt %d,", name, r.Attempt)
	}
	if r.Step > 0 {
		name = fmt.Sprintf("Up to step %d, %s", r.Step, name)
	}
	d := r.Difference
	switch {
	case d != nil:
		fmt.Printf("%s differs in its %s at event %d: %v, turn %d, line %d of the trace.\n", name, d.What, r.Events, d.Hook, d.Turn, d.Line)
		fmt.Printf("  recorded: %s\n  replayed: %s\n", shortJSON(d.Recorded), shortJSON(d.Replayed))
	case r.FuelCompared:
		fmt.Printf("%s replays exactly: the same decisions and fuel (%d) on %s.\n", name, r.Fuel, plural(r.Events, "event"))
	default:
		fmt.Printf("%s makes the same decisions on %s. Fuel was not compared.\n", name, plural(r.Events, "event"))
	}
}
