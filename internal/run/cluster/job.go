package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/compose"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A job describes an episode or a run of tests to a worker. It holds no API key, provider's address or path: files are referred to by
// their names in the object store. Both ends run the same version, so its JSON is not a stable format.
type job struct {
	RootFS  rootFSSpec     `json:"Site"`
	Sandbox sandbox.Config `json:"Terms"`
	// HasChanges is true if the job's archive also holds a change set.
	HasChanges bool `json:"Changed"`

	// Exactly one of Episode and Test is set.
	Episode *episodeJob
	Test    *testJob
}

// An episodeJob is the part of an [episode.Config] that is the same on every machine.
type episodeJob struct {
	Instruction, User string
	Env               []string
	Files             string
	Setup             bool
	Ready, SetUpDone  *episode.HealthCheck
	MCPServers        []task.MCPServer
	SkillsDir         string

	Harness *harnessSpec
	Memory  []byte
	Agent   agentSpec
	Model   model.Spec
	Aliases map[string]model.Spec
	Main    string
	Grant   []abi.Effect
	Seed    uint64
	Retry   gateway.RetryPolicy

	budget.Limits
	// Gated is true if the run has a limit on cost, so that each model call needs the coordinator's permission.
	Gated bool

	Taped bool
	// Source, unless empty, is the digest of the trace of the episode to follow. Its files are in the archive's [sourceDir], if that exists.
	Source string
}

type harnessSpec struct {
	Name, Module, Engine string
	Limits               host.Limits
}

type agentSpec struct {
	agent.Agent
	Settings string
	// Recipe is the digest of the agent's recipe, if any. Solution names a reference solution in the object store, if the agent runs one.
	Recipe, Solution string
}

type rootFSSpec struct {
	Workdir string
	Env     []string
	Files   string
	// Image, if set, lists its Layers by their names in the object store. Arch is the CPU architecture that they are for.
	Image *image.Image
	Arch  string

	Service      *compose.Service
	Sidecars     []rootFSSpec
	StartTimeout time.Duration
	// SeveralUsers, if not nil, says whether the worker must give an image users besides root, or must not.
	SeveralUsers *bool
}

// A testJob is the part of an [oracle.Job] that is the same on every machine.
type testJob struct {
	Verifier    task.Verifier
	Reward      string
	Tests       string
	AgentRootFS rootFSSpec `json:"AgentSite"`

	oracle.Options
}

// reconnectGrace is how long a restarted coordinator waits for running workers to reconnect and report their jobs.
const reconnectGrace = 3 * time.Second

// Play implements [trial.Executor].
func (c *Coordinator) Play(ctx context.Context, config episode.Config, out string, o trial.Order) (episode.Outcome, trial.Machine, error) {
	role := RoleWorker
	if o.Trusted {
		role = RoleGrader
	}
	d, err := c.newDispatch(role, config.Task.RootFS, config.Sandbox, config.Task.EarlierWork)
	if err != nil {
		return episode.Outcome{}, trial.Machine{}, err
	}
	if d.job.Episode, err = d.describeEpisode(config, o); err != nil {
		return episode.Outcome{}, trial.Machine{}, err
	}
	if o.Key != "" {
		// Derive the id from the whole job, so that a restarted coordinator takes over a worker's running job only if it is identical.
		d.id = strings.TrimPrefix(digest.Of(o.Key, string(must(json.Marshal(d.job)))), "sha256:")[:32]
	}
	if o.Resumed {
		d.notBefore = awake.Now().Add(reconnectGrace)
	}
	d.onClaim = o.Started
	d.spend.account, d.spend.journal = config.Limits.Account, config.Limits.Journal
	d.limits = episodeLimits(config)
	d.accept = func(got *outcome, dir, worker string) error { return got.acceptEpisode(config, dir, out, worker) }

	got, err := d.run(ctx)
	if err != nil {
		got = &outcome{Episode: episode.Outcome{Phase: episode.PhaseAgent}}
	} else if got.Error != "" {
		err = errors.New(got.Error)
	}
	got.Episode.Usage, got.Episode.Paid = d.spend.usage, d.spend.paid
	return got.Episode, got.Machine, err
}

// Test implements [trial.Executor].
func (c *Coordinator) Test(ctx context.Context, j oracle.Job) (oracle.Verdict, error) {
	d, err := c.newDispatch(RoleGrader, j.TestsRootFS, j.Sandbox, j.Changes)
	if err != nil {
		return oracle.Verdict{}, err
	}
	d.job.Test = &testJob{
		Verifier: j.Verifier, Reward: j.Reward, Options: j.Options,
		Tests: d.offer(j.TestsDigest, c.treeWriter(j.StageTests, nil)),
	}
	if j.Verifier.Separate != nil {
		separate := *j.Verifier.Separate
		separate.Image = nil // Image holds the coordinator's paths, and the job's RootFS already describes the image
		d.job.Test.Verifier.Separate = &separate
		if d.job.Test.AgentRootFS, err = d.describeRootFS(j.AgentRootFS); err != nil {
			return oracle.Verdict{}, err
		}
	}
	d.preferred = j.Machine
	d.limits = testLimits
	d.accept = func(got *outcome, dir, worker string) error { return got.acceptVerdict(dir, j.LogDir, worker) }

	got, err := d.run(ctx)
	switch {
	case err != nil:
		return oracle.Verdict{}, err
	case got.NoReward:
		return got.Verdict, oracle.NoReward(got.Error)
	case got.Error != "":
		return got.Verdict, errors.New(got.Error)
	}
	return got.Verdict, nil
}

