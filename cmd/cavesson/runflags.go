package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// runFlags holds the flags that are options as they are, and those that resolve turns into one.
type runFlags struct {
	options                 run.Options
	agent                   agentFlags
	agentCmd                string
	engine, config          string
	models                  modelFlags
	grant                   []string
	site                    siteFlags
	learn                   learnFlags
	cluster                 clusterFlags
	estimateFrom            string
	dryRun, skipCheck, json bool
}

func (f *runFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringArrayVar(&o.Harnesses, "harness", nil, "a harness's `path` (folder, source file or .wasm), or none for the bare agent; repeatable")
	flags.StringVar(&o.Tasks, "tasks", "", "a task's `folder`, or a folder of them")
	flags.IntVar(&o.Sample, "sample", 0, "run only so many of the tasks, chosen by --seed")
	flags.BoolVar(&o.SkipUnsupported, "skip-unsupported", false, "leave out the tasks that cannot run here")
	flags.StringVar(&o.Out, "out", "", "a new or empty `folder` for the run")
	flags.StringVar(&f.agent.name, "agent", agent.Builtin.Name, "the `agent`: "+agentChoices)
	flags.StringSliceVar(&f.agent.names, "agents", nil, "several `agents`, in place of --agent")
	flags.StringVar(&f.agentCmd, "agent-cmd", "", "a shell `line` that starts another agent")
	f.agent.registerOptions(flags)
	flags.BoolVar(&f.agent.Instructions, "agent-instructions", false, "let that agent load the workspace's instruction files, such as CLAUDE.md")
	f.models.register(flags)
	flags.StringSliceVar(&f.grant, "grant", nil, "the `effects` that harnesses may use: exec, model, attempt")
	f.learn.register(flags)
	flags.IntVar(&o.Reps, "reps", 1, "trials for each candidate and task")
	flags.IntVar(&o.Jobs, "jobs", 4, "trials at once")
	flags.IntVar(&o.MaxTrials, capFlag, 0, "refuse a plan with more trials; the lowest from any source holds")
	flags.BoolVar(&o.ShareReplies, "share-replies", false, "pay once for a reply that several candidates ask for")
	flags.BoolVar(&o.Race, "race", false, "stop spending on candidates that are clearly behind")
	flags.BoolVar(&o.Resume, "resume", false, "go on with the run in --out: run only what is missing or in error")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan, and start nothing")
	flags.StringVar(&f.estimateFrom, "estimate-from", "", "an earlier run's `folder`, from which --dry-run estimates the cost")
	flags.Uint64Var(&o.Seed, "seed", 1, "the run's seed, from which each episode's follows")
	flags.IntVar(&o.MaxModelCalls, "max-model-calls", 200, "model calls for each episode, the harness's own included")
	flags.Int64Var(&o.MaxTokens, "max-tokens", 20_000_000, "input and output tokens for each episode")
	flags.Var((*dollars)(&o.MaxEpisodeCost), "max-episode-cost", "US dollars for each episode")
	flags.Var((*dollars)(&o.MaxCost), "max-cost", "US dollars for the whole run")
	flags.DurationVar(&o.Timeout, "timeout", 0, "time for each episode, in place of the task's own")
	flags.DurationVar(&o.Retry.Outage, "max-outage", gateway.DefaultOutage, "how long to wait, with the clocks stopped, for a model that has answered before")
	o.Retry.Outages = &gateway.Outages{Note: note}
	f.site.register(flags, o)
	f.cluster.register(flags)
	flags.BoolVar(&f.skipCheck, "skip-task-check", false, "do not try each task's reference solution first")
	flags.StringSliceVar(&o.Audited, "audit-command", nil, "`programs` whose use each trial's audit counts")
	flags.StringVar(&f.config, "config", "", "a `file` of settings, in place of "+defaultSettings)
	engineFlag(cmd, &f.engine)
	jsonFlag(cmd, &f.json)
}

