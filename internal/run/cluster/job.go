package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// A job is all that a worker is told. It holds no key, no provider's address and no path of the coordinator's. Both ends
// are one version, so its form is no promise. Its strings that name files are supplies.
type job struct {
	Site    siteSpec
	Terms   sandbox.Config
	Changed bool // a change set comes with it

	Episode *episodeJob
	Test    *testJob
}

type episodeJob struct {
	Instruction, User string
	Env               []string
	Files             string
	Setup             bool
	Ready, SetUpDone  *episode.Check

	Harness *harnessSpec
	Memory  []byte
	Agent   agentSpec
	Model   model.Spec
	Aliases map[string]model.Spec
	Main    string
	Grant   []abi.Effect
	Seed    uint64
	Retry   gateway.RetryPolicy

	ModelCalls int
	Tokens     int64
	Cost       budget.USD
	Time       time.Duration
	// Gated says that the run has a limit on cost, so each model call must wait for the coordinator's word.
	Gated bool
	// Sharing, unless empty, identifies the episodes that share replies.
	Sharing string
}

type harnessSpec struct {
	Name, Module, Engine string
	Limits               host.Limits
}

type agentSpec struct {
	agent.Agent
	Settings string
	// Recipe is a digest. Solution is set for the agent that runs one.
	Recipe, Solution string
}

type siteSpec struct {
	Workdir string
	Env     []string
	Files   string
	// Image's Layers are supplies, for the architecture Arch.
	Image *image.Image
	Arch  string
}

type testJob struct {
	Verifier           task.Verifier
	Reward, RewardFile string
	Tests              string
	AgentSite          siteSpec

	IsControl, NoteMissing bool
}

// An outcome is what a worker says of a job. The job's files come with it.
type outcome struct {
	Error   string
	Machine trial.Machine

	Episode episode.Outcome

	Verdict  oracle.Verdict
	NoReward bool // Error is an [oracle.NoReward]
}

func packJob(w io.Writer, j *job, changes string) error {
	if changes == "" {
		return pack(w, j, "")
	}
	return pack(w, j, changes, workspace.IndexName, workspace.FilesName)
}

// grace is long enough for a worker to connect again, and report.
const grace = 3 * time.Second

func (c *Coordinator) newTicket(r Role, at *rootfs.RootFS, side sandbox.Config, changes workspace.Changes) (t *ticket, err error) {
	side.Backend, side.Hide = "", nil // those are each machine's own
	t = &ticket{c: c, id: rand.Text(), role: r, changes: changes.Dir(), supplies: map[string]supply{}, started: func() error { return nil }}
	t.job = &job{Terms: side, Changed: t.changes != ""}
	t.job.Site, err = t.describeSite(at)
	return t, err
}

// Play implements [trial.Executor].
func (c *Coordinator) Play(ctx context.Context, config episode.Config, out string, o trial.Order) (episode.Outcome, trial.Machine, error) {
	var got outcome
	role := Player
	if o.Trusted {
		role = Grader
	}
	t, err := c.newTicket(role, config.Task.Site, config.Terms, config.Task.Before)
	if err == nil {
		t.job.Episode, err = t.describeEpisode(config, o)
	}
	if err != nil {
		return got.Episode, got.Machine, err
	}
	t.follow(o, config.Limits)
	t.bounds, t.accept = episodeBounds(config), func(dir, worker string) error { return got.acceptEpisode(config, dir, out, worker) }
	if err = t.serve(ctx); err != nil {
		got = outcome{Episode: episode.Outcome{Phase: episode.PhaseAgent}}
	} else if got.Error != "" {
		err = errors.New(got.Error)
	}
	got.Episode.Usage, got.Episode.Paid = t.tally.usage, t.tally.paid
	return got.Episode, got.Machine, err
}

// follow takes over from an order all that is not for the worker.
func (t *ticket) follow(o trial.Order, limits budget.Limits) {
	if o.Key != "" { // a worker's old work can stand in only for the very same job
		t.id = bare(digest.Of(o.Key, string(sure(json.Marshal(t.job)))))[:32]
	}
	if o.Resumed {
		t.notBefore = awake.Now().Add(grace)
	}
	if sharing := t.job.Episode.Sharing; sharing != "" {
		t.group = t.c.enterGroup(o.Replies, sharing)
	}
	t.tally = tally{account: limits.Account, journal: limits.Journal}
	t.started = func() error {
		if limits.Account.Reached() {
			return budget.ErrRunCost
		} else if o.Started != nil {
			return o.Started()
		}
		return nil
	}
}

