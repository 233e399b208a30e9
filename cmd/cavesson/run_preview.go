package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// dryRun prints what a run would do, and starts nothing. estimateFrom, unless empty, is an earlier run to estimate the cost from.
func dryRun(ctx context.Context, o run.Options, estimateFrom string, asJSON bool) error {
	v, err := run.NewPreview(ctx, o, estimateFrom)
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
	if v.Estimate != nil && v.Estimate.Unshared != nil {
		fmt.Println("Nothing was started: the harnesses were only replayed, and no image or oracle was tried.")
	} else {
		fmt.Println("Nothing was started: no harness was built, and no image or oracle was tried.")
	}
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
	printIf(r.ShareReplies && len(r.Candidates) > 1, "Candidates share an episode until they act differently.")
	printIf(r.Race, "It is a race, which may need fewer trials.")
}

func printEstimate(v *run.Preview) {
	e := v.Estimate
	if e == nil {
		fmt.Println("For an estimate of the cost, name an earlier run that has results with --estimate-from.")
		return
	}
	fmt.Printf("Estimate: %s.\n", describeSpend(e.Spend))
	if e.Unshared != nil {
		fmt.Printf("With nothing shared: %s.\n", describeSpend(*e.Unshared))
	}
	fmt.Printf("It goes by %s. Of the %d to run, %d have one of the same candidate and task.\n",
		plural(e.From, "earlier trial"), len(v.Trials), e.Alike)
}

func describeSpend(s run.Spend) string {
	cost := "an unknown cost, since a model has no price"
	if s.Cost != nil {
		cost = s.Cost.String()
	}
	calls := int64(s.ModelCalls + 0.5)
	return fmt.Sprintf("%s model %s, %s tokens and %s", humanize.Comma(calls), either(calls == 1, "call", "calls"), humanize.Comma(int64(s.Tokens+0.5)), cost)
}
