package oracle

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
)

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