func (f *runFlags) resolve(cmd *cobra.Command) (run.Options, error) {
	o := &f.options
	for _, step := range []func() error{
		func() error { return applySettings(cmd.Flags(), f.config) },
		func() error { return f.checkPresence(cmd) },
		func() error { return f.checkNumbers(cmd) },
		func() error { return lowerCap(&o.MaxTrials, f.config) },
		func() error { return f.resolveAgent(cmd) },
		f.resolveGrant,
		func() error { return f.learn.resolve(o) },
		func() error {
			if f.cluster.on() && f.models.baseURL != "" {
				note("Each worker has its own address for the provider, so give them --base-url too.")
			}
			return f.cluster.check(o)
		},
		func() (err error) { // only learn hooks call a model from a coordinator
			asks := o.Learn.On() && slices.Contains(o.Grant, abi.EffectModel)
			o.Models, o.Aliases, err = f.models.resolve(f.dryRun || f.cluster.on() && !asks)
			return err
		},
		func() error { o.CheckOracles = !f.skipCheck; return f.site.resolve(o) },
		func() (err error) { o.Builder, err = newBuilder(f.engine); return err },
	} {
		if err := step(); err != nil {
			return run.Options{}, err
		}
	}
	return *o, nil
}

func (f *runFlags) checkPresence(cmd *cobra.Command) error {
	for _, group := range exclusive {
		if given := slices.DeleteFunc(slices.Clone(group), func(name string) bool { return !cmd.Flags().Changed(name) }); len(given) > 1 {
			return fmt.Errorf("give --%s or --%s, not both", given[0], given[1])
		}
	}
	required := []string{"harness", "tasks"}
	if !f.dryRun || f.options.Resume {
		required = append(required, "out")
	}
	if len(f.models.models) == 0 {
		required = append(required, "model")
	}
	switch {
	case f.estimateFrom != "" && !f.dryRun:
		return errors.New("--estimate-from is for a dry run; add --dry-run")
	case cmd.Flags().Changed("agents") && len(f.agent.names) == 0:
		return errors.New("--agents is empty; list them, or leave it out")
	}
	return require(cmd, required...)
}

func (f *runFlags) checkNumbers(cmd *cobra.Command) error {
	for _, name := range []string{"reps", "jobs", "max-model-calls", "max-tokens", "sample", capFlag} {
		value := cmd.Flags().Lookup(name).Value.String()
		if cmd.Flags().Changed(name) && (value == "0" || strings.HasPrefix(value, "-")) {
			return fmt.Errorf("--%s must be 1 or more, not %s", name, value)
		}
	}
	if f.options.Timeout < 0 {
		return errors.New("--timeout must be positive, such as 10m")
	}
	if f.options.Retry.Outage <= 0 {
		return errors.New("--max-outage must be positive, such as 1h; 1s gives up after three tries")
	}
	return nil
}

func (f *runFlags) resolveAgent(cmd *cobra.Command) (err error) {
	switch f.options.Agents, err = f.agent.resolve(); {
	case err != nil || !cmd.Flags().Changed("agent-cmd"):
		return err
	case strings.TrimSpace(f.agentCmd) == "":
		return errors.New("--agent-cmd is empty; give it a shell line")
	}
	f.options.Agents = []agent.Agent{agent.Command(f.agentCmd)}
	return nil
}

func (f *runFlags) resolveGrant() error {
	known := []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectAttempt}
	for _, name := range f.grant {
		i := slices.IndexFunc(known, func(e abi.Effect) bool { return e.String() == strings.TrimSpace(name) })
		if i < 0 {
			return fmt.Errorf("--grant: unknown effect %q; the effects are exec, model and attempt", name)
		}
		f.options.Grant = append(f.options.Grant, known[i])
	}
	slices.Sort(f.options.Grant)
	f.options.Grant = slices.Compact(f.options.Grant)
	return nil
}
