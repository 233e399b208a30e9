package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// runFlags are the flags that run, eval and evolve share.
type runFlags struct {
	settings.Run
	cluster clusterFlags
	config  string
	json    bool
	// all has these settings, and then the command's own.
	all settings.List
}

// register gives cmd the shared flags, and its own.
func (f *runFlags) register(cmd *cobra.Command, own ...settings.Setting) {
	f.all = slices.Concat(f.List(), f.cluster.list(), own, settings.List{jsonSetting(&f.json)})
	f.all.Register(cmd.Flags())
	cmd.Flags().StringVar(&f.config, "config", "", "a `file` of settings, in place of "+settings.DefaultFile)
}

// resolve adds the environment and the settings file to the flags, and turns them into a run's options.
func (f *runFlags) resolve(cmd *cobra.Command) (o run.Options, err error) {
	if err := f.all.Fill(cmd.Flags(), f.config); err != nil {
		return o, err
	}
	if err := f.checkPresence(cmd); err != nil {
		return o, err
	}
	if err := f.checkNumbers(cmd); err != nil {
		return o, err
	}
	if err := f.Schedule.LowerMaxTrials(f.config); err != nil {
		return o, err
	}

	o = run.Options{Out: f.Out, Schedule: f.Schedule, Budget: f.Budget, Audited: f.Audited}
	if o.TaskChoice, err = f.Tasks.Resolve(); err != nil {
		return o, err
	}
	if o.Learn, err = f.Learn.Resolve(o.TaskChoice, o.Schedule); err != nil {
		return o, err
	}
	if err := f.cluster.check(&o); err != nil {
		return o, err
	}
	if o.Matrix, err = f.resolveMatrix(cmd, o.Learn.On()); err != nil {
		return o, err
	}
	if o.Sandboxes, err = f.Sandboxes.Resolve(); err != nil {
		return o, err
	}
	o.Services, err = newServices(f.Engine)
	o.Retry = gateway.RetryPolicy{Outage: f.MaxOutage, Outages: &gateway.Outages{Note: note}}
	return o, err
}

func newServices(engine string) (run.Services, error) {
	builder, err := newBuilder(engine)
	return run.Services{Builder: builder, Progress: imageProgress(os.Stderr), Note: note}, err
}

func (f *runFlags) checkPresence(cmd *cobra.Command) error {
	if err := f.all.CheckChoices(cmd.Flags()); err != nil {
		return err
	}
	required := []string{"harness", "tasks"}
	if !f.DryRun || f.Schedule.Resume {
		required = append(required, "out")
	}
	if len(f.Models.Names) == 0 {
		required = append(required, "model")
	}
	switch {
	case f.EstimateFrom != "" && !f.DryRun:
		return errors.New("--estimate-from is for a dry run; add --dry-run")
	case cmd.Flags().Changed("agents") && len(f.Agents.Names) == 0:
		return errors.New("--agents is empty; list them, or leave it out")
	}
	return require(cmd, required...)
}

func (f *runFlags) checkNumbers(cmd *cobra.Command) error {
	if err := f.all.CheckNumbers(cmd.Flags()); err != nil {
		return err
	}
	if f.Budget.Timeout < 0 {
		return errors.New("--timeout must be positive, such as 10m")
	}
	if f.MaxOutage <= 0 {
		return errors.New("--max-outage must be positive, such as 1h; 1s gives up after three tries")
	}
	return nil
}

func (f *runFlags) resolveMatrix(cmd *cobra.Command, learning bool) (m run.Matrix, err error) {
	m.Harnesses = f.Harnesses
	if m.Agents, err = findAgents(f.Agents); err != nil {
		return m, err
	}
	if cmd.Flags().Changed("agent-cmd") {
		if strings.TrimSpace(f.Agents.Command) == "" {
			return m, errors.New("--agent-cmd is empty; give it a shell line")
		}
		m.Agents = []agent.Agent{agent.Command(f.Agents.Command)}
	}
	if m.Grant, err = f.Effects(); err != nil {
		return m, err
	}
	if f.cluster.on() && f.Models.BaseURL != "" {
		note("Each worker has its own address for the provider, so give them --base-url too.")
	}
	// A coordinator needs no key, unless learn hooks call a model from it.
	callsHere := !f.cluster.on() || learning && slices.Contains(m.Grant, abi.EffectModel)
	m.Models, m.Aliases, err = f.Models.Resolve(f.DryRun || !callsHere)
	return m, err
}
