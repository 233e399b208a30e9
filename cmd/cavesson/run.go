package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
)

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run --harness H [--harness H]... --tasks DIR --out DIR",
		Short: "Run an agent on tasks under each harness, and grade it",
		Long: `Run an agent on tasks under each harness, and grade it.

Each flag can also be set as CAVESSON_FLAG_NAME, or under its name in cavesson.yaml.
Keys come from OPENAI_API_KEY, ANTHROPIC_API_KEY and the like, and never enter the fence.`,
		Example: `  cavesson run --harness none --harness examples/python/second-look \
      --tasks examples/tasks --model openai/gpt-6-luna --reps 3 --out first-run
  cavesson run --config matrix.yaml --dry-run --estimate-from first-run
  cavesson run --config matrix.yaml --out second-run --resume`,
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.resolve(cmd)
			if err != nil {
				return err
			}
			secrets = options.Secrets()
			options.SharesByDefault = !cmd.Flags().Changed("share-replies")
			if flags.DryRun {
				return dryRun(cmd.Context(), options, flags.EstimateFrom, flags.json)
			}
			return flags.cluster.coordinate(cmd.Context(), &options, func(coordinator *cluster.Coordinator) error {
				plan, err := run.NewPlan(cmd.Context(), options)
				if err != nil {
					return err
				}
				defer plan.Close()
				return executePlan(cmd.Context(), plan, coordinator, flags.json)
			})
		},
	}
	flags.register(cmd)
	// Only run shares unasked. Between the calls of eval, a second call for one harness would get the first one's trials again.
	flags.Schedule.ShareReplies = true
	cmd.Flags().Lookup("share-replies").DefValue = "true"
	return cmd
}

// executePlan runs the trials, and prints the summary even after a failure. coordinator is nil if the trials run on this machine.
func executePlan(ctx context.Context, plan *run.Plan, coordinator *cluster.Coordinator, asJSON bool) error {
	r, err := plan.Create()
	if err != nil {
		return err
	}
	progress := startProgress(os.Stderr, plan, r.Done(), coordinator)
	summary, runErr := r.Execute(ctx, progress.trialDone)
	progress.stop()
	runErr = errors.Join(runErr, r.Close())
	printErr := printResult(summary, asJSON, printSummary)
	if runErr != nil {
		return failed(runErr)
	}
	if printErr != nil {
		return failed(printErr)
	}
	return failed(unfinishedError(plan, summary))
}

// unfinishedError says why some trials have no reward, and how to go on. It returns nil if every trial has one.
func unfinishedError(plan *run.Plan, s *run.Summary) (err error) {
	if s.Stopped != "" && s.Left > 0 {
		err = fmt.Errorf("%s\nThe run has stopped, with %d of %s not started; go on with --resume",
			s.Stopped, s.Left, plural(s.Planned, "trial"))
	} else if n := s.Errors(); n > 0 {
		err = fmt.Errorf("%s ended in error, with no reward; --resume tries again. The first: %s", plural(n, "trial"), s.FirstError)
	}
	if s.MaxCostReached && s.Left+s.Errors() > 0 {
		err = errors.Join(err, fmt.Errorf("the run reached its --max-cost of %v, with %d of %s not started; "+
			"go on with --resume and a higher --max-cost", plan.MaxCost, s.Left, plural(s.Planned, "trial")))
	}
	return err
}

func printSummary(s *run.Summary) {
	var rows [][]string
	partial := false
	for _, r := range s.Harnesses {
		reward := "-"
		if r.Reward != nil {
			reward = strconv.FormatFloat(*r.Reward, 'f', 3, 64)
		}
		if r.Partial {
			partial = true
			reward = "~" + reward
		}
		rows = append(rows, []string{
			r.Harness, strconv.Itoa(r.Trials), reward, strconv.Itoa(r.Faults), strconv.Itoa(r.Errors),
			humanize.Comma(int64(r.Usage.ModelCalls)), humanize.Comma(r.Usage.Tokens()), describeCost(r.Usage),
		})
	}
	printTable(1, []string{"harness", "trials", "reward", "faults", "errors", "model calls", "tokens", "cost"}, rows)
	fmt.Println()
	printFlags(s)
	printSpend(s)
	if s.Race != nil {
		printRace(s)
	}
	if partial {
		fmt.Println("A mean with ~ is partial: it covers only the trials that the race ran, so do not compare it with the others.")
	}
	if s.FailedAgents > 0 {
		fmt.Printf("In %s the agent failed, and its work so far was graded. The first: %s\n",
			plural(s.FailedAgents, "trial"), text.EscapeLine(s.FirstFailure))
	}
	if s.Scripted {
		fmt.Println(s.Notice)
	}
	fmt.Printf("Results and traces are in %s\n", text.EscapeLine(s.Out))
}

// printFlags tells of each candidate's doubtful passes and discarded tries, and then of the flags. It prints nothing for a clean run.
func printFlags(s *run.Summary) {
	for _, r := range s.Harnesses {
		name := text.EscapeLine(r.Harness)
		if r.Doubtful > 0 {
			fmt.Printf("%s has %s. Counted as 0, its reward is %.3f.\n",
				name, english.Plural(r.Doubtful, "doubtful pass", ""), *r.CountedReward)
		}
		if r.DiscardedTries > 0 {
			fmt.Printf("%s had %s discarded after an error.\n", name, english.Plural(r.DiscardedTries, "try", ""))
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(s.Doubts)) {
		fmt.Printf("Doubt in %s: %s (%s).\n", plural(s.Doubts[flag], "trial"), audit.Explain(flag), text.EscapeLine(flag))
	}
	var notes []string
	for _, flag := range slices.Sorted(maps.Keys(s.Notes)) {
		notes = append(notes, fmt.Sprintf("%s in %s", flag, plural(s.Notes[flag], "trial")))
	}
	if notes != nil {
		fmt.Printf("Notes, which put no reward in doubt: %s.\n", text.EscapeLine(strings.Join(notes, ", ")))
	}
}

func printSpend(s *run.Summary) {
	if n := s.Usage.SharedCalls; n > 0 {
		fmt.Printf("The table counts shared replies as if they were paid for. %d of %s were shared; the providers served %d, with %s tokens.\n",
			n, plural(s.Usage.ModelCalls, "model call"), s.Paid.ModelCalls, humanize.Comma(s.Paid.Tokens()))
	}
	cost, known := s.Paid.Cost()
	if !known && !s.Scripted {
		fmt.Println("The cost is unknown, since a model has no price; --prices FILE gives it one.")
	} else if cost > 0 {
		fmt.Printf("The run cost %v.\n", cost)
	}
	if s.MaxCostReached && s.Left > 0 {
		fmt.Printf("It stopped at --max-cost with %s left, so the rows may cover different tasks.\n", plural(s.Left, "trial"))
	}
}

func printRace(s *run.Summary) {
	r := s.Race
	if !r.Over {
		fmt.Println("The race is undecided; go on with --resume.")
	} else if len(r.Leaders) > 0 {
		verb := either(len(r.Leaders) == 1, "led", "tied in")
		fmt.Printf("%s %s the race, which used %d of %s. That is no test of significance.\n",
			shortLine(strings.Join(r.Leaders, ", ")), verb, r.TrialsUsed, plural(s.Planned, "trial"))
	}
}

func describeCost(u budget.Usage) string {
	cost, known := u.Cost()
	switch {
	case !known:
		return "unknown"
	case u.Tokens() == 0: // no model was used, and $0.00 would suggest a model that is free
		return "-"
	}
	return cost.String()
}