// newDispatch returns the coordinator's state for a new job, with only the fields that episodes and tests have in common.
func (c *Coordinator) newDispatch(r Role, root *rootfs.RootFS, config sandbox.Config, changes workspace.Changes) (d *dispatch, err error) {
	config.Backend, config.Hide = "", nil // each machine sets these for itself
	d = &dispatch{c: c, id: rand.Text(), role: r, changesDir: changes.Dir(), objects: map[string]objectWriter{}}
	d.spend.paidByLease = map[string]budget.Usage{}
	d.job = &job{Sandbox: config, HasChanges: d.changesDir != ""}
	d.job.RootFS, err = d.describeRootFS(root)
	return d, err
}

func (d *dispatch) describeEpisode(c episode.Config, o trial.Order) (j *episodeJob, err error) {
	t := c.Task
	j = &episodeJob{
		Instruction: t.Instruction, User: t.User, Env: t.Env, Setup: t.Setup, Ready: t.Ready, SetUpDone: t.SetUpDone,
		MCPServers: t.MCPServers, SkillsDir: t.SkillsDir,
		Model: c.Model.Spec(), Aliases: map[string]model.Spec{}, Main: cmp.Or(o.Main, c.Model).Ref, Retry: c.Retry,
		Memory: []byte(c.Memory), Grant: c.Grant, Seed: c.Seed, Limits: c.Limits, Gated: c.Limits.Account.Limited(),
		Taped: c.Taped,
	}
	if c.Source != "" {
		d.source = &source{dir: c.Source, candidate: c.Candidate()}
		if j.Source, err = digest.File(filepath.Join(c.Source, trace.File)); err != nil {
			return nil, err
		}
	}
	for name, m := range c.Aliases {
		j.Aliases[name] = m.Spec()
	}
	if t.Files != nil {
		j.Files = d.offer(t.FilesDigest, d.c.treeWriter(t.Files, nil))
	}
	if h := c.Harness; h != nil {
		module := d.offerBytes(digest.Bytes(o.Harness.Wasm), o.Harness.Wasm)
		if in := o.Harness.Interpreter; in != nil {
			d.offerBytes(in.Digest, in.Wasm)
		}
		j.Harness = &harnessSpec{Name: h.Name(), Module: module, Engine: o.Engine, Limits: h.Limits()}
	}
	if j.Agent, err = d.describeAgent(c.Agent); err != nil {
		return nil, err
	}
	return j, err
}

func (d *dispatch) describeAgent(a agent.Agent) (agentSpec, error) {
	spec := agentSpec{Agent: a, Settings: a.Settings}
	if a.Recipe != nil {
		spec.Recipe = digest.Of(adapter.JSON(a.Recipe))
	}
	if a.SolutionDir() == "" {
		return spec, nil
	}
	if d.role != RoleGrader {
		return spec, errors.New("a solution cannot go to an ordinary worker")
	}
	manifest, err := workspace.Scan(a.SolutionDir())
	spec.Solution = d.offerFiles(a.SolutionDir(), manifest)
	return spec, err
}

func (d *dispatch) describeRootFS(root *rootfs.RootFS) (rootFSSpec, error) {
	spec := rootFSSpec{Workdir: root.Workdir, Env: root.Env, Service: root.Service, StartTimeout: root.StartTimeout}
	for _, sidecar := range root.Sidecars {
		described, err := d.describeRootFS(sidecar)
		if err != nil {
			return spec, err
		}
		spec.Sidecars = append(spec.Sidecars, described)
	}
	if root.Image == nil {
		spec.Files = d.offerFiles(root.Files, root.Manifest)
		return spec, nil
	}
	spec.Arch = runtime.GOARCH
	if several := hostid.Current().Several(); several || !d.c.Grades() {
		spec.SeveralUsers = &several
	}
	spec.Image = root.Image.Offer(func(name string, write func(io.Writer) error) string { return d.offer(name, write) })
	return spec, nil
}

// offer lets the job's worker request the named object, and returns the name. write is called only if the object store lacks it.
func (d *dispatch) offer(name string, write objectWriter) string {
	d.objects[name] = write
	return name
}

func (d *dispatch) offerBytes(name string, content []byte) string {
	return d.offer(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// offerFiles lets the job's worker request a [workspace.Copy] of dir, or returns "" if that is empty. It sends a copy because dir
// itself may have a .git folder with the whole history.
func (d *dispatch) offerFiles(dir string, manifest workspace.Manifest) string {
	if len(manifest) == 0 {
		return ""
	}
	return d.offer(manifest.Digest(), d.c.treeWriter(func(dst string) error { return workspace.Copy(dir, dst, manifest) }, manifest))
}