func (t *ticket) describeEpisode(c episode.Config, o trial.Order) (j *episodeJob, err error) {
	task, limits := c.Task, c.Limits
	j = &episodeJob{
		Instruction: task.Instruction, User: task.User, Env: task.Env, Setup: task.Setup, Ready: task.Ready, SetUpDone: task.SetUpDone,
		Memory: []byte(c.Memory), Model: c.Model.Spec(), Aliases: map[string]model.Spec{}, Main: cmp.Or(o.Main, c.Model).Ref, Grant: c.Grant, Seed: c.Seed, Retry: c.Retry,
		ModelCalls: limits.ModelCalls, Tokens: limits.Tokens, Cost: limits.Cost, Time: limits.Time, Gated: limits.Account.Limited(),
	}
	for name, m := range c.Aliases {
		j.Aliases[name] = m.Spec()
	}
	if task.Files != nil {
		j.Files = t.offer(task.FilesDigest, t.c.treeSupply(task.Files, nil))
	}
	if h := c.Harness; h != nil {
		j.Harness = &harnessSpec{h.Name(), t.offer(h.Digest(), bytesSupply(o.Wasm)), o.Engine, h.Limits()}
	}
	if j.Agent, err = t.describeAgent(c.Agent); err == nil && o.Replies != "" {
		j.Sharing, err = sharingScope(o.Replies, o.Scope)
	}
	return j, err
}

func (t *ticket) describeAgent(a agent.Agent) (agentSpec, error) {
	spec := agentSpec{Agent: a, Settings: a.Settings}
	if a.Recipe != nil {
		spec.Recipe = digest.Of(adapter.JSON(a.Recipe))
	}
	dir := a.SolutionDir()
	if dir == "" {
		return spec, nil
	} else if t.role != Grader {
		return spec, errors.New("a solution cannot go to an ordinary worker")
	}
	files, err := workspace.Scan(dir)
	spec.Solution = t.offerFiles(dir, files)
	return spec, err
}

func (t *ticket) describeSite(s *rootfs.RootFS) (siteSpec, error) {
	spec := siteSpec{Workdir: s.Workdir, Env: s.Env}
	if s.Image == nil {
		spec.Files = t.offerFiles(s.Files, s.Manifest)
		return spec, nil
	}
	img := *s.Image
	spec.Image, spec.Arch, img.Layers = &img, runtime.GOARCH, nil
	for _, layer := range s.Image.Layers {
		id, err := image.LayerDigest(layer)
		if err != nil {
			return spec, err
		}
		img.Layers = append(img.Layers, t.offer(id, layerSupply(layer)))
	}
	return spec, nil
}

// Test implements [trial.Executor].
func (c *Coordinator) Test(ctx context.Context, j oracle.Job) (oracle.Verdict, error) {
	var got outcome
	t, err := c.newTicket(Grader, j.Site, j.Terms, j.Changes)
	if err != nil {
		return got.Verdict, err
	}
	test := &testJob{Verifier: j.Verifier, Reward: j.Reward, RewardFile: j.RewardFile, Tests: t.offer(j.TestsDigest, c.treeSupply(j.StageTests, nil))}
	test.IsControl, test.NoteMissing = j.IsControl, j.NoteMissing
	t.job.Test, t.preferred = test, j.Machine
	if j.Verifier.Separate != nil {
		own := *j.Verifier.Separate
		own.Image, test.Verifier.Separate = nil, &own // it has our paths, and the site stands for it
		if test.AgentSite, err = t.describeSite(j.AgentSite); err != nil {
			return got.Verdict, err
		}
	}
	t.bounds, t.accept = testBounds, func(dir, worker string) error { return got.acceptVerdict(dir, j.LogDir, worker) }
	switch err := t.serve(ctx); {
	case err != nil:
		return oracle.Verdict{}, err
	case got.NoReward:
		return got.Verdict, oracle.NoReward(got.Error)
	case got.Error != "":
		return got.Verdict, errors.New(got.Error)
	}
	return got.Verdict, nil
}
