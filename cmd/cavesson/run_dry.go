package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func preview(o run.Options, earlier string, asJSON bool) error {
	v, err := run.NewPreview(o, earlier)
	if err != nil {
		return err
	} else if asJSON {
		return failed(printJSON(v))
	}
	var rows [][]string
	for _, c := range v.Candidates {
		rows = append(rows, []string{c.Label, c.Harness, c.Agent, secrets.Redact(c.Model)})
	}
	printTable(os.Stdout, 4, []string{"candidate", "harness", "agent", "model"}, rows)
	fmt.Println("\nTasks:")
	for _, t := range v.Tasks {
		fmt.Println("  " + text.EscapeLine(t.Name))
	}
	for _, s := range v.Skipped {
		fmt.Printf("Left out: %s: %s\n", text.EscapeLine(s.Name), brief(s.Reason))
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
	printTerms(&v.Record)
	printEstimate(v)
	fmt.Println("Nothing was started: no harness was built, and no image or oracle was tried.")
	return nil
}

func printTerms(r *runfolder.Record) {
	limits := []string{plural(r.MaxModelCalls, "model call"), humanize.Comma(r.MaxTokens) + " tokens", "its task's time"}
	if r.Timeout > 0 {
		limits[2] = time.Duration(r.Timeout).Truncate(time.Millisecond).String()
	}
	if r.MaxEpisodeCost > 0 {
		limits = append(limits, r.MaxEpisodeCost.String())
	}
	fmt.Printf("Each episode may use %s.\n", strings.Join(limits, ", "))
	for _, line := range []struct {
		applies bool
		text    string
	}{
		{r.MaxCost > 0, fmt.Sprintf("The run stops at %v.", r.MaxCost)},
		{len(r.Grant) > 0, fmt.Sprintf("Harnesses may use the effects %v.", r.Grant)},
		{len(r.AgentSandbox.Hosts)+len(r.AgentSandbox.Env) > 0, fmt.Sprintf("The agent gets the hosts %v and the variables %v.", r.AgentSandbox.Hosts, r.AgentSandbox.Env)},
		{len(r.OracleSandbox.Hosts)+len(r.OracleSandbox.Env) > 0, fmt.Sprintf("The tests get the hosts %v and the variables %v.", r.OracleSandbox.Hosts, r.OracleSandbox.Env)},
		{len(r.Modes) > 0, "It uses the weaker modes " + strings.Join(r.Modes, ", ") + "."},
		{r.ShareReplies, "Replies are shared, which can make it cost less."},
		{r.Race, "It is a race, which may need fewer trials."},
	} {
		if line.applies {
			fmt.Println(text.EscapeLine(line.text))
		}
	}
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
	fmt.Printf("Estimate: %s model calls, %s tokens and %s.\n", humanize.Comma(int64(e.ModelCalls+0.5)), humanize.Comma(int64(e.Tokens+0.5)), cost)
	fmt.Printf("It goes by %s. Of the %d to run, %d have one of the same candidate and task.\n", plural(e.From, "earlier trial"), len(v.Trials), e.Alike)
}
