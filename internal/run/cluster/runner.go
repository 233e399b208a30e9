package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// Machine holds a worker's own settings. A coordinator cannot choose a key, a provider's address or a path on the worker.
type Machine struct {
	Catalog *model.Catalog
	BaseURL string
	// Agents are those named by the worker's --agent flags. Any other agent with an adapter is looked for on PATH.
	Agents []agent.Agent
	// Builder loads modules. Its Backend and Hide also apply to every fence.
	Builder build.Builder
}

// A runner runs jobs on a worker, and caches the files and modules that they share. Only image layers and compiled code persist on disk.
type runner struct {
	Machine
	about   trial.Machine
	scratch *files.Scratch
	pace    gateway.RateCounter
	outages gateway.Outages

	images       *image.Store
	trees        *lru[fileTree]
	modules      *lru[*build.Harness]
	agentDigests *lru[string] // the digests of installed agents, by the JSON of their agentSpec
}

// Work probes this machine's fence, and then runs jobs until ctx ends or the machine proves unable to run them.
func Work(ctx context.Context, config WorkerConfig, own Machine) error {
	r, err := newRunner(ctx, own)
	if err != nil {
		return err
	}
	r.outages.Note = config.Note
	err = serve(ctx, config, r.scratch.Path(), r.run)
	return errors.Join(err, r.close())
}

func newRunner(ctx context.Context, own Machine) (*runner, error) {
	report, err := probe.Run(ctx, probe.Options{Backend: own.Builder.Backend, Hide: own.Builder.Hide})
	if err != nil {
		return nil, err
	}
	if err := report.Ready(); err != nil {
		return nil, err
	}
	if err := probe.CheckImages(ctx, report.Policy.Backend); err != nil {
		return nil, err
	}
	own.Builder.Backend = report.Policy.Backend
	r := &runner{
		Machine:      own,
		about:        trial.Machine{Probe: trial.Probe{Digest: report.Digest, Checks: len(report.Checks)}},
		images:       &image.Store{Dir: own.Builder.CacheDir},
		trees:        newLRU(64, func(t fileTree) { removeTemp(t.dir) }),
		modules:      newLRU(32, func(h *build.Harness) { _ = h.Close() }),
		agentDigests: newLRU(1024, func(string) {}),
	}
	if r.about.Cavesson, err = digest.Self(); err != nil {
		return nil, err
	}
	r.scratch, err = files.NewScratch()
	return r, err
}

func (r *runner) close() error { return errors.Join(r.images.Close(), r.scratch.Close()) }

// A jobRun is one job on a runner. The cache entries that it uses are not evicted until the context inUse ends.
type jobRun struct {
	*runner
	lease *lease
	inUse context.Context
}

// run is the [jobFunc] of a real worker.
func (r *runner) run(l *lease, j *job, inDir, outDir string) (_ *outcome, err error) {
	inUse, done := context.WithCancel(context.Background()) // not the lease's context, which can end while the fence uses cached files
	defer done()
	j.Sandbox.Backend, j.Sandbox.Hide = r.Builder.Backend, r.Builder.Hide
	var changes workspace.Changes
	if j.HasChanges {
		if changes, err = workspace.Load(inDir); err != nil {
			return nil, err
		}
	}
	if j.Test != nil {
		return jobRun{r, l, inUse}.runTests(j, changes, outDir)
	}
	return jobRun{r, l, inUse}.runEpisode(j, changes, inDir, outDir)
}

func (r jobRun) runTests(j *job, changes workspace.Changes, outDir string) (*outcome, error) {
	t := j.Test
	tests, err := r.tree(t.Tests)
	if err != nil {
		return nil, err
	}
	root, err := r.rootFS(j.RootFS)
	if err != nil {
		return nil, err
	}
	agentRoot := root
	if t.Verifier.Separate != nil {
		if agentRoot, err = r.rootFS(t.AgentRootFS); err != nil {
			return nil, err
		}
	}
	grader := oracle.Grader{Scratch: r.scratch, Secrets: secret.Set{}.With(j.Sandbox.Env.Secrets...)}
	o := new(outcome)
	o.Verdict, err = grader.Test(r.lease.ctx, oracle.Job{
		Verifier: t.Verifier, Reward: t.Reward, Options: t.Options,
		StageTests: tests.copyTo, TestsRootFS: root, AgentRootFS: agentRoot, Changes: changes, Sandbox: j.Sandbox, LogDir: outDir,
	})
	if err != nil {
		o.Error, o.NoReward = fmt.Sprintf("%.2000s", err), errors.As(err, new(oracle.NoReward))
	}
	o.Verdict.LeftBehind = o.Verdict.LeftBehind[:min(len(o.Verdict.LeftBehind), 100)]
	return o, nil
}

