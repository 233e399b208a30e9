package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// notForEvolve are run's flags whose choice is the evolution's own.
var notForEvolve = []string{"harness", "race", "share-replies", "split", "sample", "agents", "models", "dry-run", "estimate-from", "learn-from", "memory"}

type evolveFlags struct {
	runFlags
	evolution                                      evolve.Options
	proposer                                       settings.Agents
	from, proposerModel, proposerBaseURL, guidance string
}

func evolveCommand() *cobra.Command {
	var f evolveFlags
	cmd := &cobra.Command{
		Use:   "evolve --from HARNESS --tasks DIR --out DIR",
		Short: "Have an agent propose harnesses, keep the best, and test it on tasks that it never saw",
		Example: `  cavesson evolve --from examples/harnesses/clip --tasks my-tasks --model openai/gpt-6-luna --reps 2 \
      --proposer claude --proposer-model anthropic/claude-sonnet-5-5 --iterations 20 --max-cost 100 --out evolution`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := f.resolveEvolution(cmd)
			if err != nil {
				return err
			}
			secrets = o.Secrets()
			return f.cluster.coordinate(cmd.Context(), &o.Options, func(func() []cluster.Member) error { return executeEvolution(cmd.Context(), o, f.json) })
		},
	}
	f.registerEvolution(cmd)
	return cmd
}

func executeEvolution(ctx context.Context, o evolve.Options, asJSON bool) error {
	e, err := evolve.Open(ctx, o)
	if err != nil {
		return err
	}
	note(e.Outlook())
	s, err := e.Execute(ctx)
	if err = errors.Join(err, e.Close()); err == nil && asJSON {
		err = printJSON(s)
	} else if err == nil {
		printEvolution(s)
	}
	return failed(err)
}

func (f *evolveFlags) registerEvolution(cmd *cobra.Command) {
	o := &f.evolution
	f.register(cmd, settings.List{
		{Name: "from", Value: &f.from, Path: settings.PlainPath,
			Help: "the `source` of the harness to start from"},
		{Name: "iterations", Value: &o.Iterations, Default: "10",
			Help: "proposals in all"},
		{Name: "in-flight", Value: &o.InFlight, Default: "1",
			Help: "proposals under way at once, each with its own --jobs"},
		{Name: "max-time", Value: &o.MaxTime,
			Help: "time for the search, which the final test follows"},
		{Name: "proposer", Value: &f.proposer.Name, Default: agent.Builtin.Name, Path: settings.AgentPath, SendsSecret: agent.IsRecipe,
			Help: "the `agent` that writes candidates: builtin, claude, codex or gemini"},
		{Name: "proposer-path", Value: &f.proposer.Path, Path: settings.PlainPath, SendsSecret: settings.Always,
			Help: "the `file` that starts it, if it is not on PATH"},
		{Name: "proposer-model", Value: &f.proposerModel, Path: settings.ModelPath,
			Help: "its `model`, if that is not --model"},
		{Name: "proposer-base-url", Value: &f.proposerBaseURL, SendsSecret: settings.Always,
			Help: "the `URL` of that model's provider"},
		{Name: "proposer-max-model-calls", Value: &o.Proposer.Limits.ModelCalls, Default: "100",
			Help: "model calls for each proposal"},
		{Name: "proposer-timeout", Value: &o.Proposer.Limits.Time, Default: "30m",
			Help: "time for each proposal"},
		{Name: "guidance", Value: &f.guidance, Path: settings.PlainPath,
			Help: "a `file` whose text is added to the proposer's task"},
		{Name: "test-tasks", Value: &o.TestTasks, Path: settings.PlainPath,
			Help: "a `folder` of other tasks, in place of the test split"},
		{Name: "no-holdout", Value: &o.NoHoldout,
			Help: "search on all tasks; the result is then labelled as searched on"},
		{Name: "release-oracle-output", Value: &o.ReleaseOracleOutput,
			Help: "show the proposer what the training tasks' tests printed"},
	}...)
	flags := cmd.Flags()
	for name, usage := range map[string]string{
		"out": "a new or empty `folder` for the evolution", "resume": "go on with the evolution in --out",
		"max-cost": "US dollars for the whole evolution, the proposer included", "max-trials": "trials for the whole evolution",
	} {
		flags.Lookup(name).Usage = usage
	}
	for _, name := range notForEvolve {
		flags.Lookup(name).Hidden = true
	}
}

