package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// Machine is what a worker has of its own. Nothing that a coordinator sends can name a key, a provider's address or a path.
type Machine struct {
	Catalog *model.Catalog
	BaseURL string
	// Agents are those that the operator named. Any other with an adapter is looked for on PATH.
	Agents []agent.Agent
	// Builder's Backend and Hide are for every fence.
	Builder build.Builder
}

type machine struct {
	Machine
	about   trial.Machine
	scratch *files.Scratch
	images  *image.Store
	stock   *stock
	pace    gateway.Pace
	outages gateway.Outages
	digests sync.Map // of agents, by their specs
}

// Work probes this machine's fence, and then does jobs until ctx ends or it is found unfit for one.
func Work(ctx context.Context, config WorkerConfig, own Machine) error {
	m, err := newMachine(ctx, own)
	if err != nil {
		return err
	}
	m.outages.Note = config.Note
	err = serve(ctx, config, m.scratch.Path(), m.do)
	return errors.Join(err, m.close())
}

func newMachine(ctx context.Context, own Machine) (m *machine, err error) {
	m = &machine{Machine: own, images: &image.Store{Dir: own.Builder.CacheDir}, stock: newStock()}
	if err = m.proveFence(ctx); err == nil {
		m.scratch, err = files.NewScratch()
	}
	return m, err
}

func (m *machine) close() error { return errors.Join(m.images.Close(), m.scratch.Close()) }

func (m *machine) proveFence(ctx context.Context) error {
	report, err := probe.Run(ctx, probe.Options{Backend: m.Builder.Backend, Hide: m.Builder.Hide})
	if err != nil {
		return err
	}
	if err := report.Ready(); err != nil {
		return err
	}
	m.Builder.Backend, m.about.Probe = report.Policy.Backend, trial.Probe{Digest: report.Digest, Checks: len(report.Checks)}
	m.about.Cavesson, err = digest.Self()
	return err
}

func (m *machine) do(l *lease, j *job, in, out string) (o *outcome, err error) {
	ctx, done := context.WithCancel(context.Background()) // not the lease's, whose end comes before its fence's
	defer done()
	s := shift{m, l, ctx}
	j.Terms.Backend, j.Terms.Hide = m.Builder.Backend, m.Builder.Hide
	var changes workspace.Changes
	if j.Changed {
		if changes, err = workspace.Load(in); err != nil {
			return nil, err
		}
	}
	if j.Test != nil {
		return s.test(j, changes, out)
	}
	c, err := s.configure(j, changes)
	if err != nil {
		return nil, err
	}
	o = &outcome{Machine: m.about}
	if o.Machine.Agent, err = s.identify(c.Agent, j.Episode.Agent); err != nil {
		return nil, err
	}
	if o.Episode, err = episode.Run(l.ctx, c, out); err != nil {
		o.Error = fmt.Sprintf("%.2000s", c.Secrets.Redact(err.Error()))
	}
	l.charge(o.Episode.Usage, o.Episode.Paid)
	o.Episode.FinalText = "" // the change set has it
	secret.Clean(&o.Episode, func(text string) string { return fmt.Sprintf("%.8000s", c.Secrets.Redact(text)) })
	return o, nil
}

func (s shift) configure(j *job, before workspace.Changes) (c episode.Config, err error) {
	e := j.Episode
	c = episode.Config{
		Task:   episode.Task{Instruction: e.Instruction, User: e.User, Env: e.Env, Before: before, Setup: e.Setup, Ready: e.Ready, SetUpDone: e.SetUpDone},
		Limits: budget.Limits{ModelCalls: e.ModelCalls, Tokens: e.Tokens, Cost: e.Cost, Time: e.Time, Journal: s.lease.charge},
		Memory: string(e.Memory), Grant: e.Grant, Seed: e.Seed, Retry: e.Retry, Pace: &s.pace, Terms: j.Terms, Scratch: s.scratch,
	}
	c.Retry.Outages = &s.outages
	if e.Gated {
		c.Limits.Gate = s.lease.gate
	}
	if err := s.openModels(&c, e); err != nil {
		return c, unfit{err}
	} else if c.Agent, err = s.agent(e.Agent); err != nil {
		return c, err
	} else if c.Task.Site, err = s.site(j.Site); err != nil {
		return c, err
	}
	if e.Files != "" {
		var files fileSet
		files, err = s.tree(e.Files)
		c.Task.Files = files.stage
	}
	if e.Sharing != "" && err == nil {
		c.Shared, err = s.sharing(e.Sharing)
	}
	if e.Harness != nil && err == nil {
		var h *build.Harness
		if h, err = s.harness(e.Harness); err == nil {
			c.Harness = h.Module
		}
	}
	return c, err
}

