package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

func replayCommand() *cobra.Command {
	var with, engine string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "replay TRIAL_DIR [--with HARNESS]",
		Short: "Run a trial's hooks again from its trace, and compare; spends nothing",
		Example: `  cavesson replay first-run/trials/second-look/fix-script/1
  cavesson replay first-run/trials/none/noisy-build/1 --with examples/harnesses/clip`,
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			builder, err := newBuilder(engine)
			if err != nil {
				return err
			}
			r, err := replay.Trial(cmd.Context(), &builder, args[0], with)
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
		},
	}
	cmd.Flags().StringVar(&with, "with", "", "find the first event at which this `harness` would have acted differently")
	settings.List{settings.Engine(&engine)}.Register(cmd.Flags())
	jsonFlag(cmd, &asJSON)
	return cmd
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