func (f *evolveFlags) resolveEvolution(cmd *cobra.Command) (_ evolve.Options, err error) {
	o, flags := &f.evolution, cmd.Flags()
	if i := slices.IndexFunc(notForEvolve, flags.Changed); i >= 0 {
		return *o, fmt.Errorf("--%s is for run; an evolution has one agent and one model, and chooses the rest itself", notForEvolve[i])
	} else if err = flags.Set("harness", runfolder.Bare); err == nil { // until --from is known
		o.Options, err = f.resolve(cmd)
	}
	switch o.Harnesses, o.Race = []string{f.from}, false; {
	case cmp.Or(err, require(cmd, "from")) != nil:
		return *o, cmp.Or(err, require(cmd, "from"))
	case len(o.Agents) > 1 || len(o.Models) > 1 || o.Sample > 0 || f.DryRun || f.Learn.From != "" || len(o.Learn.Memories) > 0:
		return *o, errors.New("the settings hold a matrix, a sample, a dry run, learn-from or a memory; give an evolution a file without those")
	case min(o.Iterations, o.InFlight, o.Proposer.Limits.ModelCalls) < 1 || o.InFlight > 64 || o.MaxTime < 0 || o.Proposer.Limits.Time <= 0:
		return *o, errors.New("--iterations, --in-flight (up to 64), --max-time and the proposer's limits must be more than 0")
	case o.NoHoldout && o.TestTasks != "":
		return *o, errors.New("give --no-holdout or --test-tasks, not both")
	}
	err = f.resolveProposer(&o.Proposer)
	return *o, err
}

func (f *evolveFlags) resolveProposer(p *evolve.Proposer) error {
	if !slices.Contains(agent.Names(), f.proposer.Name) {
		return fmt.Errorf("--proposer: unknown agent %q; use builtin, claude, codex or gemini", f.proposer.Name)
	}
	agents, err := findAgents(f.proposer)
	if err != nil {
		return fmt.Errorf("the proposer: %w", err)
	}
	if p.Agent, p.Model = agents[0], f.evolution.Models[0]; f.proposerModel+f.proposerBaseURL != "" || f.cluster.on() {
		catalog, err := f.Models.Catalog()
		if f.proposerModel+f.proposerBaseURL == "" { // the same model, but with its key, which a coordinator otherwise does without
			f.proposerBaseURL = f.Models.BaseURL
		}
		if err == nil {
			p.Model, err = catalog.Resolve(cmp.Or(f.proposerModel, p.Model.Ref), f.proposerBaseURL)
		}
		if err != nil {
			return fmt.Errorf("--proposer-model: %w", err)
		}
	}
	if f.guidance == "" {
		return nil
	}
	text, err := text.ReadFile(f.guidance, 1<<20)
	if p.Guidance = string(text); err != nil {
		return fmt.Errorf("--guidance: %w", err)
	}
	return nil
}

func printEvolution(s *evolve.Summary) {
	var rows [][]string
	for _, c := range s.Candidates {
		row := []string{c.Label(), "-", string(c.Status), strings.Join(c.Flags, " "), "-", "-"}
		if c.Parent != nil {
			row[1] = s.Candidates[*c.Parent].Label()
		}
		if t := c.Training; t != nil {
			row[4] = compare.Number(&t.Mean) + either(t.Whole, "", " (partial)")
		}
		if v := c.Validation; v != nil {
			row[5] = compare.Number(&v.Mean) + " to " + compare.Number(&v.Rival)
		}
		rows = append(rows, row)
	}
	printTable(os.Stdout, 4, []string{"candidate", "parent", "status", "flags", "training", "validation"}, rows)
	fmt.Printf("\nThe search stopped at its limit on %s.\n%s\n", s.StoppedBy, text.EscapeLine(s.Verdict))
	if s.Scripted {
		fmt.Println(runfolder.ScriptedNotice)
	} else if s.Spent != nil {
		fmt.Printf("It cost %v.\n", *s.Spent)
	}
	fmt.Printf("The winner, %s, is in %s\n", s.Candidates[s.Incumbent].Label(), text.EscapeLine(secrets.Redact(s.Out+"/winner")))
}