func (m *machine) openModels(c *episode.Config, e *episodeJob) (err error) {
	if c.Model, err = m.Catalog.Open(e.Model, e.Main, m.BaseURL); err != nil {
		return err
	}
	keys := c.Model.Secrets()
	c.Aliases = map[string]*model.Model{}
	for name, spec := range e.Aliases {
		if c.Aliases[name], err = m.Catalog.Open(spec, e.Main, m.BaseURL); err != nil {
			return err
		}
		keys = append(keys, c.Aliases[name].Secrets()...)
	}
	c.Secrets = secret.Set{}.With(keys...).With(c.Terms.Env.Secrets...)
	return sandbox.CheckKeys(keys, c.Terms.Env)
}

// agent returns this machine's install of the one that the coordinator has.
func (s shift) agent(spec agentSpec) (a agent.Agent, err error) {
	own := slices.IndexFunc(s.Agents, func(a agent.Agent) bool { return a.Name == spec.Name })
	switch {
	case spec.Solution != "":
		return s.solution(spec.Solution)
	case spec.Recipe == "" && spec.Adapter() == nil:
		return spec.Agent, nil
	case own >= 0:
		a = s.Agents[own]
	case spec.Recipe != "":
		err = fmt.Errorf("the run's agent is the recipe %s; give this worker its file with --agent", spec.Name)
	default:
		a, _, err = agent.Find(spec.Name, agent.Options{})
	}
	if err == nil && spec.Recipe != "" && digest.Of(adapter.JSON(a.Recipe)) != spec.Recipe {
		err = fmt.Errorf("the recipe %s is not the coordinator's; copy that one", spec.Name)
	} else if err == nil && a.Version != spec.Version {
		err = fmt.Errorf("this machine has %s %s, and the coordinator %s; install the same on both", a.Name, a.Version, spec.Version)
	}
	if a.Settings, a.Instructions = spec.Settings, spec.Instructions; err != nil {
		return a, unfit{err}
	}
	return a, nil
}

func (s shift) solution(name string) (agent.Agent, error) {
	named, err := s.tree(name)
	if err != nil {
		return agent.Agent{}, err
	}
	dir, err := s.scratch.Make()
	if err != nil {
		return agent.Agent{}, err
	}
	context.AfterFunc(s.ctx, func() { _ = files.RemoveAll(dir) }) // what stays is removed with the whole scratch folder
	if err := named.stage(dir); err != nil {
		return agent.Agent{}, err
	}
	return agent.Solution(dir), os.Chmod(dir, 0o755)
}

// identify reads an agent's program only once.
func (m *machine) identify(a agent.Agent, spec agentSpec) (string, error) {
	if a.Install == nil || spec.Solution != "" {
		return a.Digest()
	}
	sum, _ := m.digests.LoadOrStore(adapter.JSON(spec), sync.OnceValues(a.Digest))
	return sum.(func() (string, error))()
}

func (s shift) test(j *job, changes workspace.Changes, out string) (_ *outcome, err error) {
	t := j.Test
	job := oracle.Job{Verifier: t.Verifier, Reward: t.Reward, RewardFile: t.RewardFile, Changes: changes, Terms: j.Terms, LogDir: filepath.Clean(out)}
	job.IsControl, job.NoteMissing = t.IsControl, t.NoteMissing
	tests, err := s.tree(t.Tests)
	if job.StageTests = tests.stage; err == nil {
		job.Site, err = s.site(j.Site)
	}
	if job.AgentSite = job.Site; err == nil && t.Verifier.Separate != nil {
		job.AgentSite, err = s.site(t.AgentSite)
	}
	if err != nil {
		return nil, err
	}
	o, grader := new(outcome), oracle.Grader{Scratch: s.scratch, Secrets: secret.Set{}.With(j.Terms.Env.Secrets...)}
	if o.Verdict, err = grader.Test(s.lease.ctx, job); err != nil {
		o.Error, o.NoReward = fmt.Sprintf("%.2000s", err), errors.As(err, new(oracle.NoReward))
	}
	o.Verdict.LeftBehind = o.Verdict.LeftBehind[:min(len(o.Verdict.LeftBehind), 100)]
	return o, nil
}
