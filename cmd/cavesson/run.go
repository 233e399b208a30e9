package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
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
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.resolve(cmd)
			if err != nil {
				return err
			}
			secrets = options.Secrets()
			if flags.DryRun {
				return dryRun(options, flags.EstimateFrom, flags.json)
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

// dryRun prints what a run would do, and starts nothing. estimateFrom, unless empty, is an earlier run to estimate the cost from.
func dryRun(o run.Options, estimateFrom string, asJSON bool) error {
	v, err := run.NewPreview(o, estimateFrom)
	if err != nil {
		return err
	}
	return failed(printResult(v, asJSON, printPreview))
}

func printPreview(v *run.Preview) {
	var rows [][]string
	for _, c := range v.Candidates {
		rows = append(rows, []string{c.Label, c.Harness, c.Agent, secrets.Redact(c.Model)})
	}
	printTable(4, []string{"candidate", "harness", "agent", "model"}, rows)
	fmt.Println("\nTasks:")
	for _, t := range v.Tasks {
		fmt.Println("  " + text.EscapeLine(t.Name))
	}
	for _, s := range v.Skipped {
		fmt.Printf("Left out: %s: %s\n", text.EscapeLine(s.Name), shortLine(s.Reason))
	}
	fmt.Printf("\n%s × %s × %s = %s, with seed %d.\n", plural(len(v.Candidates), "candidate"), plural(len(v.Tasks), "task"),
		plural(v.Reps, "repetition"), plural(v.Planned, "trial"), v.Seed)
	if len(v.Trials) < v.Planned {
		fmt.Printf("Of those, %d are missing or in error, and still needed.\n", len(v.Trials))
	}
	if l := v.Learning; l != nil {
		fmt.Printf("Each candidate with a learn hook first learns from %s%s.\n", plural(l.Tasks, "training task"),
			either(l.Episodes, ", with one more trial for each", ""))
	}
	printLimitsAndPermissions(&v.Record)
	printEstimate(v)
	fmt.Println("Nothing was started: no harness was built, and no image or oracle was tried.")
}

func printLimitsAndPermissions(r *runfolder.Record) {
	timeLimit := either(r.Timeout > 0, time.Duration(r.Timeout).Truncate(time.Millisecond).String(), "its task's time")
	limits := []string{plural(r.MaxModelCalls, "model call"), humanize.Comma(r.MaxTokens) + " tokens", timeLimit}
	if r.MaxEpisodeCost > 0 {
		limits = append(limits, r.MaxEpisodeCost.String())
	}
	fmt.Printf("Each episode may use %s.\n", strings.Join(limits, ", "))
	printIf := func(condition bool, format string, args ...any) {
		if condition {
			fmt.Println(text.EscapeLine(fmt.Sprintf(format, args...)))
		}
	}
	agent, oracle := r.AgentSandbox, r.OracleSandbox
	printIf(r.MaxCost > 0, "The run stops at %v.", r.MaxCost)
	printIf(len(r.Grant) > 0, "Harnesses may use the effects %v.", r.Grant)
	printIf(len(agent.Hosts)+len(agent.Env) > 0, "The agent gets the hosts %v and the variables %v.", agent.Hosts, agent.Env)
	printIf(len(oracle.Hosts)+len(oracle.Env) > 0, "The tests get the hosts %v and the variables %v.", oracle.Hosts, oracle.Env)
	printIf(len(r.Modes) > 0, "It uses the weaker modes %s.", strings.Join(r.Modes, ", "))
	printIf(r.ShareReplies, "Replies are shared, which can make it cost less.")
	printIf(r.Race, "It is a race, which may need fewer trials.")
}

func printEstimate(v *run.Preview) {
	e := v.Estimate
	if e == nil {
		fmt.Println("For an estimate of the cost, name an earlier run that has results with --estimate-from.")
		return
	}
	cost := "an unknown cost, since a model has no price"
	if e.Cost != nil {
		cost = e.Cost.String()
	}
	fmt.Printf("Estimate: %s model calls, %s tokens and %s.\n",
		humanize.Comma(int64(e.ModelCalls+0.5)), humanize.Comma(int64(e.Tokens+0.5)), cost)
	fmt.Printf("It goes by %s. Of the %d to run, %d have one of the same candidate and task.\n",
		plural(e.From, "earlier trial"), len(v.Trials), e.Alike)
}
