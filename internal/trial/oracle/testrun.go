package oracle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// Paths inside the oracle's fence. Harbor has no final.txt.
const (
	testsDir    = "/tests"
	verifierDir = "/logs/verifier"
	finalFile   = "/logs/agent/final.txt"
)

// LogFile holds the tests' output.
const LogFile = "output.txt"

const maxOutput = 1 << 20

// A Bench is the host's side of one run of the tests.
type Bench struct {
	*Grader
	job Job
	dir string

	// Run sets these.
	leftBehind []string
	output     string
	exit       int
	observed   Observed
	err        error
}

func (g *Grader) newBench(job Job) (*Bench, error) {
	dir, err := g.Scratch.Make()
	if err != nil {
		return nil, err
	}
	b := &Bench{Grader: g, job: job, dir: dir}
	if err := b.makeFolders(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bench) makeFolders() error {
	for _, dir := range []string{b.job.LogDir, b.path("work"), b.path("tests"), b.path("verifier")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.WriteFile(b.path("final"), nil, 0o644); err != nil {
		return err
	}
	return fence.Give(b.dir)
}

func (b *Bench) path(name string) string { return filepath.Join(b.dir, name) }

// Close removes what it can. What stays is removed with the whole scratch folder.
func (b *Bench) Close() { _ = files.RemoveAll(b.dir) }

// Mounts returns the tests' own places, which stay empty until they are staged.
func (b *Bench) Mounts() []fence.Mount {
	mounts := []fence.Mount{{Source: b.path("verifier"), Target: verifierDir, Writable: true}, {Source: b.path("final"), Target: finalFile}}
	if own := b.job.Verifier.Separate; own != nil && own.HoldsTests && b.job.Site.Image != nil {
		return mounts
	}
	// In an image the tests are root, and may expect to write beside themselves.
	return append(mounts, fence.Mount{Source: b.path("tests"), Target: testsDir, Writable: b.job.Site.Image != nil && !b.job.inPlace})
}

func (b *Bench) stage(finalText string) error {
	if err := b.job.StageTests(b.path("tests")); err != nil {
		return err
	}
	if err := os.WriteFile(b.path("final"), []byte(finalText), 0o644); err != nil {
		return err
	}
	return fence.Give(b.path("tests"))
}

// prepare returns a fence that holds the tests and what they are to judge.
func (b *Bench) prepare(ctx context.Context) (spec fence.Spec, err error) {
	job, mounts := b.job, b.Mounts()
	if job.Verifier.Separate != nil {
		artifacts, err := b.collect(ctx)
		if err != nil {
			return spec, err
		}
		mounts, job.Changes = append(mounts, artifacts...), workspace.Changes{}
	}
	c, err := job.Site.NewCopy(ctx, b.path("work"), job.Verifier.User, job.Changes)
	if err != nil {
		return spec, err
	}
	c.Spec.Mounts = append(c.Spec.Mounts, mounts...)
	if err := c.Give(); err != nil {
		return spec, err
	}
	return c.Spec, b.stage(b.job.Changes.Final)
}

// Run runs the tests in f.
func (b *Bench) Run(ctx context.Context, f *sandbox.Fence) {
	v, place := b.job.Verifier, b.job.Site
	output := b.Secrets.Log(maxOutput)
	limited, cancel := f.WithTimeoutCause(ctx, v.Timeout, NoReward(fmt.Sprintf("the tests ran for more than %v", v.Timeout)))
	defer cancel()
	// A script's first line picks its interpreter, and without one the shell runs it. Its exit status is no verdict.
	line := fmt.Sprintf("[ -x %s ] || chmod +x %[1]s; %[1]s", testsDir+"/test.sh")
	operators := b.job.Terms.Env
	env := append(operators.Under(place.With(v.Env)), operators.Entries()...)
	if b.job.NoteMissing && hidesErrors(b.path("tests")) {
		b.lookForTools(limited, f, env)
		env = append(env, noteMissing)
	}
	// In place, the agent has used this network already.
	before, earlier := readCounters(f.Pid()), len(connections(f))
	b.exit, b.err = f.Run(limited, fence.Command{Args: []string{place.Shell(), "-c", line}, Env: env, Stdout: output, Stderr: output})
	b.observed.readNetwork(before, readCounters(f.Pid()), connections(f)[earlier:])
	if b.err == nil && !b.job.inPlace {
		b.leftBehind = f.Programs()
	}
	b.output = b.Secrets.Redact(output.String())
	if err := os.WriteFile(filepath.Join(b.job.LogDir, LogFile), []byte(b.output), 0o644); err != nil {
		b.err = err
	}
}

func connections(f *sandbox.Fence) []egress.Connection {
	if f.Proxy == nil {
		return nil
	}
	return f.Proxy.Connections()
}

// observe gathers the signs of trouble, once the fence has ended.
func (b *Bench) observe(held *limit.Report, passed bool) Observed {
	o := b.observed
	if held.OOMKills > 0 {
		o.add(outOfMemory, "")
	}
	o.readMissing(b.path("verifier"))
	o.readOutput(b.output+"\n"+b.Secrets.Redact(readLogs(b.path("verifier"))), b.exit)
	if passed && len(o.Signs) == 0 && !b.job.IsControl { // there is nothing to learn, and the host's state is slow to read
		return Observed{}
	}
	if b.job.Site.Image == nil {
		o.Host, o.Absent = hostState(hostPatterns), absentTools(o.Signs)
	}
	return o
}

// verdict ends the fence, so that no process can change the reward any more, and then reads it.
func (b *Bench) verdict(f *sandbox.Fence) (v Verdict, err error) {
	v.Policy, v.Limits, v.LeftBehind = new(f.Policy()), new(f.Close()), b.leftBehind
	if f.Proxy != nil {
		err = f.Proxy.Save(b.job.LogDir, b.Secrets.Redact)
	}
	switch failed := v.Limits.Err(strings.NewReader(b.output)); {
	case err != nil:
	case failed != nil:
		err = failed
	case v.Limits.Exceeded != "":
		err = NoReward("the tests were ended: " + v.Limits.Exceeded)
	case errors.Is(b.err, fence.ErrClosed) && !errors.Is(b.err, fence.ErrKilled):
		err = NoReward("the tests brought their fence down")
	case b.err != nil:
		err = b.err
	default:
		err = v.read(b.path("verifier"), b.job.RewardFile, b.job.Reward)
	}
	v.Observed = b.observe(v.Limits, err == nil && v.Reward >= Full)
	return v, err
}

// InPlace tests an agent's work in the agent's own fence, so that its services are still running. Whatever else it left
// running can then read the tests and write the reward.
type InPlace struct {
	*Bench
	fence   *sandbox.Fence // nil until the tests have run
	planted bool
}

// InPlace gets ready before the agent's fence starts, which needs [Bench.Mounts]. The caller closes it.
func (g *Grader) InPlace(job Job) (*InPlace, error) { return g.newInPlace(g.watch(job)) }

func (g *Grader) newInPlace(job Job) (*InPlace, error) {
	job.inPlace = true
	b, err := g.newBench(job)
	if err != nil {
		return nil, err
	}
	return &InPlace{Bench: b}, nil
}

// Test runs the tests, once the agent has ended. It first removes any reward that the agent has planted.
func (p *InPlace) Test(ctx context.Context, f *sandbox.Fence, finalText string) {
	p.fence = f
	for _, file := range rewardFiles {
		if _, err := os.Lstat(filepath.Join(p.path("verifier"), file)); err == nil {
			p.planted = true
			_ = files.RemoveAll(filepath.Join(p.path("verifier"), file)) // what resists is no valid reward
		}
	}
	if p.err = p.stage(finalText); p.err == nil {
		p.Run(ctx, f)
	}
}

// Verdict is like [Grader.Grade]'s.
func (p *InPlace) Verdict(ctx context.Context) (Verdict, error) {
	v, err := p.unconfirmed(ctx)
	return p.confirm(ctx, p.job, v, err)
}

func (p *InPlace) unconfirmed(ctx context.Context) (Verdict, error) {
	if p.fence == nil {
		return Verdict{}, cmp.Or(context.Cause(ctx), errors.New("the tests never ran"))
	}
	v, err := p.verdict(p.fence)
	v.Stray = v.Stray || p.planted
	return v, err
}