func (r jobRun) runEpisode(j *job, before workspace.Changes, inDir, outDir string) (*outcome, error) {
	c, err := r.episodeConfig(j, before)
	if err != nil {
		return nil, err
	}
	if source := filepath.Join(inDir, sourceDir); files.Exists(source) {
		c.Source = source
	}
	o := &outcome{Machine: r.about}
	if o.Machine.Agent, err = r.agentDigest(c.Agent, j.Episode.Agent); err != nil {
		return nil, err
	}
	if o.Episode, err = episode.Run(r.lease.ctx, c, outDir); err != nil {
		o.Error = fmt.Sprintf("%.2000s", c.Secrets.Redact(err.Error()))
	}
	r.lease.charge(o.Episode.Usage, o.Episode.Paid)
	o.Episode.FinalText = "" // the text may be long, and the change set holds it too
	secret.Clean(&o.Episode, func(text string) string { return fmt.Sprintf("%.8000s", c.Secrets.Redact(text)) })
	for _, dir := range append(episode.AttemptDirs(outDir), outDir) {
		if err := branch.FitTape(dir); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// episodeConfig turns a job back into an episode's config, with this machine's keys, agent and copies of the files.
func (r jobRun) episodeConfig(j *job, before workspace.Changes) (c episode.Config, err error) {
	e := j.Episode
	c = episode.Config{
		Memory: string(e.Memory), Grant: e.Grant, Seed: e.Seed, Limits: e.Limits, Retry: e.Retry,
		Rates: &r.pace, Sandbox: j.Sandbox, Scratch: r.scratch, Taped: e.Taped,
	}
	c.Task = episode.Task{Instruction: e.Instruction, User: e.User, Env: e.Env, Setup: e.Setup, Ready: e.Ready, SetUpDone: e.SetUpDone}
	c.Task.MCPServers, c.Task.SkillsDir = e.MCPServers, e.SkillsDir
	c.Task.EarlierWork = before
	c.Retry.Outages = &r.outages
	c.Limits.Journal = r.lease.charge
	if e.Gated {
		c.Limits.Gate = r.lease.gate
	}
	if err := r.openModels(&c, e); err != nil {
		return c, fatalError{err}
	}
	if c.Agent, err = r.agent(e.Agent); err != nil {
		return c, err
	}
	if c.Task.RootFS, err = r.rootFS(j.RootFS); err != nil {
		return c, err
	}
	if e.Files != "" {
		tree, err := r.tree(e.Files)
		if err != nil {
			return c, err
		}
		c.Task.Files = tree.copyTo
	}
	if e.Harness != nil {
		c.Harness, err = r.module(e.Harness)
	}
	return c, err
}

// openModels sets c's Model, Aliases and Secrets, using this machine's own API keys.
func (r *runner) openModels(c *episode.Config, e *episodeJob) (err error) {
	if c.Model, err = r.Catalog.Open(e.Model, e.Main, r.BaseURL); err != nil {
		return err
	}
	keys := c.Model.Secrets()
	c.Aliases = map[string]*model.Model{}
	for name, spec := range e.Aliases {
		if c.Aliases[name], err = r.Catalog.Open(spec, e.Main, r.BaseURL); err != nil {
			return err
		}
		keys = append(keys, c.Aliases[name].Secrets()...)
	}
	c.Secrets = secret.Set{}.With(keys...).With(c.Sandbox.Env.Secrets...)
	return sandbox.CheckKeys(keys, c.Sandbox.Env)
}

// agent returns this machine's copy of the coordinator's agent. One that is missing or different is a [fatalError].
func (r jobRun) agent(spec agentSpec) (a agent.Agent, err error) {
	named := slices.IndexFunc(r.Agents, func(a agent.Agent) bool { return a.Name == spec.Name })
	switch {
	case spec.Solution != "":
		return r.solution(spec.Solution)
	case spec.Recipe == "" && spec.Adapter() == nil: // the built-in agent and a command need nothing installed
		return spec.Agent, nil
	case named >= 0:
		a = r.Agents[named]
	case spec.Recipe != "":
		return a, fatalError{fmt.Errorf("the run's agent is the recipe %s; give this worker its file with --agent", spec.Name)}
	default:
		if a, _, err = agent.Find(spec.Name, agent.Options{}); err != nil {
			return a, fatalError{err}
		}
	}
	if spec.Recipe != "" && digest.Of(adapter.JSON(a.Recipe)) != spec.Recipe {
		return a, fatalError{fmt.Errorf("the recipe %s is not the coordinator's; copy that one", spec.Name)}
	}
	if a.Version != spec.Version {
		return a, fatalError{fmt.Errorf("this machine has %s %s, and the coordinator %s; install the same on both", a.Name, a.Version, spec.Version)}
	}
	a.Settings, a.Instructions = spec.Settings, spec.Instructions
	return a, nil
}

// solution returns the agent that runs the reference solution in the named object.
func (r jobRun) solution(name string) (agent.Agent, error) {
	tree, err := r.tree(name)
	if err != nil {
		return agent.Agent{}, err
	}
	dir, err := r.scratch.Make()
	if err != nil {
		return agent.Agent{}, err
	}
	context.AfterFunc(r.inUse, func() { removeTemp(dir) })
	return agent.Solution(dir), tree.copyTo(dir)
}

// agentDigest returns a's digest. For an installed agent the digest is cached, since computing it reads the whole program.
func (r jobRun) agentDigest(a agent.Agent, spec agentSpec) (string, error) {
	if a.Install == nil || spec.Solution != "" {
		return a.Digest()
	}
	return r.agentDigests.get(r.inUse, adapter.JSON(spec), a.Digest)
}
