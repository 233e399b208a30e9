package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

// notForEvolve are the flags of run that evolve refuses, because an evolution makes those choices itself.
var notForEvolve = []string{
	"harness", "race", "share-replies", "split", "sample", "agents", "models", "estimate-from", "learn-from", "memory",
}

// evolveFlags are the flags of run, and those that only evolve has.
type evolveFlags struct {
	runFlags
	options  evolve.Options // some flags set its fields directly, and resolveEvolution fills in the rest
	proposer settings.Agents

	from                                          []string
	aim, proposerModel, proposerBaseURL, guidance string
}

func evolveCommand() *cobra.Command {
	var f evolveFlags
	cmd := &cobra.Command{
		Use:   "evolve --from HARNESS --tasks DIR --out DIR",
		Short: "Have an agent propose harnesses, keep the best, and test it on tasks that it never saw",
		Example: `  cavesson evolve --from examples/python/clip --tasks my-tasks --model openai/gpt-6-luna --reps 2 \
      --proposer claude --proposer-model anthropic/claude-sonnet-5-5 --iterations 20 --max-cost 100 --out evolution`,
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.resolveEvolution(cmd); err != nil {
				return err
			}
			secrets = f.options.Secrets()
			if f.DryRun {
				return previewEvolution(cmd.Context(), f.options, f.json)
			}
			return f.cluster.coordinate(cmd.Context(), &f.options.Options, func(*cluster.Coordinator) error {
				return executeEvolution(cmd.Context(), f.options, f.json)
			})
		},
	}
	f.registerEvolution(cmd)
	return cmd
}

func (f *evolveFlags) registerEvolution(cmd *cobra.Command) {
	o := &f.options
	f.register(cmd, settings.List{
		{Name: "from", Value: &f.from, KeepsCommas: true, Path: settings.PlainPath,
			Help: "the `source` of the harness to start from; repeat it for more candidates, also with --resume"},
		{Name: "aim", Value: &f.aim, Default: "reward", Choices: []string{"reward", "cost"},
			Help: "the `aim`: reward for the best reward, or cost for the lowest cost at no worse a reward"},
		{Name: "max-mean-cost", Value: settings.Dollars(&o.Aim.MaxMeanCost),
			Help: "US dollars that the winner's trials may cost on average"},
		{Name: "test-reps", Value: &o.TestReps,
			Help: "repetitions of each task in the final test, if that is not --reps"},
		{Name: "iterations", Value: &o.Iterations, Default: "10",
			Help: "proposals in all"},
		{Name: "in-flight", Value: &o.InFlight, Default: "1",
			Help: "proposals under way at once; trials get this many times --jobs"},
		{Name: "max-time", Value: &o.MaxTime,
			Help: "time for the search, which the final test follows"},
		{Name: "proposer", Value: &f.proposer.Name, Default: agent.Builtin.Name, Path: settings.AgentPath, SendsSecret: agent.IsRecipe,
			Help: "the `agent` that writes candidates: " + english.WordSeries(agent.Names(), "or")},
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
		{Name: "proposer-max-trials", Value: &o.Proposer.MaxTrials, Default: "6",
			Help: "trials in which each proposal may try its drafts; 0 for none"},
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
	flags.Lookup("out").Usage = "a new or empty `folder` for the evolution"
	flags.Lookup("resume").Usage = "go on with the evolution in --out"
	flags.Lookup("max-cost").Usage = "US dollars for the whole evolution, the proposer included"
	flags.Lookup("max-trials").Usage = "trials for the whole evolution"
	flags.Lookup("dry-run").Usage = "print what the final test could show and the likely trials, and start nothing"
	for _, name := range notForEvolve {
		flags.Lookup(name).Hidden = true
	}
}

// resolveEvolution checks the flags, and completes f.options from them.
func (f *evolveFlags) resolveEvolution(cmd *cobra.Command) (err error) {
	if i := slices.IndexFunc(notForEvolve, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s is for run; an evolution has one agent and one model, and chooses the rest itself", notForEvolve[i])
	}
	// A run's flags require a harness. The bare agent stands in for --from, which may yet come from the settings file.
	if err := cmd.Flags().Set("harness", runfolder.Bare); err != nil {
		return err
	}
	o := &f.options
	if o.Options, err = f.resolve(cmd); err != nil {
		return err
	}
	if err := requireFlags(cmd, "from"); err != nil {
		return err
	}
	o.Harnesses, o.Aim.LowestCost = f.from, f.aim == "cost"
	o.Race = false
	switch {
	case len(o.Agents) > 1 || len(o.Models) > 1 || o.Sample > 0 || f.Learn.From != "" || len(o.Learn.Memories) > 0:
		return errors.New("the settings hold a matrix, a sample, learn-from or a memory; give an evolution a file without those")
	case min(o.Iterations, o.InFlight, o.Proposer.Limits.ModelCalls) < 1 || o.InFlight > 64 || o.MaxTime < 0 || o.Proposer.Limits.Time <= 0:
		return errors.New("--iterations, --in-flight (up to 64), --max-time and the proposer's limits must be more than 0")
	case o.Proposer.MaxTrials < 0:
		return errors.New("--proposer-max-trials may not be negative; give 0 to let the proposer run no trials")
	case f.aim != "reward" && f.aim != "cost":
		return fmt.Errorf("--aim: %.60q is no aim; use reward or cost", f.aim)
	case o.TestReps < 0 || o.TestReps > 10_000 || o.Iterations > 100_000:
		return errors.New("--test-reps must be from 1 to 10,000, and --iterations at most 100,000")
	case o.NoHoldout && o.TestTasks != "":
		return errors.New("give --no-holdout or --test-tasks, not both")
	}
	return f.resolveProposer(&o.Proposer)
}

func (f *evolveFlags) resolveProposer(p *evolve.Proposer) error {
	if !slices.Contains(agent.Names(), f.proposer.Name) {
		return fmt.Errorf("--proposer: unknown agent %q; use %s", f.proposer.Name, english.WordSeries(agent.Names(), "or"))
	}
	agents, err := findAgents(f.proposer)
	if err != nil {
		return fmt.Errorf("the proposer: %w", err)
	}
	p.Agent = agents[0]
	if p.Model, err = f.resolveProposerModel(); err != nil {
		return fmt.Errorf("--proposer-model: %w", err)
	}
	if f.guidance == "" {
		return nil
	}
	guidance, err := text.ReadFile(f.guidance, 1<<20)
	if err != nil {
		return fmt.Errorf("--guidance: %w", err)
	}
	p.Guidance = string(guidance)
	return nil
}

// resolveProposerModel returns the model that the proposer's flags name, or else the trials' model.
func (f *evolveFlags) resolveProposerModel() (*model.Model, error) {
	trialModel := f.options.Models[0]
	baseURL := f.proposerBaseURL
	if f.proposerModel == "" && f.proposerBaseURL == "" {
		if !f.cluster.enabled() {
			return trialModel, nil
		}
		// A coordinator resolves the trials' model without a key. The proposer runs here, so resolve it again with one.
		baseURL = f.Models.BaseURL
	}
	catalog, err := f.Models.Catalog()
	if err != nil {
		return nil, err
	}
	catalog.Keyless = f.DryRun
	return catalog.Resolve(cmp.Or(f.proposerModel, trialModel.Ref), baseURL)
}
